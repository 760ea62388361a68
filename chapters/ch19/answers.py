"""Second correct answers for chapter 19."""

import torch

PAD, MASK, CLS, SEP = 0, 1, 2, 3


def my_mask_tokens(tokens, choose, treat, others):
    inputs, labels = tokens.clone(), torch.zeros_like(tokens)
    for row, column in (choose < 0.15).nonzero().tolist():
        at = row, column
        if tokens[at] in (PAD, CLS, SEP):
            continue
        labels[at] = tokens[at]
        if treat[at] < 0.8:
            inputs[at] = MASK
        elif treat[at] < 0.9:
            inputs[at] = others[at]
    return inputs, labels


def my_pack_pair(first, second):
    tokens = [CLS] + first + [SEP] + second + [SEP]
    return tokens, [int(SEP in tokens[:at]) for at in range(len(tokens))]


def my_across_mask(tokens, segments):
    rows = [
        [(own != segment) & (ids != PAD) for segment in own]
        for ids, own in zip(tokens, segments, strict=True)
    ]
    return torch.stack([torch.stack(row) for row in rows])
