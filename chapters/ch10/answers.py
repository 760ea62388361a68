"""Second correct answers for chapter 10."""

import torch


def my_shifted_right(labels):
    return torch.tensor([[2, *row[:-1]] for row in labels.tolist()])


def my_causal_mask(queries, keys):
    position = torch.arange(keys)
    return position[None, :] <= position[keys - queries :, None]


def my_padding_mask(tokens):
    return tokens.bool().view(len(tokens), 1, 1, -1)


def my_decoder_layer(layer, x, memory, source):
    # No masks: give each position only the keys that it may see.
    def own(y):
        rows = [
            layer.self_attention(y[:, i : i + 1], y[:, : i + 1])
            for i in range(y.size(1))
        ]
        return torch.cat(rows, dim=1)

    def cross(y):
        sentences = [
            layer.cross_attention(y[i][None], memory[i][ids != 0][None])
            for i, ids in enumerate(source)
        ]
        return torch.cat(sentences)

    steps = own, cross, layer.feed_forward
    for residual, step in zip(layer.residuals, steps, strict=True):
        x = residual(x, step)
    return x
