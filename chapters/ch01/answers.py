"""Second correct answers for chapter 01."""

import torch
from torch.nn.utils.rnn import pad_sequence

from transformer_lab.tokens import BOS, EOS


def my_last_state(x, real, w, u):
    ends = []
    for sentence, keep in zip(x, real, strict=True):
        h = torch.zeros(len(u))
        for token in sentence[keep]:
            h = (torch.cat([token, h]) @ torch.cat([w, u])).tanh()
        ends.append(h)
    return torch.stack(ends)


def my_gru_step(x, h, w, u):
    # PyTorch's own cell, which stores its matrices stacked and transposed.
    return torch.gru_cell(x, h, w.mT.flatten(0, 1), u.mT.flatten(0, 1))


def my_teacher_forcing(sentences):
    rows = [torch.tensor([BOS, *ids, EOS]) for ids in sentences]
    return (
        pad_sequence([row[:-1] for row in rows], batch_first=True),
        pad_sequence([row[1:] for row in rows], batch_first=True),
    )
