"""Second correct answers for the primer."""

import torch
from torch import nn


def my_last_vectors(x):
    return torch.stack([sentence[len(sentence) - 1] for sentence in x])


def my_centre_tokens(x):
    return x - x.sum(dim=2)[:, :, None] / x.size(2)


def my_dot_products(a, b):
    return (a[:, :, None, :] * b[:, None, :, :]).sum(dim=-1)


def my_sentence_means(x, real):
    return torch.stack([x[s][real[s]].mean(dim=0) for s in range(len(x))])


class my_scale_layer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.full((1, 1, width), 1.0))

    def forward(self, x):
        return x @ self.weight.flatten().diag()
