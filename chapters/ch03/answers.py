"""Second correct answers for chapter 03."""

import torch


def my_general_scores(states, memory, w):
    return torch.einsum("bth,bsf,fh->bts", states, memory, w)


def my_concat_scores(states, memory, w, v):
    # Really concatenate, one pair of positions at a time.
    rows = [
        [torch.cat([s, h], -1).matmul(w).tanh() @ v for h in memory.unbind(1)]
        for s in states.unbind(1)
    ]
    return torch.stack([torch.stack(row, -1) for row in rows], 1)


def my_input_feeding(words, state, memory, cell, w_out):
    outputs = torch.zeros(1, w_out.size(1))
    w_state, w_context = w_out.chunk(2)
    for i in range(len(words)):
        state = cell(torch.hstack([words[i], outputs[i]]), state)
        powers = (memory * state).sum(-1, keepdim=True).exp()
        context = (powers * memory).sum(0) / powers.sum()
        output = (state @ w_state + context @ w_context).tanh()
        outputs = torch.vstack([outputs, output])
    return outputs[1:]
