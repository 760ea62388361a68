"""One sentence's numbers from PyTorch, in the form that the worker sends.

"Follow a sentence" shows these until the reader downloads the model.
"""

from typing import Any

import torch
from torch import Tensor, nn

from transformer_lab.figures.explore.beam import record_search
from transformer_lab.models import Transformer, unfused
from transformer_lab.models.embeddings import embed
from transformer_lab.tokens import BOS, EOS, PAD, UNK
from transformer_lab.translator import Translator

CANDIDATES = 8  # for the next piece
# For a module of this name: what to call its input, if that is kept.
_INPUTS = {"output": "mixed", "expand": "input", "shrink": "hidden"}
_OUTPUTS = ("query", "key", "value", "shrink")


@torch.no_grad()
def follow(translator: Translator, text: str) -> dict[str, Any]:
    [sentence] = translator.read(text, "The sentence", cut=False)
    model, tokenizer = translator.model, translator.tokenizer
    assert isinstance(model, Transformer)
    search, ids = record_search(translator, sentence, 5)
    source, target = [*tokenizer.encode(sentence.text), EOS], [*ids, EOS]
    notes = _notes(model, torch.tensor([source]), torch.tensor([[BOS, *ids]]))

    choices = []
    for logits, chosen in zip(
        model.logits(notes["states"]), target, strict=True
    ):
        logits[[PAD, UNK, BOS]] = -torch.inf
        best = [*dict.fromkeys([*logits.topk(CANDIDATES)[1].tolist(), chosen])]
        columns = logits[best].tolist(), logits.softmax(-1)[best].tolist()
        choices += [
            [*zip(best, tokenizer.pieces(best), *columns, strict=True)]
        ]

    lists = {
        k: x.double().round(decimals=3).tolist() for k, x in notes.items()
    }
    for layer in range(len(model.decoder)):  # a masked key has no weight
        for head in lists[f"decoder.{layer}.self_attention.weights"]:
            head[:] = [row[: at + 1] for at, row in enumerate(head)]
    return {
        "notes": lists,
        "text": sentence.text,
        "translation": search["translation"],
        "intact": search["translation"],
        "source": tokenizer.pieces(source),
        "inputs": tokenizer.pieces([BOS, *ids]),
        "target": tokenizer.pieces(target),
        "sourceIds": source,
        "targetIds": target,
        "choices": choices,
        "search": search,
    }


def _notes(
    model: Transformer, source: Tensor, target: Tensor
) -> dict[str, Tensor]:
    embeddings = embed(source, model.embedding.weight)
    notes = {
        "encoder.embeddings": embeddings,
        "encoder.positions": model.positions(torch.zeros_like(embeddings)),
    }
    names = {module: name for name, module in model.named_modules()}

    def note(module: nn.Module, inputs: Any, output: Tensor) -> None:
        part, _, kind = names[module].rpartition(".")
        if part.startswith("decoder") and part.endswith("feed_forward"):
            return  # no stage shows it
        if kind in _INPUTS:
            notes[f"{part}.{_INPUTS[kind]}"] = inputs[0]
        if kind in _OUTPUTS:
            notes[names[module]] = output

    hooks = [module.register_forward_hook(note) for module in names]
    notes["states"] = model.decode(target, *model.encode(source))
    for hook in hooks:
        hook.remove()
    with unfused(model):
        model(source, target)
    for module, name in names.items():
        if name.endswith("attention"):
            notes[f"{name}.weights"] = module.weights
    return {name: batch[0] for name, batch in notes.items()}
