"""Second correct answers for chapter 06."""

import torch


def my_attention_weights(query, key):
    scores = (query[..., :, None, :] * key[..., None, :, :]).sum(-1)
    scores = scores * key.shape[-1] ** -0.5
    powers = (scores - scores.amax(-1, keepdim=True)).exp()
    return powers / powers.sum(-1, keepdim=True)


def my_attention(query, key, value, mask=None):
    scores = torch.einsum("...qd,...kd->...qk", query, key)
    scores = scores / key.shape[-1] ** 0.5
    if mask is not None:
        scores = scores + torch.where(mask, 0.0, -torch.inf)
    weights = scores.log_softmax(-1).exp()
    return torch.einsum("...qk,...kd->...qd", weights, value), weights


def my_self_attention(x, w_query, w_key, w_value, real):
    outputs, weights = [], []
    for sentence, keep in zip(x, real, strict=True):
        # No mask: leave the padding out of the keys altogether.
        kept = my_attention_weights(sentence @ w_query, sentence[keep] @ w_key)
        outputs.append(kept @ sentence[keep] @ w_value)
        weights.append(kept @ torch.eye(len(keep))[keep])
    return torch.stack(outputs), torch.stack(weights)
