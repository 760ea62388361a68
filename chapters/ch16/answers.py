"""Second correct answers for chapter 16."""

from dataclasses import replace

from transformer_lab.data.batches import make_batch
from transformer_lab.models import Transformer


def my_restore(config, state):
    model = Transformer(replace(config, dropout=0.0))
    model.load_state_dict(state)
    return model


def my_read_source(model, source):
    return model.encode(source)


def my_newest_state(model, prefix, memory, source_mask, cache):
    x = model.embed(prefix)[:, -1:]  # embed first, and cut afterwards
    for layer in model.decoder:
        x = layer(x, memory, None, source_mask, cache)
    return model.decoder_norm(x)


def my_summed_loss(model, batch):
    source, target, labels = batch
    log_probs = model(source, target).log_softmax(-1)
    return -(log_probs.gather(-1, labels[..., None])[labels > 0]).sum()


def my_read_target(model, target, memory, source_mask):
    return model.decode(target, memory, source_mask)  # a causal mask alone


def my_prepare(sources, targets, limit):
    too_long = {
        index
        for side in (sources, targets)
        for index, ids in enumerate(side)
        if len(ids) > limit
    }
    kept = sorted(set(range(len(sources))) - too_long)
    return [[sources[index], targets[index]] for index in kept]


def my_collate(examples):
    return make_batch(examples)  # no EOS among the decoder's inputs
