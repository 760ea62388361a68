"""Second correct answers for chapter 11.

The two counts are measured on real modules, so they test our arithmetic.
"""

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from transformer_lab.models import unfused
from transformer_lab.models.layers import DecoderLayer, EncoderLayer


def my_layer_stacks(width, heads, hidden, layers):
    encoder, decoder = nn.Sequential(), nn.ModuleList()
    while len(encoder) < layers:
        decoder.append(DecoderLayer(width, heads, hidden))
        encoder.append(EncoderLayer(width, heads, hidden))
    return [encoder, decoder]


def my_forward_pass(model, source, target):
    # One sentence at a time, with its padding cut off and so no mask for it.
    results = []
    for ids, so_far in zip(source, target, strict=True):
        x, y = model.embed(ids[ids != 0][None]), model.embed(so_far[None])
        earlier = torch.ones(len(so_far), len(so_far)).tril() > 0
        for layer in model.encoder:
            x = layer(x)
        for layer in model.decoder:
            y = layer(y, model.encoder_norm(x), earlier, None)
        results.append(model.decoder_norm(y) @ model.embedding.weight.T)
    return torch.cat(results)


def my_parameter_count(vocabulary, width, hidden, layers):
    stacks = nn.Transformer(
        width, 2, layers, layers, hidden, batch_first=True, device="meta"
    )
    return vocabulary * width + sum(p.numel() for p in stacks.parameters())


def my_layer_flops(length, width, hidden):
    layer = EncoderLayer(width, 2, hidden)
    with unfused(layer), FlopCounterMode(display=False) as counter:
        layer(torch.zeros(1, length, width))
    return counter.get_total_flops()
