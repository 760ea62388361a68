"""The scripts that carry a model, and all that runs it, to a browser."""

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
import regex
import torch

from transformer_lab import decoding, model_folder, tokens
from transformer_lab.data import text
from transformer_lab.data.typed import rules, sentence, words
from transformer_lab.errors import LabError
from transformer_lab.figures.explore import beam, sentences, widget
from transformer_lab.models import Transformer
from transformer_lab.translator import (
    MAX_TOKENS,
    SHIPPED,
    SHIPPED_NAMES,
    Translator,
)

MAX_PARAMETERS = 30_000_000
MAX_CHARACTERS = 1000  # typed at once
MAX_FOLLOWED = 32  # pieces; with no mask, the work grows with their square
_PART_BYTES = 3 * 2**17


def scripts(
    translator: Translator,
    languages: Sequence[str] | None = None,
    examples: Sequence[str] = (),
) -> dict[str, bytes]:
    """By name: page.js, and the parts that it loads when it is asked to."""
    shipped = (model_folder.read_config(SHIPPED / n) for n in SHIPPED_NAMES)
    if languages is None and translator.config in shipped:
        languages = "English", "German"
    if isinstance(examples, str) or not all(
        0 < len(example.strip()) <= MAX_CHARACTERS for example in examples
    ):
        raise LabError(
            f"Give a list of examples, each of 1 to {MAX_CHARACTERS:,} "
            "characters."
        )
    if languages and (isinstance(languages, str) or len(languages) != 2):
        raise LabError('Give two languages, such as ["French", "Czech"].')
    parts = _parts(translator)
    about = {
        "parts": list(parts),
        "size": f"{max(sum(map(len, parts.values())) / 1e6, 0.1):.1f} MB",
        "characters": MAX_CHARACTERS,
        "config": asdict(translator.model.config),
        "languages": languages,
        "examples": [example.strip() for example in examples],
    }
    figures = "widget", "attention", "beam"
    styles = {name: widget.read(f"{name}.css") for name in figures}
    styles |= {name: read(f"page/{name}.css") for name in ("page", "stages")}
    styles["widget"] = widget.shared_style()
    ours = "engine", "box", "translate", "vectors", "stages", "follow"
    page = Template(read("page/page.js")).substitute(
        constants=_constants(ABOUT=about, STYLES=styles, WORKER=worker()),
        **{name: widget.read(f"{name}.js") for name in figures},
        **{name: read(f"page/{name}.js") for name in ours},
    )
    return parts | {"page.js": page.encode()}


def worker() -> str:
    """The worker's source, with every limit and pattern taken from Python."""
    constants = _constants(
        PAD=tokens.PAD,
        UNK=tokens.UNK,
        BOS=tokens.BOS,
        EOS=tokens.EOS,
        LONGEST=decoding.LONGEST,
        LOOK_AHEAD=decoding.LOOK_AHEAD,
        RUNNERS_UP=beam.RUNNERS_UP,
        MAX_TOKENS=MAX_TOKENS,
        MAX_DRAWN=sentences.MAX_TOKENS,
        MAX_FOLLOWED=MAX_FOLLOWED,
        PLACEHOLDERS=rules.PLACEHOLDERS,
        STRAIGHT=rules.STRAIGHT,
        STRUCTURE=rules.STRUCTURE,
        STAND_INS=rules.STAND_INS,
        PAIRS=sentence.PAIRS,
        READ=sentence.READ,
        COPIED=words.COPIED,
        SMALL=words.SMALL,
        PATTERNS={
            name: [value.pattern, "ui" if value.flags & re.I else "u"]
            for name, value in (vars(text) | rules.RULES).items()
            if isinstance(value, re.Pattern | regex.Pattern)
        },
    )
    names = "model", "search", "tokenizer", "typed", "words", "translator"
    sources = [read(f"worker/{name}.js") for name in names]
    return "\n".join(['"use strict";', constants, *sources])


def read(name: str) -> str:
    return (Path(__file__).parent / name).read_text(encoding="utf-8")


def contents(translator: Translator) -> list[Any]:
    """What the worker loads: a description, then the weights in base 64."""
    model, tokenizer = translator.model, translator.tokenizer
    if not isinstance(model, Transformer):
        raise LabError(
            "The page shows a Transformer, and this is a recurrent model."
        )
    weights = model.state_dict()
    if (size := sum(w.numel() for w in weights.values())) > MAX_PARAMETERS:
        raise LabError(
            f"The model has {size:,} parameters, and the limit for a page "
            f"is {MAX_PARAMETERS:,}."
        )
    stored = {name: _smallest(w.cpu()) for name, w in weights.items()}
    content = b"".join(a.tobytes() for each in stored.values() for a in each)
    found: list[Any] = [
        {
            "config": asdict(model.config),
            "arrays": {
                name: [[array.dtype.name, array.size] for array in arrays]
                for name, arrays in stored.items()
            },
            "pieces": tokenizer.pieces(range(len(tokenizer))),
            "typed": translator.config.get("typed"),
            "length_penalty": translator.config.get("length_penalty", 1.0),
            "length_ratio": translator.config.get("length_ratio", 2.0),
        }
    ]
    for at in range(0, len(content), _PART_BYTES):
        found += [base64.b64encode(content[at : at + _PART_BYTES]).decode()]
    return found


def _smallest(weight: torch.Tensor) -> list[np.ndarray]:
    """The numbers in the fewest bytes that round nothing, then any scales."""
    if weight.dim() == 2:
        whole, scales = model_folder.quantise(weight)
        if torch.equal(whole * scales[:, None], weight):
            return [whole.numpy(), scales.numpy().astype("<f4")]
    half = torch.equal(weight.half().float(), weight)
    return [weight.numpy().astype("<f2" if half else "<f4")]


def _parts(translator: Translator) -> dict[str, bytes]:
    parts = {}
    for number, part in enumerate(map(json.dumps, contents(translator))):
        # Named by content, so that no cache can mix two models.
        digest = hashlib.sha256(part.encode()).hexdigest()[:12]
        name = f"model-{number}-{digest}.js"
        parts[name] = f'transformerLabPart("{name}", {part});\n'.encode()
    return parts


def _constants(**values: Any) -> str:
    return "\n".join(
        f"const {name} = {json.dumps(value)};"
        for name, value in values.items()
    )
