"""The generated training pairs, and the variables in programs' messages."""

import re
from random import Random

import pytest

from experiments.weights import spelling
from experiments.weights.debian import with_placeholders
from experiments.weights.drills import FRAMES, drills, filled


@pytest.mark.parametrize(
    ("number", "english", "german"),
    [
        (0, "zero", "null"),
        (1, "one", "eins"),
        (17, "seventeen", "siebzehn"),
        (21, "twenty-one", "einundzwanzig"),
        (36, "thirty-six", "sechsunddreißig"),
        (67, "sixty-seven", "siebenundsechzig"),
        (101, "one hundred and one", "einhunderteins"),
        (1200, "one thousand two hundred", "eintausendzweihundert"),
        (41_005, "forty-one thousand and five", "einundvierzigtausendfünf"),
        (10**6, "one million", "eine Million"),
        (3 * 10**9, "three billion", "drei Milliarden"),
    ],
)
def test_numbers_are_spelled(number, english, german):
    assert spelling.in_english(number, british=True) == english
    assert spelling.in_german(number) == german


@pytest.mark.parametrize(
    ("number", "english", "german"),
    [
        (1, "first", "erste"),
        (7, "seventh", "siebte"),
        (8, "eighth", "achte"),
        (12, "twelfth", "zwölfte"),
        (20, "twentieth", "zwanzigste"),
        (43, "forty-third", "dreiundvierzigste"),
    ],
)
def test_ordinals_are_spelled(number, english, german):
    assert spelling.english_ordinal(number) == english
    assert spelling.german_ordinal(number) + "e" == german


@pytest.mark.parametrize("kind", FRAMES)
def test_every_frame_keeps_its_digits_and_placeholders(kind):
    rng = Random(0)
    for frame in FRAMES[kind] * 5:
        pair = filled(frame, rng)
        english, german = (re.findall(r"-?\d+|[①-④]", side) for side in pair)
        assert sorted(english) == sorted(german), pair
        assert not re.search(r"[{}|=]|  ", "".join(pair)), pair


def test_a_seed_gives_the_same_distinct_drills():
    assert drills(200) == drills(200) != drills(200, seed=1)
    assert len(set(drills(200))) == 200


def test_variables_are_numbered_in_the_english_order():
    assert with_placeholders("%s has %d", "%2$d hat %1$s") == (
        "① has ②",
        "② hat ①",
    )
    assert with_placeholders("Open {name}", "{file} öffnen") is None
