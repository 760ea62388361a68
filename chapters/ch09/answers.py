"""Second correct answers for chapter 09."""

import torch


def my_feed_forward(x, w1, b1, w2, b2):
    output = b2
    for pattern, threshold, response in zip(w1.T, b1, w2, strict=True):
        match = (x * pattern).sum(-1, keepdim=True) + threshold
        output = output + torch.where(match > 0, match, 0) * response
    return output


def my_layer_norm(x, gain, bias, eps=1e-5):
    width = x.shape[-1]
    centred = x - x.sum(-1)[..., None] / width
    squares = torch.einsum("...f,...f->...", centred, centred)
    return centred * (squares / width + eps).rsqrt()[..., None] * gain + bias


def my_residual(x, sublayer, norm, pre_norm):
    total = sublayer(norm(x) if pre_norm else x) + x
    return total if pre_norm else norm(total)
