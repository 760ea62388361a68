"""A second translator, cut into other classes than the solution's.

One layer class serves both stacks, queries, keys and values share a matrix,
and the search drops each sentence as it finishes.
"""

import math
import random
from itertools import groupby

import torch
import torch.nn.functional as F
from torch import nn

from transformer_lab.decoding import beam_search
from transformer_lab.models.positions import sinusoidal_positions


class Heads(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.matrices = nn.Parameter(torch.randn(4, width, width) / width)
        self.biases = nn.Parameter(torch.zeros(4, width))

    def project(self, x, which):
        x = F.linear(x, self.matrices[which], self.biases[which])
        return torch.stack(x.chunk(self.heads, dim=-1), dim=1)

    def forward(self, x, memory, mask, known=None):
        key, value = known or (self.project(memory, i) for i in (1, 2))
        mixed = F.scaled_dot_product_attention(
            self.project(x, 0), key, value, mask
        )
        joined = torch.cat(mixed.unbind(dim=1), dim=-1)
        return F.linear(joined, self.matrices[3], self.biases[3])


class Layer(nn.Module):
    def __init__(self, attentions, width, heads, hidden, dropout):
        super().__init__()
        self.attend = nn.ModuleList(
            Heads(width, heads) for _ in range(attentions)
        )
        self.norm = nn.ModuleList(
            nn.LayerNorm(width) for _ in range(attentions + 1)
        )
        self.up, self.down = nn.Linear(width, hidden), nn.Linear(hidden, width)
        self.drop = nn.Dropout(dropout)

    def forward(self, x, *given, state=None):
        memory, *masks = given if len(given) > 1 else (None, *given)
        for i, (heads, mask) in enumerate(
            zip(self.attend, masks, strict=True)
        ):
            y = self.norm[i](x)
            if state is not None and not (i and heads in state):
                new = [heads.project(memory if i else y, j) for j in (1, 2)]
                old = state.get(heads, [z[:, :, :0] for z in new])
                state[heads] = [
                    torch.cat(z, 2) for z in zip(old, new, strict=True)
                ]
            known = state and state[heads]
            x = x + self.drop(heads(y, memory if i else y, mask, known))
        return x + self.drop(self.down(self.up(self.norm[-1](x)).relu()))


class Model(nn.Module):
    def __init__(self, vocabulary, width, depths, dropout, *shape):
        super().__init__()
        self.table = nn.Parameter(torch.randn(vocabulary, width) / width**0.5)
        self.stacks = nn.ModuleList(
            nn.ModuleList(
                Layer(n, width, *shape, dropout) for _ in range(depth)
            )
            for n, depth in enumerate(depths, start=1)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in depths)
        self.drop = nn.Dropout(dropout)

    def run(self, stack, ids, *given, state=None, at=0):
        width = self.table.size(1)
        places = sinusoidal_positions(at + ids.size(1), width)[at:]
        x = self.drop(self.table[ids] * width**0.5 + places.to(ids.device))
        for layer in self.stacks[stack]:
            x = layer(x, *given, state=state)
        x = self.norms[stack](x)
        return x @ self.table.T if stack else x

    def forward(self, source, target):
        mask = source[:, None, None] > 0
        order = torch.arange(target.size(1), device=target.device)
        causal = order[:, None] >= order
        return self.run(1, target, self.run(0, source, mask), causal, mask)


my_attention_module = Heads


def my_encoder_block(*sizes):
    return Layer(1, *sizes)


def my_decoder_block(*sizes):
    return Layer(2, *sizes)


def my_translator_model(
    vocabulary, width, heads, hidden, encoder_layers, decoder_layers, dropout
):
    depths = encoder_layers, decoder_layers
    return Model(vocabulary, width, depths, dropout, heads, hidden)


@torch.no_grad()
def my_loaded(sizes, weights):
    def copy(module, name, weight="weight"):
        module.weight.copy_(weights[f"{name}.{weight}"])
        module.bias.copy_(weights[f"{name}.bias"])

    model = my_translator_model(**sizes)
    model.table.copy_(weights["embedding.weight"])
    for s, stack in enumerate(["encoder", "decoder"]):
        copy(model.norms[s], f"{stack}_norm", "gain")
        for n, layer in enumerate(model.stacks[s]):
            copy(layer.up, f"{stack}.{n}.feed_forward.expand")
            copy(layer.down, f"{stack}.{n}.feed_forward.shrink")
            for i, norm in enumerate(layer.norm):
                copy(norm, f"{stack}.{n}.residuals.{i}.norm", "gain")
            for heads, kind in zip(
                layer.attend, ["self", "cross"], strict=False
            ):
                for i, role in enumerate(["query", "key", "value", "output"]):
                    name = f"{stack}.{n}.{kind}_attention.{role}"
                    heads.matrices[i] = weights[f"{name}.weight"]
                    heads.biases[i] = weights[f"{name}.bias"]
    return model


def my_epoch(pairs, budget, seed):
    chance = random.Random(seed)
    keyed = sorted((max(map(len, p)) + 1, chance.random(), p) for p in pairs)
    batches = []
    for length, group in groupby(keyed, key=lambda row: row[0]):
        rows = [(s + [3], [2] + t, t + [3]) for _, _, (s, t) in group]
        count = max(budget // length, 1)
        for start in range(0, len(rows), count):
            batches.append(
                [
                    nn.utils.rnn.pad_sequence([*map(torch.tensor, side)], True)
                    for side in zip(*rows[start : start + count], strict=True)
                ]
            )
    return chance.sample(batches, len(batches))


def my_fit(model, batches, peak):
    optimiser = torch.optim.Adam(model.train().parameters(), lr=peak)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: math.sin(math.pi * step / len(batches))
    )
    losses = []
    device = next(model.parameters()).device
    for batch in batches:
        source, target, labels = [ids.to(device) for ids in batch]
        loss = F.cross_entropy(
            model(source, target)[labels > 0], labels[labels > 0]
        )
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
        schedule.step()
        model.zero_grad(set_to_none=False)
        losses.append(loss.item())
    return losses


def stepwise(model, source, target):
    mask, state = source[:, None, None] > 0, {}
    given = model.run(0, source, mask), None, mask
    steps = [
        model.run(1, target[:, [at]], *given, state=state, at=at)
        for at in range(target.size(1))
    ]
    return torch.cat(steps, dim=1)


def my_stepper():
    return my_loaded, stepwise


@torch.inference_mode()
def search(model, source, limits, beam, alpha):
    mask, state = source[:, None, None] > 0, {}
    memory = model.run(0, source, mask)

    def step(prefixes, origins):
        nonlocal memory, mask
        memory, mask = memory[origins], mask[origins]
        for heads, kept in state.items():
            state[heads] = [x[origins] for x in kept]
        at = prefixes.size(1) - 1
        logits = model.run(
            1, prefixes[:, at:], memory, None, mask, state=state, at=at
        )
        logits[:, :, :3] = -math.inf
        return logits[:, 0].log_softmax(-1)

    return beam_search(step, limits, beam, alpha, math.inf)


def my_searcher():
    return my_loaded, search
