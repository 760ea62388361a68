"""Second correct answers for chapter 13."""

import heapq
import math

import torch
import torch.nn.functional as F

from transformer_lab.decoding import beam_search
from transformer_lab.models.positions import sinusoidal_positions


def my_greedy_decode(predict, limit, so_far=()):
    if len(so_far) == limit:
        return list(so_far)
    token = predict([2, *so_far]).topk(1).indices.item()
    if token == 3:
        return list(so_far)
    return my_greedy_decode(predict, limit, (*so_far, token))


def my_extend_beam(predict, live, beam):
    candidates = (
        (score + extra, prefix + [token])
        for score, prefix in live
        for token, extra in enumerate(predict(prefix))
    )
    return heapq.nlargest(beam, candidates, key=lambda pair: pair[0])


def my_beam_decode(predict, limit, beam, alpha):
    # The package's batched search, which has no code in common with ours.
    def step(prefixes, origins):
        return torch.stack([predict(row) for row in prefixes.tolist()])

    return beam_search(step, torch.tensor([limit]), beam, alpha, math.inf)[0]


def my_cached_step(x, matrices, past_keys, past_values):
    # One token at a time, so that no mask is needed.
    keys, values, outputs = past_keys, past_values, []
    for row in x:
        row = row + sinusoidal_positions(len(keys) + 1, len(row))[-1]
        query, key, value = (row[None] @ matrix for matrix in matrices)
        keys, values = torch.vstack([keys, key]), torch.vstack([values, value])
        outputs.append(F.scaled_dot_product_attention(query, keys, values))
    return torch.cat(outputs), keys, values
