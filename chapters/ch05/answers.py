"""Second correct answers for chapter 05."""

import torch
import torch.nn.functional as F


def my_output_logits(states, table):
    return torch.stack([(states * row).sum(-1) for row in table], dim=-1)


def my_embed(tokens, table):
    vocabulary, width = table.shape
    return F.one_hot(tokens, vocabulary).to(table) @ (table * width**0.5)


def my_nearest_tokens(token, table, count):
    others = [other for other in range(len(table)) if other != token]
    others.sort(key=lambda i: -F.cosine_similarity(table[i], table[token], 0))
    return torch.tensor(others[:count])
