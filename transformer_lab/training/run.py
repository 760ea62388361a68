"""From a corpus of text to a model folder."""

import hashlib
import json
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from transformer_lab import model_folder
from transformer_lab.data.augmentation import Augmenter
from transformer_lab.data.batches import Example
from transformer_lab.data.corpora import Corpus
from transformer_lab.data.text import Pair, clean, counted
from transformer_lab.data.tokenizer import Tokenizer
from transformer_lab.data.typed import Conventions
from transformer_lab.devices import describe, memory_advice, pick_device
from transformer_lab.errors import CutShort, LabError
from transformer_lab.metrics import score
from transformer_lab.training import checkpoints, plans, processes, stages
from transformer_lab.training.counted_start import start_from_counts
from transformer_lab.training.epochs import VariedEpochs
from transformer_lab.training.out_folder import inspect_out, locked
from transformer_lab.training.processes import say
from transformer_lab.training.recipes import RECIPES, Recipe
from transformer_lab.translator import Translator

MAX_TRAINING_TOKENS = 255  # on either side of a pair
MAX_VALIDATION_PAIRS = 3000  # more would only slow the run


def train_translator(
    corpus: Corpus,
    out: str | Path,
    recipe: str | Recipe | None = None,
    *,
    steps: int | None = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    resume: bool = False,
    overwrite: bool = False,
    accumulate: int | None = None,
    start: Translator | None = None,
) -> Translator:
    """Learn a vocabulary, train, and save the model in the folder `out`.

    With `resume`, carry on from whatever the same call left there: nothing,
    a checkpoint or the finished model. With `start`, fine-tune a copy of that
    translator. The recipe is then "fine-tune" unless named, or else "quick".
    """
    recipe = recipe or ("fine-tune" if start else "quick")
    if recipe == "fine-tune" and not start:
        raise LabError("Name the model to fine-tune with --from.")
    if isinstance(recipe, str) and recipe not in RECIPES:
        names = ", ".join(RECIPES)
        raise LabError(f"There is no recipe {recipe!r}. Choose from {names}.")
    for name, number in (("steps", steps), ("accumulate", accumulate)):
        if number is not None and number < 1:
            raise LabError(f"{name} must be at least 1, not {number}.")
    if not 0 <= seed < 2**63:
        raise LabError(f"The seed must be from 0 to 2**63 - 1, not {seed}.")
    folder = Path(out).expanduser()
    request = {
        "data": _fingerprint(corpus),
        "recipe": recipe if isinstance(recipe, str) else asdict(recipe),
        "steps": steps,
        "seed": seed,
        "accumulate": accumulate,
        "from": start and _name(start),
    }
    with processes.joined(pick_device(device)) as place, locked(folder):
        request["processes"] = processes.world()
        found = inspect_out(folder, request, resume, overwrite)
        if found == "finished":
            say(f"{folder} already holds this run, finished.")
            return Translator.load(folder, place)
        chosen = RECIPES[recipe] if isinstance(recipe, str) else recipe
        if start:  # there is nothing to join
            chosen = chosen.members or chosen
        saved = found if isinstance(found, dict) else None
        with memory_advice(plans.parts_of_a_step(chosen, request)):
            return _run(corpus, folder, chosen, request, saved, start, place)


