"""Our Transformer in CTranslate2, a library for translating a lot of text."""

import json
import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import nn

from transformer_lab.data.tokenizer import Tokenizer
from transformer_lab.decoding import LONGEST, length_limit, length_penalty
from transformer_lab.errors import LabError
from transformer_lab.files import write_whole
from transformer_lab.model_folder import TOKENIZER, Model
from transformer_lab.models import Transformer
from transformer_lab.tokens import BOS, PAD, UNK

_BATCH = {"cpu": 16, "cuda": 32}  # sentences; more were slower on a CPU
_POSITIONS = LONGEST + 11  # the highest length limit, and EOS
_MARK = "written_by", "transformer-lab export"  # in CTranslate2's config.json


class Engine:
    """A copy of a model's weights, which CTranslate2 searches with."""

    def __init__(
        self, model: Model, tokenizer: Tokenizer, precision: str = "int8"
    ) -> None:
        files = convert(model, tokenizer, precision)
        self.tokenizer = tokenizer
        pieces = tokenizer.pieces(range(len(tokenizer)))
        self.ids = {piece: token for token, piece in enumerate(pieces)}
        self.device = device = model.embedding.weight.device
        # A core does most when it has a batch of its own.
        self.workers = torch.get_num_threads() if device.type == "cpu" else 1
        with self._explained():
            self.library = _library().Translator(
                "transformer-lab",
                device.type,
                device_index=device.index or 0,
                compute_type=precision,
                inter_threads=self.workers,
                intra_threads=1,
                files=files,
            )

    def generate(
        self,
        sources: Sequence[list[int]],
        beam: int,
        alpha: float,
        ratio: float = 2.0,
    ) -> list[list[int]]:
        """As `decoding.generate`: ids in and ids out, with no BOS or EOS."""
        if not sources:
            return []
        limits = [length_limit(source, ratio) for source in sources]
        share = math.ceil(len(sources) / self.workers)
        # CTranslate2 has another length penalty than the one that the model
        # was tuned with. So it searches with none, and we choose the winner.
        with self._explained():
            results = self.library.translate_batch(
                [self.tokenizer.pieces(source) for source in sources],
                max_batch_size=min(_BATCH[self.device.type], share),
                beam_size=beam,
                num_hypotheses=beam if alpha else 1,
                length_penalty=0,
                return_scores=True,
                min_decoding_length=0,
                max_decoding_length=max(limits),
            )
        found = []
        for result, limit in zip(results, limits, strict=True):
            _, pieces = max(
                (score / length_penalty(len(pieces) + 1, alpha), pieces)
                for score, pieces in zip(
                    result.scores, result.hypotheses, strict=True
                )
            )
            found.append([self.ids[piece] for piece in pieces[:limit]])
        return found

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, ValueError) as error:
            raise LabError(
                f"CTranslate2 failed on {self.device} ({error}). Use the "
                "default engine, or another device."
            ) from error


def export(model: Model, tokenizer: Tokenizer, out: str | Path) -> int:
    """Write a folder that needs no part of this package. Returns its size."""
    out = Path(out).expanduser()
    files = convert(model, tokenizer) | {TOKENIZER: tokenizer.serialised}
    taken = [out / name for name in files if (out / name).exists()]
    if taken and not _exported(out):
        raise LabError(
            f"{taken[0]} was not written by export, and would be lost. Move "
            "it away, or choose another --out."
        )
    write_whole({out / name: content for name, content in files.items()})
    return sum(map(len, files.values()))


@torch.no_grad()
def convert(
    model: Model, tokenizer: Tokenizer, precision: str = "int8"
) -> dict[str, bytes]:
    """The files of a CTranslate2 model, by name."""
    if not isinstance(model, Transformer):
        raise LabError(
            "CTranslate2 runs only Transformers, and this model is recurrent. "
            "Translate with the default engine."
        )
    c = model.config
    spec = _library().specs.TransformerSpec.from_config(
        (c.encoder_layers, c.decoder_layers), c.heads, pre_norm=c.pre_norm
    )
    _stack(spec.encoder, model, model.encoder, model.encoder_norm)
    _stack(spec.decoder, model, model.decoder, model.decoder_norm)
    spec.encoder.embeddings[0].weight = _copy(model.embedding.weight)
    spec.decoder.embeddings.weight = _copy(model.embedding.weight)
    spec.decoder.projection.weight = _copy(model.embedding.weight)
    spec.decoder.projection.bias = bias = _copy(torch.zeros(c.vocabulary))
    bias[[PAD, UNK, BOS]] = -1e4  # never chosen, as in our search

    pieces = tokenizer.pieces(range(len(tokenizer)))
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    spec.config.add_source_eos = True
    spec.config.add_attribute(*_MARK)
    spec.validate()
    spec.optimize(precision)
    with tempfile.TemporaryDirectory() as folder:
        spec.save(folder)
        return {p.name: p.read_bytes() for p in sorted(Path(folder).iterdir())}


def _stack(spec: Any, model: Transformer, layers: Any, norm: Any) -> None:
    c, device = model.config, model.embedding.weight.device
    length = c.learned_length if c.positions == "learned" else _POSITIONS
    nothing = torch.zeros(1, length, c.width, device=device)
    spec.position_encodings.encodings = _copy(model.positions(nothing)[0])
    if c.pre_norm:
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


def _linear(spec: Any, *parts: nn.Linear) -> None:
    spec.weight = _copy(*(part.weight for part in parts))
    spec.bias = _copy(*(part.bias for part in parts))


def _norm(spec: Any, norm: Any) -> None:
    spec.gamma, spec.beta = _copy(norm.gain), _copy(norm.bias)


def _copy(*parts: torch.Tensor) -> Any:
    """The parts in one new array: CTranslate2 quantises it in place."""
    return torch.cat(parts).float().cpu().numpy()


def _exported(folder: Path) -> bool:
    try:
        config = json.loads((folder / "config.json").read_bytes())
        return _MARK in config.items()
    except (OSError, ValueError, AttributeError):
        return False


def _library() -> Any:
    try:
        import ctranslate2
    except ImportError:
        raise LabError(
            "This needs CTranslate2, which is an optional library. Install it "
            "with: pip install ctranslate2"
        ) from None
    return ctranslate2
