"""The phrasebook's words, their German forms, and what goes with what."""

from typing import NamedTuple

MASCULINE, FEMININE, NEUTER = range(3)
NOMINATIVE, ACCUSATIVE, DATIVE = range(3)

# Tables of German forms: a row for each case, a column for each gender.
Table = list[list[str]]


def _table(rows: str, stem: str = "") -> Table:
    return [
        [stem + form.strip("-") for form in row.split()]
        for row in rows.split("/")
    ]


DETERMINERS = {
    "the": _table("der die das / den die das / dem der dem"),
    "a": _table("- -e - / -en -e - / -em -er -em", "ein"),
    "my": _table("- -e - / -en -e - / -em -er -em", "mein"),
}
# An adjective shows the gender itself wherever the determiner does not.
ENDINGS_AFTER_THE = _table("-e -e -e / -en -e -e / -en -en -en")
ENDINGS_AFTER_A = _table("-er -e -es / -en -e -es / -en -en -en")
PRONOUNS = _table("er sie es / ihn sie es / ihm ihr ihm")
OBJECT_PRONOUNS = {"he": "him", "she": "her", "it": "it"}

ADJECTIVES = {
    "small": "klein",
    "big": "groß",
    "old": "alt",
    "young": "jung",
    "new": "neu",
    "tired": "müde",
    "red": "rot",
    "heavy": "schwer",
}
# Nothing is given two adjectives from one of these scales.
SCALES = {
    "small": "size",
    "big": "size",
    "old": "age",
    "young": "age",
    "new": "age",
}
ADVERBS = {"often": "oft", "always": "immer", "never": "nie"}
DEGREES = {"very": "sehr"}
PREPOSITIONS = {"in": "in", "to": "zu", "with": "mit"}  # all with the dative
CONTRACTIONS = {
    ("in", "dem"): "im",
    ("zu", "dem"): "zum",
    ("zu", "der"): "zur",
}
COORDINATORS = {"and": "und", "but": "aber"}
SUBORDINATORS = {
    "because": "weil",
    "when": "wenn",
    "while": "während",
    "although": "obwohl",
}


class Noun(NamedTuple):
    english: str
    german: str
    gender: int
    pronoun: str  # in English
    adjectives: tuple[str, ...]
    determiners: tuple[str, ...]


def _nouns(
    entries: str,
    adjectives: str,
    determiners: str = "the the a my",
    pronoun: str = "it",
) -> tuple[Noun, ...]:
    return tuple(
        Noun(
            english,
            german,
            ("der", "die", "das").index(article),
            pronoun,
            tuple(adjectives.split()),
            tuple(determiners.split()),
        )
        for english, article, german in map(str.split, entries.split(","))
    )


PEOPLE = (
    # "My man" and "my woman" would come out as husband and wife.
    *_nouns("man der Mann", "old young tired", "the a", "he"),
    *_nouns("woman die Frau", "old young tired", "the a", "she"),
    *_nouns("girl das Mädchen", "small young tired", "the a", "she"),
    *_nouns("child das Kind", "small young tired"),
    *_nouns("father der Vater, son der Sohn", "young tired", pronoun="he"),
    *_nouns(
        "mother die Mutter, sister die Schwester", "young tired", pronoun="she"
    ),
)
ANIMALS = _nouns(
    "dog der Hund, bird der Vogel, cat die Katze, duck die Ente,"
    "horse das Pferd, sheep das Schaf",
    "small big old young tired",
)
THINGS = _nouns(
    "key der Schlüssel, table der Tisch, hat der Hut, lamp die Lampe,"
    "bag die Tasche, clock die Uhr, book das Buch, picture das Bild,"
    "knife das Messer",
    "small big old new red heavy",
)
BOATS = _nouns("boat das Boot, canoe das Kanu", "small big old new red heavy")
MONEY = (
    *_nouns("money das Geld", "", "the my"),
    *_nouns("coin die Münze", "small big old new heavy"),
)
PLACES = _nouns(
    "garden der Garten, park der Park, kitchen die Küche, house das Haus",
    "small big old new",
    "the the the a",
)
DESTINATIONS = _nouns(
    "station der Bahnhof, school die Schule, church die Kirche,"
    "hotel das Hotel",
    "small big old new",
    "the the the a",
)
# One English word, and two German ones of different genders.
RIVER_BANK = _nouns("bank das Ufer", "", "the")
MONEY_BANK = _nouns("bank die Bank", "", "the")
ANIMATE = PEOPLE + ANIMALS
NOUNS = (ANIMATE + THINGS + BOATS + MONEY + PLACES + DESTINATIONS) + (
    RIVER_BANK + MONEY_BANK
)

VERBS = {
    "is": "ist",
    "sleeps": "schläft",
    "waits": "wartet",
    "plays": "spielt",
    "sings": "singt",
    "laughs": "lacht",
    "works": "arbeitet",
    "runs": "läuft",
    "drives": "fährt",
    "swims": "schwimmt",
    "rows": "rudert",
    "sees": "sieht",
    "finds": "findet",
    "buys": "kauft",
    "sells": "verkauft",
    "needs": "braucht",
    "feeds": "füttert",
    "robs": "überfällt",
    "helps": "hilft",
    "follows": "folgt",
    "gives": "gibt",
    "shows": "zeigt",
    "brings": "bringt",
    "carries": "trägt",
}


