"""The phrasebook against German written out here, apart from its tables."""

import re
from collections import Counter

import pytest

from transformer_lab.data import phrasebook
from transformer_lab.data.corpora import load_corpus
from transformer_lab.errors import LabError
from transformer_lab.tokens import BOS, EOS, PAD, UNK


@pytest.fixture(scope="module")
def sentences():
    return phrasebook.generate(12_000, seed=3, max_length=24)


@pytest.fixture(scope="module")
def short():
    drawn = phrasebook.generate(25_000, seed=4, max_length=6)
    return [sentence.pair for sentence in drawn]


WHOLE = {
    "The dog sleeps.": "Der Hund schläft.",
    "My sister laughs.": "Meine Schwester lacht.",
    "A sheep waits.": "Ein Schaf wartet.",
    "An old man sings.": "Ein alter Mann singt.",
    "The tired girl works.": "Das müde Mädchen arbeitet.",
    "A tired child sings.": "Ein müdes Kind singt.",
    "The cat never plays.": "Die Katze spielt nie.",
    "The lamp is red.": "Die Lampe ist rot.",
    "The woman robs the bank.": "Die Frau überfällt die Bank.",
    "The child helps the woman.": "Das Kind hilft der Frau.",
    "The man feeds the bird.": "Der Mann füttert den Vogel.",
}


def test_whole_sentences(short):
    german = dict(short)
    assert {english: german.get(english) for english in WHOLE} == WHOLE


def test_the_english_settles_the_german(short):
    assert len(set(short)) == len(dict(short)) < len(short) / 2


# Wherever the English matches, the German must.
AS = "(?:because|when|while|although)"
CLAUSE = rf"(?:(?!{AS})[^,])*"
PATTERNS = [
    ("buys the old table", "den alten Tisch"),
    ("(buys|sells|needs) a red hat", "einen roten Hut"),
    ("(buys|sells|needs) a new book", "ein neues Buch"),
    ("(buys|sells|needs) my big bag", "meine große Tasche"),
    ("helps a young woman", "einer jungen Frau"),
    ("helps my tired father", "meinem müden Vater"),
    ("follows the horse", "dem Pferd"),
    ("gives the child", "dem Kind"),
    (r"shows the mother the \w+", r"der Mutter (den|die|das) \w+"),
    ("with my sister", "mit meiner Schwester"),
    ("in the small garden", "im kleinen Garten"),
    ("in the kitchen", "in der Küche"),
    ("in an old house", "in einem alten Haus"),
    ("to the station", "zum Bahnhof"),
    ("to the new school", "zur neuen Schule"),
    ("to a hotel", "zu einem Hotel"),
    (
        "because the man (buys|sells)",
        r"weil der Mann [^,]+ (ver)?kauft [,.]",
    ),
    ("because the man often", r"weil der Mann oft [^,]*\w+t [,.]"),
    (r"^when [^,]+, the woman sees", r"^wenn [^,]+t , sieht die Frau "),
    (r"^although [^,]+, he helps", r"^obwohl [^,]+t , hilft er "),
    (", but the man helps", ", aber der Mann hilft"),
    (", and the (cat|duck) (sleeps|waits)", r", und die \w+ (schläft|wartet)"),
    (rf"(key|table|hat) {AS} it is", r" er (sehr )?\w+ ist"),
    (rf"(lamp|bag|clock) {AS} it is", r" sie (sehr )?\w+ ist"),
    (rf"(book|picture|knife) {AS} it is", r" es (sehr )?\w+ ist"),
    (
        rf"(key|table|hat|dog) {AS} {CLAUSE} (buys|sells|needs) it",
        r" ihn \w+t [,.]",
    ),
    (
        rf"(lamp|bag|clock|cat) {AS} {CLAUSE} (buys|sells|needs) it",
        r" sie \w+t [,.]",
    ),
    (rf"^the (\w+ )?girl {CLAUSE} because she", "weil es"),
    (rf"^the (\w+ )?woman {CLAUSE} because she", "weil sie"),
    (rf"^the (\w+ )?man {CLAUSE} {AS} {CLAUSE} helps him", "ihm hilft"),
    (rf"(woman|mother) \w+s because {CLAUSE} (helps|follows) her", " ihr "),
    ("(swims|rows|boat|canoe) to the bank", "zum Ufer"),
    ("(money|coin) to the bank", "zur Bank"),
]


