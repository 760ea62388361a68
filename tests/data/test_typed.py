"""Text as people type it: the rules around the model, and its training."""

import random
import re

import pytest

from transformer_lab.data.augmentation import Augmenter, find_names, word_pairs
from transformer_lab.data.typed import NUMBER, PLACEHOLDERS, Conventions

GERMAN = Conventions("éö", decimal_comma=True)


def seen(line):
    return [sentence.text for sentence in GERMAN.sentences(line)]


def echoed(line):
    """What comes out of a model that copies its input."""
    parts = (each.restore(each.text) for each in GERMAN.sentences(line))
    return " ".join(parts)


@pytest.mark.parametrize(
    "sentences",
    [
        ["A dog runs.", "A cat sleeps!", "Why?"],
        ["Mr. Li met Dr. J. Smith at 5 p.m. today."],
        ["Come at 5 p.m.", "We wait."],
        ["So am I.", "It is on TV.", "It is a spy.", "Go."],
        ['"Why?" he asked.', 'She said, "Go. Now."', "He went."],
        ["Well... no.", "See No. 5."],
    ],
)
def test_a_line_is_cut_where_its_sentences_end(sentences):
    assert seen(" ".join(sentences)) == sentences


@pytest.mark.parametrize(
    "typed, tidy",
    [
        ("A DOG RUNS. IT IS FAST.", ["A dog runs.", "It is fast."]),
        ("hi. it’s “me”", ["Hi.", 'It\'s "me"']),
        ("Pay 1,250.50 or 19.50.", ["Pay 1.250,50 or 19,50."]),
        ("Use Python 3.11 on 10.0.0.1.", ["Use Python 3.11 on 10.0.0.1."]),
        ("Mail a@example.org $5 (or €6).", ["Mail ① ② (or ③)."]),
        ("• A dog 🐶 runs. 🙂", ["A dog ① runs.", ""]),
        ("Łukasz's café", ["①'s café"]),
        ("1. Buy milk", ["", "Buy milk"]),
    ],
)
def test_what_the_model_reads(typed, tidy):
    assert seen(typed) == tidy


@pytest.mark.parametrize(
    "line", ["🙂", ".", "...", "3.14", "www.example.org", "Привет мир", "①"]
)
def test_a_line_with_nothing_to_translate_is_unchanged(line):
    assert seen(line) == [""] and echoed(line) == line


def test_nothing_typed_is_lost_around_the_model():
    words = (
        'Dog Ran. Why? "Hi Go." 🐶 👩\u200d🔬 :) a@example.org ($5), Ёж 12 ① '
        "- Mr. www.example.org/a?b=1. … ' 1️⃣ X😢 Tom's !"
    ).split()
    for seed in range(1000):
        rng = random.Random(seed)
        line = " ".join(rng.choices(words, k=rng.randint(1, 12)))
        found = echoed(line).lower().replace(" ", "")
        assert found == line.lower().replace(" ", ""), seed


@pytest.mark.parametrize(
    "said, expected",
    [
        ("Schick ② an ①.", "Schick b.example.org an a@example.org."),
        ("Schick ① ① ③!", "Schick a@example.org b.example.org!"),
        ("Schick die die die ① ②", "Schick die a@example.org b.example.org"),
        ("", "Send a@example.org b.example.org."),
    ],
)
def test_a_faulty_translation_is_mended(said, expected):
    [sentence] = GERMAN.sentences("Send a@example.org b.example.org.")
    assert " ".join(sentence.restore(said).split()) == expected


@pytest.mark.parametrize(
    "said", ["Die Schifffahrt.", "Die, die die Uhr sehen.", "Nur 1000000."]
)
def test_good_german_is_no_loop(said):
    assert GERMAN.sentences("Yes.")[0].restore(said) == said


def test_a_miscopied_number_is_noticed_and_hidden():
    [sentence] = GERMAN.sentences("Take 37 at 14:35.")
    assert not sentence.lost_number("Um 14.35 Uhr nimm 37.")
    assert sentence.lost_number("Nimm 377 um 14:35.")
    retry = sentence.hiding_numbers()
    assert retry.restore("Um ② nimm ①.") == "Um 14:35 nimm 37."


NOUNS = {"house": "Haus", "table": "Tisch", "river": "Fluss", "tree": "Baum"}
PAIRS = [
    pair
    for english, german in NOUNS.items()
    for n in range(2, 40)
    for pair in [
        (f"Tom sees the {english}.", f"Tom sieht den {german}."),
        (
            f"Mary has a {english}.",
            f"Mar{'y' if n % 3 else 'ia'} hat {german}.",
        ),
        (f"One {english} costs {n}.50.", f"Ein {german} kostet {n},50."),
        ("We love Italy.", "Wir lieben Italien."),
    ]
] + [("Come at 2:30.", "Komm um halb drei.")]


def test_names_words_and_number_format_are_found_in_the_pairs():
    assert find_names(PAIRS) == {"Tom": "Tom", "Mary": "Maria"}
    assert NOUNS.items() <= word_pairs(PAIRS).items()
    assert Conventions.learn(PAIRS).decimal_comma
    assert not Conventions.learn([(s, s) for s, _ in PAIRS]).decimal_comma


def test_augmentation_changes_both_sides_alike():
    augment = Augmenter(PAIRS, GERMAN)
    epoch = augment(1)
    assert epoch != augment(2) and epoch == augment(1)
    names = set()
    for source, target in epoch:
        for pattern in (NUMBER, f"[{PLACEHOLDERS}]"):
            found = [sorted(re.findall(pattern, x)) for x in (source, target)]
            assert found[0] == found[1]
        if name := re.match(r"(\w+) (sees|has) ", source):
            assert target.lower().startswith(name[1].lower() + " ")
            names.add(name[1])
    assert len(names) > 50
    assert any(s.endswith("italy") for s, _ in epoch)
    assert ("House", "Haus") in epoch