class Slot(NamedTuple):
    """A place in a clause that a noun phrase fills."""

    nouns: tuple[Noun, ...]
    case: int = NOMINATIVE
    preposition: str = ""
    pronoun: bool = True  # whether a pronoun may fill it


class Frame(NamedTuple):
    """A kind of clause. The first slot is its subject."""

    verbs: tuple[str, ...]
    slots: tuple[Slot, ...]
    adverb: bool  # whether it may take one


def _frame(verbs: str, subjects: tuple[Noun, ...], *rest: Slot) -> Frame:
    # Beside an object, a German adverb has no one right place.
    adverb = all(slot.preposition for slot in rest)
    return Frame(tuple(verbs.split()), (Slot(subjects), *rest), adverb)


def _after(preposition: str, nouns: tuple[Noun, ...]) -> Slot:
    return Slot(nouns, DATIVE, preposition, pronoun=False)


def _named(nouns: tuple[Noun, ...]) -> Slot:
    # A pronoun here would hide the cue to "bank", or change the word order.
    return Slot(nouns, ACCUSATIVE, pronoun=False)


_IN, _WITH = _after("in", PLACES), _after("with", PEOPLE)
_GOODS = Slot(THINGS + BOATS, ACCUSATIVE)
_SEEN = Slot(ANIMATE + THINGS, ACCUSATIVE)

FRAMES = (
    _frame("is", ANIMATE),
    _frame("is", THINGS + BOATS),
    _frame("sleeps waits plays", ANIMATE),
    _frame("sleeps waits plays", ANIMATE, _IN),
    _frame("sings laughs works", PEOPLE),
    _frame("sings works", PEOPLE, _IN),
    _frame("sings plays works", PEOPLE, _WITH),
    _frame("runs", ANIMATE, _after("to", DESTINATIONS)),
    _frame("drives", PEOPLE, _after("to", DESTINATIONS)),
    _frame("sees finds", ANIMATE, _SEEN),
    _frame("sees finds", ANIMATE, _SEEN, _IN),
    _frame("buys sells needs", PEOPLE, _GOODS),
    _frame("buys sells needs", PEOPLE, Slot(THINGS + ANIMALS, ACCUSATIVE)),
    _frame("feeds", PEOPLE, Slot(ANIMALS, ACCUSATIVE)),
    _frame("helps", PEOPLE, Slot(PEOPLE, DATIVE)),
    _frame("follows", ANIMATE, Slot(ANIMATE, DATIVE)),
    _frame(
        "gives shows", PEOPLE, Slot(PEOPLE, DATIVE), _named(THINGS + MONEY)
    ),
    _frame("swims rows", PEOPLE, _after("to", RIVER_BANK)),
    _frame("robs", PEOPLE, _named(MONEY_BANK)),
    _frame("brings carries", PEOPLE, _named(BOATS), _after("to", RIVER_BANK)),
    _frame("brings carries", PEOPLE, _named(MONEY), _after("to", MONEY_BANK)),
)


def inflect(adjective: str, ending: str) -> str:
    """The German for an adjective before a noun: "müde" + "en" = "müden"."""
    return ADJECTIVES[adjective].removesuffix("e") + ending


def _glosses() -> dict[str, str]:
    glosses = {",": ",", ".": "."}
    for words in (
        VERBS,
        ADJECTIVES,
        ADVERBS,
        DEGREES,
        PREPOSITIONS,
        COORDINATORS,
        SUBORDINATORS,
    ):
        glosses |= {german: english for english, german in words.items()}
    for english, table in DETERMINERS.items():
        glosses |= {form: english for row in table for form in row}
    for english in ADJECTIVES:
        glosses |= {
            inflect(english, ending): english
            for row in ENDINGS_AFTER_A
            for ending in row
        }
    for (preposition, _), contraction in CONTRACTIONS.items():
        glosses[contraction] = f"{glosses[preposition]} the"
    glosses |= {noun.german: noun.english for noun in NOUNS}
    return glosses | {
        "Ufer": "river bank",
        "Bank": "money bank",
        "er": "he/it",
        "sie": "she/her/it",
        "es": "it/she/her",
        "ihn": "him/it",
        "ihm": "him/it/her",
        "ihr": "her/it",
    }


GLOSSES = _glosses()  # every German word, with its meaning in English
ENGLISH = {
    *VERBS,
    *ADJECTIVES,
    *ADVERBS,
    *DEGREES,
    *PREPOSITIONS,
    *COORDINATORS,
    *SUBORDINATORS,
    *DETERMINERS,
    *OBJECT_PRONOUNS,
    *OBJECT_PRONOUNS.values(),
    *(noun.english for noun in NOUNS),
    *("an", ",", "."),
}