@pytest.mark.parametrize(("english", "german"), PATTERNS)
def test_phrases(sentences, english, german):
    found = [s for s in sentences if re.search(english, " ".join(s.english))]
    assert found
    for sentence in found:
        assert re.search(german, " ".join(sentence.german)), sentence.pair


def test_a_pronoun_can_mean_only_one_noun(sentences):
    meanings = {
        "he": "man father son",
        "she": "woman girl mother sister",
        "it": "child dog bird cat duck horse sheep key table hat lamp bag "
        "clock book picture knife boat canoe money coin bank garden park "
        "kitchen house station school church hotel",
    }
    meanings |= {"him": meanings["he"], "her": meanings["she"]}
    checked = 0
    for sentence in sentences:
        pieces = re.split(
            r",|\b(?:and|but|because|when|while|although)\b",
            " ".join(sentence.english),
        )
        clauses = [[]] + [piece.split() for piece in pieces if piece.strip()]
        for before, clause in zip(clauses, clauses[1:], strict=False):
            for pronoun in meanings.keys() & set(clause):
                nouns = meanings[pronoun].split()
                assert sum(word in nouns for word in before) == 1
                checked += 1
    assert checked > 1000


def test_alignments_link_every_word_to_its_meaning(sentences):
    for sentence in sentences[:2000]:
        sources, targets = zip(*sentence.alignment, strict=True)
        assert set(sources) == set(range(len(sentence.english)))
        assert set(targets) == set(range(len(sentence.german)))
        glosses = phrasebook.gloss(sentence.german)
        for source, target in sentence.alignment:
            english = sentence.english[source]
            if glosses[target] == "," != english:
                assert glosses[target + 1] == english
            else:
                meanings = re.split("[ /]", glosses[target])
                assert {"an": "a"}.get(english, english) in meanings


@pytest.mark.parametrize("length", [*range(4, 16), 60, 1000])
def test_any_length_on_demand(length):
    drawn = phrasebook.generate(20, 1, length, length)
    assert [len(sentence.english) for sentence in drawn] == [length] * 20


def test_lengths_are_even_and_seeds_repeat(sentences):
    lengths = Counter(len(sentence.english) for sentence in sentences)
    assert sorted(lengths) == list(range(4, 25))
    assert max(lengths.values()) < 1.4 * min(lengths.values())
    assert phrasebook.generate(9, 3, max_length=24) == sentences[:9]
    assert phrasebook.generate(9, 4, max_length=24) != sentences[:9]


def test_impossible_requests_are_refused():
    with pytest.raises(LabError, match="from 4 words"):
        phrasebook.generate(1, min_length=3)
    with pytest.raises(LabError, match="from 30 to 20"):
        phrasebook.generate(1, min_length=30)
    everything = phrasebook.generate(8000, max_length=4)
    with pytest.raises(LabError, match="excluded"):
        phrasebook.generate(1, max_length=4, exclude=everything)


def test_the_vocabulary_is_exactly_the_words_in_use(sentences):
    used = {word for s in sentences for word in s.english + s.german}
    assert sorted(used) == list(phrasebook.WORDS[4:])
    assert len(phrasebook.WORDS) <= 250


def test_ids_round_trip(sentences):
    [(source, target)] = phrasebook.examples(sentences[:1])
    assert min(source + target) > EOS
    assert tuple(phrasebook.decode(source)) == sentences[0].english
    padded = [BOS, *target, EOS, 17, PAD]
    assert tuple(phrasebook.decode(padded)) == sentences[0].german
    assert phrasebook.encode("the zebra") == [
        phrasebook.WORDS.index("the"),
        UNK,
    ]


def test_the_corpus_does_not_leak():
    corpus = load_corpus("phrasebook")
    assert len(corpus.validation) == 500
    assert not dict(corpus.train).keys() & dict(corpus.validation).keys()
