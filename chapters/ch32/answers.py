"""Second correct answers for chapter 32."""

import re
from collections import Counter

import torch
import torch.nn.functional as F


def my_pair_fault(english, german):
    shorter, longer = sorted([len(english), len(german)])
    first, second = (
        Counter(re.sub(r"\D", "", n) for n in re.findall(r"\d[\d.,]*", text))
        for text in (english, german)
    )
    faults = {
        "copied": english.casefold() == german.casefold(),
        "length": shorter < longer / 2,
        "numbers": first != second,
    }
    return next((name for name in faults if faults[name]), None)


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