def _run(
    corpus: Corpus,
    folder: Path,
    recipe: Recipe,
    request: dict[str, Any],
    saved: dict[str, Any] | None,
    start: Translator | None,
    device: torch.device,
) -> Translator:
    pairs = [(clean(source), clean(target)) for source, target in corpus.train]
    # A resumed run keeps its own plan, even if the recipe has since changed.
    plan = saved["plan"] if saved else plans.text_plan(recipe, pairs, start)
    augment = None
    if typed := plan.get("typed"):
        conventions = Conventions(**typed)
        if plan["augmented"]:
            augment = Augmenter(pairs, conventions)
        pairs = [(conventions.tidy(s), t) for s, t in pairs]
    if saved:
        tokenizer = Tokenizer(saved["tokenizer"].numpy().tobytes())
    elif start:
        tokenizer = start.tokenizer
    else:
        shown = augment(0) if augment else pairs
        sentences = [side for pair in shown for side in pair]
        size = recipe.model.vocabulary
        tokenizer = Tokenizer.train(sentences, size, split_digits=bool(typed))
    _, examples = _encode(pairs, tokenizer, "training")
    if not examples:
        raise LabError("No pair is short enough: give one sentence a line.")
    held_out = corpus.validation[:MAX_VALIDATION_PAIRS]
    held_out, validation = _encode(held_out, tokenizer, "validation")

    if not saved:
        plan |= plans.training_plan(recipe, request, examples, start)
    for stage in stages.of(plan):
        stage["model"]["vocabulary"] = len(tokenizer)

    def begin(model: model_folder.Model) -> None:
        if start:
            model.load_state_dict(start.model.state_dict())
        elif (recipe.members or recipe).counted:
            start_from_counts(model, examples)

    def epochs(stage: dict[str, Any], number: int) -> list[list[Example]]:
        size, seed = (stage["settings"][k] for k in ("batch_tokens", "seed"))
        shown = examples
        if augment:
            fresh = augment(hash((seed, number)))
            _, shown = _encode(fresh, tokenizer, "augmented")
        variation = stage["variation"]
        return VariedEpochs(shown, halves, size, seed, **variation)(number)

    halves = tokenizer.halves()
    pieces = torch.frombuffer(
        bytearray(tokenizer.serialised), dtype=torch.uint8
    )
    header = {"request": request, "plan": plan, "tokenizer": pieces}
    path = folder / checkpoints.NAME
    try:
        model, history = stages.train_all(
            header, path, saved, begin, epochs, validation, device
        )
    except KeyboardInterrupt:
        say(f"Stopped, and saved {path}. Go on with --resume.")
        raise

    about = {
        "length_penalty": plan["length_penalty"],
        "length_ratio": plan.get("length_ratio", plans.length_ratio(examples)),
        "typed": typed,
        "request": request,
        "settings": plan["settings"],
        "hardware": describe(device),
        "history": asdict(history),
    }
    translator = Translator(model, tokenizer, about)
    if processes.rank() == 0:
        model_folder.save(folder, model, tokenizer, about)
        path.unlink(missing_ok=True)
        say(f"Saved the model in {folder}.")
        if held_out:
            say(f"On {len(held_out):,} validation pairs, greedy:")
            say(_scores(translator, held_out))
            if start:
                say(f"Before fine-tuning:\n{_scores(start, held_out)}")
    return translator


def _scores(translator: Translator, pairs: list[Pair]) -> str:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CutShort)
        found = translator.translate([s for s, _ in pairs], beam=1)
    lines = [str(score(found, [target for _, target in pairs]))]
    if cut := sum(warning.category is CutShort for warning in caught):
        lines.append(f"{counted(cut, 'translation')} hit the length limit.")
    return "\n".join(lines)


def _name(translator: Translator) -> str:
    """Something by which a resumed run knows the model that it began from."""
    table = translator.model.embedding.weight.detach().cpu().numpy()
    return f"model {hashlib.sha256(table.tobytes()).hexdigest()[:12]}"


def _encode(
    pairs: list[Pair], tokenizer: Tokenizer, use: str
) -> tuple[list[Pair], list[Example]]:
    """The pairs that are short enough, as text and as ids."""
    kept, examples = [], []
    shared = list(range(len(tokenizer)))  # one object for each id, not use
    for pair in pairs:
        source, target = (
            [shared[token] for token in tokenizer.encode(clean(side))]
            for side in pair
        )
        if max(len(source), len(target)) <= MAX_TRAINING_TOKENS:
            kept.append(pair)
            examples.append((source, target))
    if dropped := len(pairs) - len(kept):
        say(
            f"Dropped {dropped:,} of {len(pairs):,} {use} pairs for having "
            f"more than {MAX_TRAINING_TOKENS} tokens on a side."
        )
    return kept, examples


def _fingerprint(corpus: Corpus) -> str:
    digest = hashlib.sha256()
    for pair in (*corpus.train, None, *corpus.validation):
        digest.update(json.dumps(pair).encode())
    return digest.hexdigest()
