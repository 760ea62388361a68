"""Second correct answers for chapter 14."""

import torch


def my_ngram_matches(hypothesis, reference, n):
    def ngrams(words):
        return list(zip(*(words[i:] for i in range(n)), strict=False))

    unused, matches = ngrams(reference), 0
    for ngram in ngrams(hypothesis):
        if ngram in unused:
            unused.remove(ngram)
            matches += 1
    return matches, len(ngrams(hypothesis))


def my_corpus_bleu(counts):
    matches, totals, wanted = counts.sum(0).double().split([4, 4, 1])
    log_precisions = (matches / totals.clamp(min=1)).log()
    log_brevity = (1 - wanted[0] / totals[0]).clamp(max=0)
    return 100 * (log_precisions.mean() + log_brevity).exp().item()


def my_paired_bootstrap(first, second, draws, metric):
    scores = torch.zeros(2, len(draws))
    for number, draw in enumerate(draws):
        times = torch.bincount(draw, minlength=len(first))
        for system, counts in enumerate([first, second]):
            scores[system, number] = metric(counts.repeat_interleave(times, 0))
    return scores[0] - scores[1]
