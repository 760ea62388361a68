"""Text as people type it: the rules around the model, and its training."""

import random
import re
from dataclasses import replace
from decimal import Decimal

import pytest
from sacremoses.corpus import NonbreakingPrefixes

from tests.data import typed_cases as cases
from transformer_lab.data.augmentation import Augmenter, find_names, word_pairs
from transformer_lab.data.typed import NUMBER, PLACEHOLDERS, Conventions

GERMAN = Conventions("éö", decimal_comma=True)


def seen(line):
    return [each.text for each in GERMAN.sentences(line) if each.text]


def pieces(text):
    return re.findall(r" ?(?:[-\w%']+|\S)", " " + text)


def restored(sentence, said, attends=lambda row, key: row == key):
    """The result, if a model says this and attends like that."""
    target, source = pieces(said), pieces(sentence.text)
    attention = [
        [float(attends(row, key)) for key in range(len(source))]
        for row in range(len(target))
    ]
    words = sentence.restore(target, source, attention)
    return "".join(word.span([]).text for word in words)


def echoed(line):
    """What comes out of a model that copies its input."""
    return "".join(restored(s, s.text) for s in GERMAN.sentences(line))


@pytest.mark.parametrize("sentences", cases.SENTENCES)
def test_a_line_is_cut_where_its_sentences_end(sentences):
    line = " ".join(sentences)
    assert seen(line) == sentences and echoed(line) == line


def test_no_short_form_that_moses_knows_is_cut_from_what_follows():
    listed = list(NonbreakingPrefixes().words("en"))
    assert len(listed) > 90
    for entry in listed:
        short, *numeric = entry.split()
        if short != "I":  # "So am I. Lang is not."
            line = f"Ask {short}. {'5' if numeric else 'Lang'} now."
            assert seen(line) == [line]


@pytest.mark.parametrize("typed, read", cases.READ)
def test_what_the_model_reads(typed, read):
    assert seen(typed) == read


@pytest.mark.parametrize("typed", [typed for typed, _ in cases.READ[3:]])
def test_structure_comes_back_as_it_was_typed(typed):
    assert echoed(typed) == typed.replace("[door", "[Door")


@pytest.mark.parametrize("line", cases.UNCHANGED)
def test_a_line_with_nothing_to_translate_is_unchanged(line):
    assert seen(line) == [] and echoed(line) == line


def test_nothing_typed_is_lost_around_the_model():
    words = (
        'Dog Ran. Why? "Hi Go." 🐶 👩\u200d🔬 :) a@example.org ($5), Ёж 12 ① '
        "- Mr. www.example.org/a?b=1. … ' 1️⃣ X😢 Tom's ! ¶ † ☺ ② ** <b> </i> "
        "[ ] ( ) { } < > _a_ %s | \\"
    ).split()
    for seed in range(1000):
        rng = random.Random(seed)
        line = " ".join(rng.choices(words, k=rng.randint(1, 12)))
        found = echoed(line).lower().replace(" ", "")
        assert sorted(found) == sorted(line.lower().replace(" ", "")), line


@pytest.mark.parametrize("typed, said, links, expected", cases.WRAPPED)
def test_marks_wrap_the_words_that_they_wrapped(typed, said, links, expected):
    sentence = replace(GERMAN, quotes="„“").sentences(typed)[0]
    rows, keys = (
        [
            at
            for at, piece in enumerate(pieces(text))
            if re.search(r"\w", piece)
        ]
        for text in (said, sentence.text)
    )
    pairs = {(r, keys[int(k)]) for r, k in zip(rows, links, strict=True)}
    found = restored(sentence, said, lambda *pair: pair in pairs)
    assert found.strip() == expected


def balanced(text):
    """Take out innermost pairs until none is left."""
    marks = "".join(re.findall(r"\*\*|</?b>|\]\(u\)|[][()“”]", text))
    pairs = "|".join(re.escape(a + b) for a, b in cases.MARKS)
    while (fewer := re.sub(pairs, "", marks)) != marks:
        marks = fewer
    return not marks


def test_a_quotation_mark_opens_or_closes_as_it_was_typed():
    rng, rules = random.Random(0), replace(GERMAN, quotes="„‟")
    lines = [cases.marked_line(rng) for _ in range(500)]
    for line in ["**{a} “{b}”**", "“**Go** <b>on</b>”", *lines]:
        marks = "".join(rules._mask(line)[1])
        expected = re.findall("[“”]", line)
        found = re.findall("[„‟]", marks)
        assert [m == "„" for m in found] == [m == "“" for m in expected], line


def test_a_model_that_drops_repeats_and_shuffles_loses_no_structure():
    assert balanced("**(a)** <b>b</b>") and not balanced("(<b>a)</b>")
    structure = r"\{x\d+\}|\*\*|</?b>|\]\(u\)|[][()“”]"
    rng = random.Random(0)
    for _ in range(500):
        line, found = cases.marked_line(rng), ""
        for sentence in GERMAN.sentences(line):
            stock = pieces(sentence.text) + [" ④", ' "', " (", " Ja"]
            said = "".join(rng.choices(stock, k=rng.randrange(len(stock))))
            said *= bool(sentence.text)
            found += restored(sentence, said.strip(), lambda *_: rng.random())
        assert balanced(found), (line, found)
        typed, back = (sorted(re.findall(structure, x)) for x in (line, found))
        assert back == typed, (line, found)


