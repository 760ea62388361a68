"""Second correct answers for chapter 15."""

import torch
import torch.nn.functional as F


def my_rarest_counts(sentences, training):
    def words(text):
        spaced = (c if c.isalnum() or c == "_" else " " for c in text)
        return "".join(spaced).casefold().split()

    seen = words(" ".join(training))
    return [sorted(map(seen.count, words(text)))[0] for text in sentences]


def my_orthogonal_step(gradient):
    # No decomposition: the cubic Newton-Schulz iteration, run to the end.
    x = gradient / gradient.norm()
    for _ in range(60):
        x = 1.5 * x - 0.5 * x @ x.T @ x
    return x


def my_disagreement(first, second, labels):
    p, q = (x[labels > 0].log_softmax(-1) for x in (first, second))
    divergences = [
        F.kl_div(a, b, reduction="batchmean", log_target=True)
        for a, b in [(p, q), (q, p)]
    ]
    return torch.stack(divergences).mean()
