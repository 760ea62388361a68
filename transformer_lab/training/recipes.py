"""Named choices of model and settings."""

from dataclasses import dataclass, replace

from transformer_lab.models import RecurrentConfig, TransformerConfig
from transformer_lab.training.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Recipe:
    model: TransformerConfig | RecurrentConfig
    settings: Settings
    epochs: float | None = None  # see `fitted`; None: `settings.steps`
    splitting: float = 0.0  # see VariedEpochs
    two_way: float = 0.0  # the share of the run spent on both directions
    counted: bool = False  # start a Transformer by `start_from_counts`
    typed: bool = False  # learn text as people type it: see Augmenter
    # Train narrower models by this recipe first, and start from their `join`.
    members: "Recipe | None" = None
    length_penalty: float = 1.0

    @property
    def member_count(self) -> int:
        return (
            self.model.width // self.members.model.width if self.members else 0
        )


_MODERN = Settings(optimiser="muon", smoothing=0.1, precision="fastest")
_2017 = Settings(
    schedule="inverse-root",
    warmup=4000,
    clip=0.0,
    smoothing=0.1,
    average=5,
    precision="fastest",
)


def _as_published(
    width: int, heads: int, dropout: float, steps: int, average: int
) -> Recipe:
    return Recipe(
        model=TransformerConfig(
            37_000, width, heads, 4 * width, 6, 6, dropout, pre_norm=False
        ),
        settings=replace(
            _2017,
            steps=steps,
            learning_rate=(width * 4000) ** -0.5,
            batch_tokens=3125,
            accumulate=8,
            average=average,
        ),
        length_penalty=0.6,
    )


_CAPTION = Recipe(
    model=TransformerConfig(5000, 128, 4, 384, 4, 3, dropout=0.25),
    settings=replace(
        _MODERN,
        batch_tokens=3072,
        learning_rate=0.006,
        warmup=100,
        weight_decay=0.1,
    ),
    epochs=70,
    splitting=0.05,
    two_way=0.6,
    length_penalty=1.6,
)

RECIPES = {
    "quick": Recipe(
        model=TransformerConfig(6000, 128, 4, 384, 3, 2, dropout=0.0),
        settings=replace(
            _MODERN,
            batch_tokens=2048,
            learning_rate=0.008,
            warmup=30,
            weight_decay=0.05,
            sampling=6,
        ),
        epochs=3.3,
        counted=True,
        length_penalty=1.4,
    ),
    "caption": _CAPTION,
    "best": Recipe(
        model=TransformerConfig(5000, 256, 8, 768, 4, 3, dropout=0.1),
        settings=replace(_CAPTION.settings, learning_rate=0.0002, warmup=50),
        epochs=1,
        splitting=0.05,
        members=_CAPTION,
        length_penalty=1.6,
    ),
    "everyday": Recipe(
        model=TransformerConfig(8000, 192, 4, 768, 4, 2, dropout=0.05),
        settings=replace(
            _MODERN,
            batch_tokens=4096,
            learning_rate=0.005,
            warmup=100,
            weight_decay=0.1,
        ),
        epochs=17,  # which a corpus of its size turns into about 7
        splitting=0.02,
        typed=True,
        length_penalty=1.0,
    ),
    # For a corpus of about a million pairs, such as the everyday model's.
    "general": Recipe(
        model=TransformerConfig(12_000, 256, 4, 1024, 6, 2, dropout=0.0),
        settings=replace(
            _MODERN,
            batch_tokens=2048,
            accumulate=3,
            learning_rate=0.004,
            warmup=100,
            weight_decay=0.1,
            sampling=6,
        ),
        epochs=18,  # which a corpus of that size turns into about 3
        splitting=0.005,
        counted=True,
        typed=True,
    ),
    # For going on from a trained model, whose shape replaces this one.
    "fine-tune": Recipe(
        model=TransformerConfig(4000),
        settings=replace(
            _MODERN, optimiser="adam", batch_tokens=2048, learning_rate=0.0002
        ),
        epochs=0.5,
    ),
    # The 2017 recipe, on a model of a size that suits a small corpus.
    "paper": Recipe(
        model=TransformerConfig(6000, 256, 4, 512, 4, 4, 0.3, pre_norm=False),
        settings=replace(
            _2017,
            batch_tokens=4096,
            warmup=2000,
            learning_rate=(256 * 2000) ** -0.5,
        ),
        epochs=80,
        length_penalty=0.6,
    ),
    "paper-base": _as_published(512, 8, 0.1, steps=100_000, average=5),
    "paper-big": _as_published(1024, 16, 0.3, steps=300_000, average=20),
    "bahdanau": Recipe(
        model=RecurrentConfig(4000, width=128, hidden=192, dropout=0.15),
        settings=replace(
            _MODERN,
            batch_tokens=2048,
            learning_rate=0.006,
            weight_decay=0.1,
            precision="float32",
        ),
        epochs=6,
        length_penalty=1.2,
    ),
}
