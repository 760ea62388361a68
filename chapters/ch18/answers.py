"""Second correct answers for chapter 18."""

import copy
import statistics

import torch.nn.functional as F


def my_convolve(x, w, dilation, causal):
    span = (len(w) - 1) * dilation
    zeros = span if causal else span // 2
    y = F.conv1d(x.mT, w.permute(2, 1, 0), padding=zeros, dilation=dilation)
    return y.mT[:, : x.size(1)]


def my_receptive_field(kernel, dilations):
    seen = {0}
    for dilation in dilations:
        seen = {at + t * dilation for at in seen for t in range(kernel)}
    return max(seen) - min(seen) + 1


def my_swap_mixers(model, make):
    rival = copy.deepcopy(model)
    for name, _ in model.named_modules():
        if name.endswith("self_attention"):
            rival.set_submodule(name, make(causal=name.startswith("decoder")))
    return rival


def my_seed_gap(variant, base):
    a, b = variant.tolist(), base.tolist()
    variance = sum(statistics.variance(runs) / len(runs) for runs in (a, b))
    return statistics.mean(a) - statistics.mean(b), variance**0.5
