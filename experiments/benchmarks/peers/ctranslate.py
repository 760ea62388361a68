"""Our Transformer, exported to CTranslate2."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ctranslate2
import torch
from torch import nn

from transformer_lab.models import Transformer
from transformer_lab.models.positions import sinusoidal_positions
from transformer_lab.translator import Translator


def _linear(spec: Any, *parts: nn.Linear) -> None:
    spec.weight = torch.cat([p.weight for p in parts]).detach().numpy()
    spec.bias = torch.cat([p.bias for p in parts]).detach().numpy()


def _norm(spec: Any, norm: Any) -> None:
    spec.gamma, spec.beta = (p.detach().numpy() for p in norm.parameters())


def _stack(spec: Any, layers: Any, norm: nn.Module, width: int) -> None:
    spec.position_encodings.encodings = sinusoidal_positions(
        512, width
    ).numpy()
    _norm(spec.layer_norm, norm)
    for its, ours in zip(spec.layer, layers, strict=True):
        own = ours.self_attention
        _norm(its.self_attention.layer_norm, ours.residuals[0].norm)
        _linear(its.self_attention.linear[0], own.query, own.key, own.value)
        _linear(its.self_attention.linear[1], own.output)
        if cross := getattr(ours, "cross_attention", None):
            _norm(its.attention.layer_norm, ours.residuals[1].norm)
            _linear(its.attention.linear[0], cross.query)
            _linear(its.attention.linear[1], cross.key, cross.value)
            _linear(its.attention.linear[2], cross.output)
        _norm(its.ffn.layer_norm, ours.residuals[-1].norm)
        _linear(its.ffn.linear_0, ours.feed_forward.expand)
        _linear(its.ffn.linear_1, ours.feed_forward.shrink)


def searcher(
    translator: Translator, folder: Path
) -> Callable[[list[list[int]], int], list[list[int]]]:
    """`search(sources, beam)`, in float32 and with no length penalty."""
    model, tokenizer = translator.model, translator.tokenizer
    assert isinstance(model, Transformer) and model.config.pre_norm
    c, table = model.config, model.embedding.weight.detach().numpy()
    spec = ctranslate2.specs.TransformerSpec.from_config(
        (c.encoder_layers, c.decoder_layers), c.heads
    )
    _stack(spec.encoder, model.encoder, model.encoder_norm, c.width)
    _stack(spec.decoder, model.decoder, model.decoder_norm, c.width)
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = table
    spec.decoder.projection.weight = table
    pieces = tokenizer.pieces(range(len(tokenizer)))
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    spec.config.add_source_eos = True
    spec.validate()
    spec.optimize()
    spec.save(str(folder))
    engine = ctranslate2.Translator(
        str(folder),
        compute_type="float32",
        intra_threads=torch.get_num_threads(),
    )
    ids = {piece: token for token, piece in enumerate(pieces)}

    def search(sources: list[list[int]], beam: int) -> list[list[int]]:
        results = engine.translate_batch(
            [tokenizer.pieces(source) for source in sources],
            max_batch_size=64,
            beam_size=beam,
            length_penalty=0,
            min_decoding_length=0,
            max_decoding_length=2 * max(map(len, sources)) + 10,
            disable_unk=True,
        )
        return [[ids[piece] for piece in r.hypotheses[0]] for r in results]

    return search
