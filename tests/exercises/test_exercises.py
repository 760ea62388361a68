"""What must hold of every exercise. For one chapter: pytest -k ch06."""

import ast
import random
import re
from collections import Counter
from importlib import import_module

import pytest

from tools import freeze, mutants
from transformer_lab.checking import catalogue, check, find
from transformer_lab.checking.sources import bound_names

COMMON_MISTAKES = """
    heads-scrambled wrong-scale future-leak padding-attended mask-inverted
    position-exponent mask-does-nothing softmax-axis target-shift
    layernorm-variance cross-attention-wiring softmax-before-loss pad-in-loss
    batch-time-swapped residual-misplaced beam-bookkeeping query-rows-masked
    not-bahdanau shared-by-accident dropout-at-inference cache-offset
    log-of-zero
""".split()
WITH_PRIMER = [catalogue.PRIMER, *catalogue.chapters()]
MODULES = {
    f"ch{chapter}": f"transformer_lab.exercises.ch{chapter}"
    for chapter in WITH_PRIMER
} | {
    f"ch{chapter}-graded": f"chapters.ch{chapter}.problems"
    for chapter in catalogue.chapters()
}


def collect():
    for label, module in MODULES.items():
        try:
            for exercise in import_module(module).EXERCISES:
                yield f"{label}-{exercise.name}", exercise
        except Exception:
            continue  # test_module_loads reports it, for that chapter alone


ALL = list(collect())
every_exercise = pytest.mark.parametrize(
    ("label", "exercise"), ALL, ids=[label for label, _ in ALL]
)


def execute(source, name):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace[name]


@pytest.mark.parametrize("label", MODULES)
def test_module_loads(label):
    needed = 1 if label.endswith("graded") else 3
    assert len(import_module(MODULES[label]).EXERCISES) >= needed


@every_exercise
def test_printed_solution_passes(label, exercise):
    answer = execute(exercise.solution_source, exercise.solution.__name__)
    report = check(exercise.name, answer)
    assert report.passed, report.message
    assert "convention" not in report.message
    for node in ast.parse(exercise.solution_source).body:
        assert not any(name.startswith("my_") for name in bound_names(node))


@every_exercise
def test_printed_stub_does_not_pass(label, exercise):
    source = find(exercise.name).stub_source
    report = check(exercise.name, execute(source, f"my_{exercise.name}"))
    assert not report.passed
    assert report.message.startswith(
        "Not attempted" if "NotImplementedError" in source else "Not yet"
    ), report.message


@every_exercise
def test_each_mistake_is_named_as_itself(label, exercise):
    assert exercise.mistakes, "Give at least one known mistake."
    for mistake in exercise.mistakes:
        assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", mistake.name)
        report = check(exercise.name, mistake.answer)
        assert not report.passed, f"No case exposes {mistake.name}."
        assert report.mistake == mistake.name, report.message
        assert mistake.message in report.message, (
            f"No case tells the variants of {mistake.name} apart."
        )
    for convention in exercise.conventions:
        report = check(exercise.name, convention.answer)
        assert report.passed and convention.message in report.message


@every_exercise
def test_mistakes_are_not_accidents(label, exercise):
    # A wrong answer with a typing error would be "named" by its NameError.
    for mistake in exercise.key.mistakes:
        for outcome in mistake.outcomes:
            text = outcome.failure.text if outcome.failure else ""
            assert "NameError" not in text, (mistake.name, text)
            assert "positional argument" not in text, (mistake.name, text)


@every_exercise
def test_second_answer_passes(label, exercise):
    chapter = label.partition("-")[0]
    if label.startswith(f"{chapter}-graded-"):
        module, name = f"chapters.{chapter}.problems", "second_"
    else:
        module, name = f"chapters.{chapter}.answers", "my_"
    answer = getattr(import_module(module), name + exercise.name)
    assert answer is not exercise.solution
    report = check(exercise.name, answer)
    assert report.passed, report.message


@every_exercise
def test_name_is_unique(label, exercise):
    assert Counter(each.name for _, each in ALL)[exercise.name] == 1


@pytest.mark.parametrize(
    "chapter", catalogue.chapters(), ids=lambda chapter: f"ch{chapter}"
)
def test_frozen_problems_are_up_to_date(chapter):
    problems = import_module(f"chapters.ch{chapter}.problems").EXERCISES
    assert freeze.is_current(chapter), f"Run: python -m tools.freeze {chapter}"
    for problem in problems:
        assert not problem.solution.__module__.startswith("transformer_lab")


@pytest.mark.parametrize(
    "chapter", WITH_PRIMER, ids=lambda chapter: f"ch{chapter}"
)
def test_a_sample_of_mutants_is_refused(chapter):
    everyone, harmless = (
        list(mutants.mutants(chapter)),
        mutants.harmless(chapter),
    )
    assert harmless <= {mutant.label for mutant in everyone}
    for mutant in random.Random(0).sample(everyone, 12):
        passed = mutant.verdict() == "passed"
        assert passed == (mutant.label in harmless), mutant.label


def test_the_common_mistakes_are_all_named():
    named = {each.name for _, exercise in ALL for each in exercise.mistakes}
    assert len(COMMON_MISTAKES) == 22
    assert not set(COMMON_MISTAKES) - named
