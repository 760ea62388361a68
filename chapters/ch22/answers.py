"""Second correct answers for chapter 22."""

import numpy as np

from transformer_lab.tokens import PAD


def my_power_law(x, y):
    slope, intercept = np.polyfit(np.log10(x.numpy()), np.log10(y.numpy()), 1)
    return 10**intercept, slope


def my_best_size(budget, a, b, alpha, beta):
    sizes = np.geomspace(1, budget / 6, 10_000)
    losses = a / sizes**alpha + b / (budget / 6 / sizes) ** beta
    return sizes[losses.argmin()]


def my_exact_match(written, labels):
    pairs = zip(written, labels, strict=True)
    right = sum(w[y != PAD].equal(y[y != PAD]) for w, y in pairs)
    return right / len(labels)