@pytest.mark.parametrize("typed, german", cases.NUMBERS)
def test_an_amount_takes_the_targets_format_and_a_label_stays(typed, german):
    assert echoed(typed) == german
    plain = replace(GERMAN, decimal_comma=False).sentences(typed)
    assert "".join(restored(s, s.text) for s in plain) == typed


def numbered_line(rng):
    """A sentence, and a test of whether a German text has its number."""

    def amount():
        value = Decimal(rng.randrange(10 ** rng.randint(1, 8)))
        return value.scaleb(-rng.choice([0, 1, 2, 3])) * rng.choice([1, -1])

    first, second = amount(), abs(amount())
    label = f"{rng.randint(1, 23)}{rng.choice('.:')}{rng.randint(10, 59)}"
    line, expected = rng.choice(
        [
            (f"It was {first:,} last night.", [first]),
            (f"Give Tom {first} kg of flour.", [first]),
            (f"{first:,} is the answer.", [first]),
            (f"Prices changed by {first}% today.", [first]),
            (f"We need {abs(first)}–{second:,} litres.", [abs(first), second]),
            (f"Python {label} is fast.", label),
            (f"I have version {label}.", label),
            (f"The train leaves at {label}.", label),
        ]
    )

    def kept(german):
        found = re.findall(r"-?[0-9]+(?:[.,:][0-9]+)*", german)
        if isinstance(expected, str):
            return expected in found
        values = [n.replace(".", "").replace(",", ".") for n in found]
        return all(str(value) in values for value in expected)

    return line, kept


def test_no_number_changes_its_value_whatever_the_model_writes():
    rng = random.Random(0)
    faults = [("-", ""), (",", "."), ("1", "7"), ("0", "00"), (" 2", " -2")]
    faults += [("①", ""), ("①", "5①"), ("①", "-①"), ("①", "①,0"), ("–", "")]
    retries = 0
    for _ in range(1000):
        line, kept = numbered_line(rng)
        [sentence] = GERMAN.sentences(line)
        said = sentence.text.replace(*rng.choice(faults))
        if sentence.lost_number(said):
            sentence, retries = sentence.hiding_numbers(), retries + 1
            said = sentence.text.replace(*rng.choice(faults))
        assert kept(restored(sentence, said)), (line, said)
    assert 100 < retries < 900


@pytest.mark.parametrize(
    "scrap",
    [
        *"a1.*_`<[({\"'$%-\\🙂é",
        "1.",
        "1,",
        "a.",
        "a-",
        "a_",
        "<a ",
        "](",
        "A. ",
    ]
    + [
        "1.1 ",
        "<!--",
        "<code>",
        "a@",
        "' a",
        "- ",
        "(a",
        "a:",
        "1 ",
        "a(",
        "Ж",
    ],
)
def test_a_long_repetitive_line_is_read(scrap):
    line = ("Go " + scrap * 10_000)[:10_000]
    found = GERMAN.sentences(line)
    assert found[0].text.startswith("Go")


@pytest.mark.parametrize(
    "said, expected",
    [
        ("Schick ② an ①.", "Schick b.example.org an a@example.org."),
        ("Schick ① ① ③!", "Schick a@example.org b.example.org!"),
        ("Schick die die die ① ②", "Schick die a@example.org b.example.org"),
        ("", "Send a@example.org b.example.org."),
    ],
)
def test_a_faulty_translation_is_fixed(said, expected):
    [sentence] = GERMAN.sentences("Send a@example.org b.example.org.")
    assert restored(sentence, said) == expected


@pytest.mark.parametrize(
    "said", ["Die Schifffahrt.", "Die, die die Uhr sehen.", "Nur 1000000."]
)
def test_good_german_is_no_loop(said):
    assert restored(GERMAN.sentences("Yes.")[0], said) == said


def test_a_miscopied_number_is_noticed_and_hidden():
    [sentence] = GERMAN.sentences("Take 37 at 14:35.")
    assert not sentence.lost_number("Um 14:35 Uhr nimm 37.")
    assert sentence.lost_number("Um 14,35 Uhr nimm 37.")
    assert sentence.lost_number("Um 14:35 Uhr nimm -37.")
    assert sentence.lost_number("Nimm 377 um 14:35.")
    retry = sentence.hiding_numbers()
    assert restored(retry, "Um ② nimm ①.") == "Um 14:35 nimm 37."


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


@pytest.mark.parametrize(
    "target, quotes", [("„Geh.“", "„“"), ("« Va. »", "«»"), ('"Geh."', "")]
)
def test_the_targets_quotation_marks_are_found_in_the_pairs(target, quotes):
    pairs = [('"Go."', target)] * 3 + [('"Go."', '"Geh."')] * 20
    assert Conventions.learn(pairs).quotes == quotes
    assert Conventions.learn(PAIRS).quotes == ""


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
