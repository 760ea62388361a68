"""A trained model on disk: config.json, tokenizer.model, model.safetensors."""

import hashlib
import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from transformer_lab.data.tokenizer import Tokenizer
from transformer_lab.errors import LabError
from transformer_lab.files import write_whole
from transformer_lab.models import (
    Recurrent,
    RecurrentConfig,
    Transformer,
    TransformerConfig,
)

FORMAT = 3
CONFIG, TOKENIZER, WEIGHTS = FILES = (
    "config.json",
    "tokenizer.model",
    "model.safetensors",
)

_SEAL = "belongs_to"
_SCALES = ".scales"  # ends the name of an 8-bit matrix's row scales
_ZEROED_BLOCK = bytes(4096)  # no trained matrix has so many zeros in a row

Model = Transformer | Recurrent
Shape = TransformerConfig | RecurrentConfig


def describe(shape: Shape) -> dict[str, Any]:
    """A model's shape as plain values."""
    kind = Recurrent if isinstance(shape, RecurrentConfig) else Transformer
    return {"architecture": kind.__name__, **asdict(shape)}


def described(description: dict[str, Any]) -> Shape:
    fields = dict(description)
    if fields.pop("architecture") == "Recurrent":
        return RecurrentConfig(**fields)
    return TransformerConfig(**fields)


def build_model(shape: Shape) -> Model:
    """An untrained model."""
    if isinstance(shape, RecurrentConfig):
        return Recurrent(shape)
    return Transformer(shape)


def quantise(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Whole numbers from -127 to 127, and a scale for each row of them.

    matrix: (rows, columns)  ->  int8 (rows, columns), float32 (rows,)
    """
    scales = matrix.detach().abs().amax(dim=1).float() / 127
    # With 16 significant bits, a scale times a whole number is exact in
    # float32. So quantising the result again gives the same numbers.
    fraction, exponent = scales.clamp(min=2.0**-60).frexp()
    scales = torch.ldexp((fraction * 2**16).round(), exponent - 16)
    return (matrix / scales[:, None]).round().to(torch.int8), scales


def save(
    folder: Path,
    model: Model,
    tokenizer: Tokenizer,
    about: dict[str, Any],
    dtype: torch.dtype = torch.float32,
) -> None:
    """Write the folder. `about` is kept in the config, beside the shape.

    With `torch.int8`, the matrices are quantised and vectors stay in float32.
    """
    description = describe(model.config)
    tensors = {}
    for name, tensor in model.state_dict().items():
        if dtype != torch.int8:
            tensors[name] = tensor.to("cpu", dtype).clone()
        elif tensor.dim() == 2:
            tensors[name], tensors[name + _SCALES] = quantise(tensor.cpu())
        else:
            tensors[name] = tensor.to("cpu", torch.float32).clone()
    # One entry, since safetensors writes several in any order.
    seal = f"{_seal(description, tokenizer.serialised)} {_checksum(tensors)}"
    config = {**about, "format": FORMAT, "model": description}
    write_whole(
        {
            folder / WEIGHTS: safetensors.torch.save(tensors, {_SEAL: seal}),
            folder / TOKENIZER: tokenizer.serialised,
            # Last, because this file is what marks a folder as finished.
            folder / CONFIG: json.dumps(config, indent=1).encode() + b"\n",
        }
    )


def foreign_files(folder: Path) -> list[str]:
    """The files that have a model's names, but that `save` did not write."""
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        our_config = "format" in config and "architecture" in config["model"]
    except (OSError, ValueError, KeyError, TypeError):
        our_config = False
    try:
        with safetensors.safe_open(folder / WEIGHTS, "pt") as file:
            our_weights = _SEAL in (file.metadata() or {})
    except (OSError, safetensors.SafetensorError):
        our_weights = our_config  # damaged, if it is there at all
    ours = our_config, our_config or our_weights, our_weights
    return [
        name
        for name, known in zip(FILES, ours, strict=True)
        if not known and (folder / name).exists()
    ]


def read_config(folder: Path) -> dict[str, Any]:
    if not folder.is_dir():
        raise LabError(f"There is no model folder at {folder}.")
    for name in FILES:
        if not (folder / name).is_file():
            unfinished = (folder / "checkpoint.pt").exists()
            raise LabError(
                f"{folder} is not a model folder: it has no {name}."
                + " Its training is unfinished: resume it." * unfinished
            )
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        if config["format"] > FORMAT:
            raise LabError(
                f"{folder} is in the newer model format {config['format']}; "
                f"this version reads up to {FORMAT}. Upgrade transformer-lab."
            )
        config["model"]["architecture"]
    except (ValueError, KeyError, TypeError) as error:
        raise LabError(
            f"{folder / CONFIG} is truncated, damaged or from another program."
        ) from error
    for name, least in (("length_penalty", 0), ("length_ratio", 1)):
        value = config.get(name, least)
        if type(value) not in (int, float) or not least <= value < math.inf:
            raise LabError(
                f"In {folder / CONFIG}, {name} must be a number from {least} "
                f"up, with no quotation marks, not {json.dumps(value)}."
            )
    match config.get("typed"):
        case None:
            return config
        case {"alphabet": str(), "decimal_comma": bool(), **rest}:
            if isinstance(rest.get("quotes", ""), str):
                return config
    raise LabError(
        f"In {folder / CONFIG}, typed must be null, or hold an alphabet "
        "(text) and decimal_comma (true or false). Its quotes must be text."
    )


def load(folder: Path) -> tuple[Model, Tokenizer, dict[str, Any]]:
    """Read the folder, on the CPU and in float32. No pickle is involved."""
    config = read_config(folder)
    damaged = LabError(
        f"{folder / WEIGHTS} is truncated or damaged. Copy it again."
    )
    try:
        with safetensors.safe_open(folder / WEIGHTS, "pt") as file:
            seals = (file.metadata() or {}).get(_SEAL, "")
            weights = {name: file.get_tensor(name) for name in file.keys()}
    except safetensors.SafetensorError as error:
        raise damaged from error
    seal, _, checksum = seals.partition(" ")
    if checksum and checksum != _checksum(weights):
        raise damaged
    if not checksum and any(  # format 1 has none
        w.dim() == 2 and _ZEROED_BLOCK in w.numpy().tobytes()
        for w in weights.values()
    ):
        raise damaged
    serialised = (folder / TOKENIZER).read_bytes()
    if seal != _seal(config["model"], serialised):
        raise LabError(
            f"The files in {folder} are mismatched: {TOKENIZER} or {CONFIG} "
            "is truncated, edited or from another model than the weights."
        )
    for name in [name for name in weights if name + _SCALES in weights]:
        weights[name] = weights[name] * weights.pop(name + _SCALES)[:, None]
    with torch.random.fork_rng(devices=[]):  # loading draws no random number
        model = build_model(described(config["model"]))
    model.load_state_dict(weights)
    return model.eval(), Tokenizer(serialised), config


def _checksum(tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _seal(description: dict[str, Any], tokenizer: bytes) -> str:
    shape = json.dumps(description, sort_keys=True).encode()
    return hashlib.sha256(shape + tokenizer).hexdigest()
