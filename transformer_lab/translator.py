"""A model and its tokenizer: sentences in, sentences out."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from transformer_lab import model_folder
from transformer_lab.data.batches import make_batch
from transformer_lab.data.text import clean
from transformer_lab.data.tokenizer import Tokenizer
from transformer_lab.data.typed import Conventions, Sentence
from transformer_lab.decoding import generate, length_limit
from transformer_lab.devices import pick_device
from transformer_lab.errors import CutShort, LabError
from transformer_lab.models import Recurrent, unfused

MAX_BEAM = 64
MAX_TOKENS = 512  # in a sentence to translate
MAX_CHARACTERS = 10_000  # in a line; checked first, as it costs nothing

SHIPPED = Path(__file__).parent / "assets" / "models"
SHIPPED_NAMES = ("everyday", "transformer", "bahdanau")


@dataclass(frozen=True)
class AttentionMaps:
    """Every attention weight behind one translation.

    Each map is (layers, heads, queries, keys). Decoder row i reads
    `inputs[i]` and predicts `target[i]`. A recurrent model has `cross` alone.
    """

    translation: str
    source: list[str]  # the source's pieces, then EOS
    inputs: list[str]  # BOS, then the translation's pieces
    target: list[str]  # the translation's pieces, then EOS
    cross: Tensor
    encoder: Tensor | None = None
    decoder: Tensor | None = None


class Translator:
    def __init__(
        self,
        model: model_folder.Model,
        tokenizer: Tokenizer,
        config: dict[str, Any] | None = None,
    ) -> None:
        self.model = model.eval()
        self.tokenizer = tokenizer
        self.config = config or {}  # the folder's config.json
        # Only a model that trained on tidied text may be given it.
        typed = self.config.get("typed")
        self.conventions = typed and Conventions(
            typed["alphabet"], typed["decimal_comma"]
        )

    @classmethod
    def load(
        cls,
        folder: str | Path | None = None,
        device: str | torch.device | None = None,
    ) -> "Translator":
        """Open a model folder or, with none, the everyday model."""
        if folder is None:
            return cls.shipped("everyday", device)
        model, tokenizer, config = model_folder.load(Path(folder).expanduser())
        return cls(model.to(pick_device(device)), tokenizer, config)

    @classmethod
    def shipped(
        cls, name: str, device: str | torch.device | None = None
    ) -> "Translator":
        """The "everyday" model, or "transformer" or "bahdanau" (captions)."""
        if name not in SHIPPED_NAMES:
            raise LabError(
                f"The shipped models are {', '.join(SHIPPED_NAMES)}, "
                f"not {name!r}."
            )
        return cls.load(SHIPPED / name, device)

    def translate(self, sentences: Iterable[str], beam: int = 5) -> list[str]:
        """One translation for each string, in order; blank for blank."""
        if isinstance(sentences, str):
            raise LabError(
                'Give a list of sentences, such as translate(["A dog runs."]).'
            )
        if not isinstance(beam, int) or not 1 <= beam <= MAX_BEAM:
            raise LabError(
                f"The beam must be a whole number from 1 to {MAX_BEAM}, "
                f"not {beam!r}."
            )
        lines = [
            self.read(line, f"Sentence {number}")
            for number, line in enumerate(sentences, start=1)
        ]
        parts = [sentence for line in lines for sentence in line]
        numbers = [n for n, line in enumerate(lines, start=1) for _ in line]
        found = self._search(parts, beam)
        if self.conventions:
            # Copying digits can fail; a placeholder cannot misspell them.
            wrong = [
                at
                for at, part in enumerate(parts)
                if part.lost_number(self.tokenizer.decode(found[at]))
            ]
            retries = [parts[at].hiding_numbers() for at in wrong]
            for at, part, ids in zip(
                wrong, retries, self._search(retries, beam), strict=True
            ):
                parts[at], found[at] = part, ids
        results = [""] * len(lines)
        for number, part, ids in zip(numbers, parts, found, strict=True):
            if len(ids) >= self.limit(self.tokenizer.encode(part.text)):
                warnings.warn(CutShort(number), stacklevel=2)
            results[number - 1] += " " + self.write(part, ids)
        return [clean(result) for result in results]

    def read(self, line: str, name: str, cut: bool = True) -> list[Sentence]:
        """A line as the model will see it. An error calls it `name`."""
        if not isinstance(line, str):
            raise LabError(f"{name} is a {type(line).__name__}, not text.")
        size, limit, unit = len(line), MAX_CHARACTERS, "characters"
        if size <= limit:
            sentences = [Sentence(clean(line))]
            if self.conventions:
                sentences = self.conventions.sentences(clean(line), cut)
            sizes = (len(self.tokenizer.encode(s.text)) for s in sentences)
            size, limit, unit = max(sizes, default=0), MAX_TOKENS, "tokens"
        if size > limit:
            raise LabError(
                f"{name} has {size:,} {unit}, and the limit is {limit:,}. "
                "Give one sentence at a time."
            )
        return sentences

    def write(self, sentence: Sentence, ids: list[int]) -> str:
        """The text of the ids that translate a sentence from `read`."""
        text = self.tokenizer.decode(ids)
        # A model can spell a line break in bytes; one line must stay one.
        return clean(sentence.restore(text) if self.conventions else text)

    def limit(self, source: list[int]) -> int:
        """The most tokens that this source's translation may have."""
        return length_limit(source, self.config.get("length_ratio", 2.0))

    @torch.no_grad()
    def attention(self, sentence: str, beam: int = 5) -> AttentionMaps:
        """Translate one sentence, and return the weights on the CPU."""
        [whole] = self.read(sentence, "The sentence", cut=False)
        source = self.tokenizer.encode(whole.text)
        [target] = self._search([whole], beam)
        batch, model = make_batch([(source, target)]), self.model.eval()
        device = model.embedding.weight.device
        with unfused(model):
            model(batch.source.to(device), batch.target.to(device))

        def stack(parts: Iterable[Any]) -> Tensor:
            return torch.cat([part.weights for part in parts]).cpu()

        if isinstance(model, Recurrent):
            maps = [stack([model])[None]]
        else:
            maps = [
                stack(layer.cross_attention for layer in model.decoder),
                stack(layer.self_attention for layer in model.encoder),
                stack(layer.self_attention for layer in model.decoder),
            ]
        sources, inputs, labels = (
            self.tokenizer.pieces(rows[0].tolist()) for rows in batch
        )
        return AttentionMaps(
            self.write(whole, target), sources, inputs, labels, *maps
        )

    def _search(self, sentences: list[Sentence], beam: int) -> list[list[int]]:
        sources = [self.tokenizer.encode(each.text) for each in sentences]
        found = generate(
            self.model,
            [ids for ids in sources if ids],
            beam,
            self.config.get("length_penalty", 1.0),
            ratio=self.config.get("length_ratio", 2.0),
        )[::-1]
        return [found.pop() if ids else [] for ids in sources]
