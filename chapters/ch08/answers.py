"""Second correct answers for chapter 08."""

import math

import torch


def my_sinusoidal_positions(length, width):
    rows = torch.zeros(length, width)
    for position in range(length):
        for feature in range(0, width, 2):
            angle = position * math.exp(-math.log(10000) * feature / width)
            rows[position, feature] = math.sin(angle)
            rows[position, feature + 1] = math.cos(angle)
    return rows


def my_add_positions(x, positions):
    columns = [x[:, p] + positions[p] for p in range(x.shape[1])]
    return torch.stack(columns, dim=1)


def my_shift_positions(vectors, offset):
    width = vectors.shape[-1]
    blocks = []
    for feature in range(0, width, 2):
        angle = offset * 10000 ** (-feature / width)
        sin, cos = math.sin(angle), math.cos(angle)
        blocks.append(torch.tensor([[cos, -sin], [sin, cos]]))
    return vectors @ torch.block_diag(*blocks)
