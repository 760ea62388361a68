"""Telling a table's header from its pairs, and its text from its extras."""

import re

LANGUAGES = set(
    """afrikaans albanian amharic arabic armenian basque bengali bulgarian
    burmese cantonese catalan chinese croatian czech danish dutch english
    esperanto estonian farsi filipino finnish french georgian german greek
    gujarati hausa hebrew hindi hungarian icelandic igbo indonesian irish
    italian japanese kannada kazakh khmer korean kurdish latin latvian
    lithuanian malay malayalam mandarin marathi mongolian nepali norwegian
    pashto persian polish portuguese punjabi romanian russian serbian sinhala
    slovak slovenian somali spanish swahili swedish tagalog tamil telugu thai
    turkish ukrainian urdu uzbek vietnamese welsh xhosa yoruba zulu
    englisch deutsch französisch spanisch anglais français allemand espagnol
    inglés inglês inglese español alemán francés italiano português engels
    nederlands polski angielski čeština česky angličtina türkçe svenska
    русский английский українська 中文 英文 英语 日本語 英語 한국어 영어
    العربية فارسی हिन्दी ไทย""".split()
)
CODES = set(
    """ar bg bn ca cs cy da de el en eo es et eu fa fi fr ga he hi hr hu is it
    ja ko lt lv ms nb nl no pl pt ro ru sk sl sr sv sw ta te th tr uk ur vi zh
    ara ces cmn deu eng fra fre ger hin ita jpn kor nld pol por rus spa tur ukr
    vie zho""".split()
)
SOURCE = {"source", "src", "input", "original", "front"}
TARGET = {"target", "tgt", "trg", "output", "translation", "reference", "back"}
_GENERIC = set(
    "id text sentence sentences phrase phrases word words lang language "
    "column translated us gb br cn tw".split()
)
_EXTRAS = set(  # what a column of text may be, besides a side of the pair
    """id note notes comment comments context credit credits attribution author
    licence license level topic category domain tag tags speaker""".split()
)
_KNOWN = LANGUAGES | CODES | SOURCE | TARGET | _GENERIC


def _words(name: str) -> set[str]:
    """The words of a column's name, or none if it is not such a name."""
    if re.search(r"[.!?。！？]\s*$", name):
        return set()
    words = set(re.split(r"[\s\d_/().:-]+", name.casefold())) - {""}
    return words if words <= _KNOWN else set()


def _names(cells: list[str], rest: list[list[str]]) -> list[set[str]]:
    # "eng" above another "eng" is a value, not a column's name.
    return [
        _words(cell)
        for index, cell in enumerate(cells)
        if cell not in _column(rest[:3], index)
    ]


def names_columns(cells: list[str], rest: list[list[str]]) -> bool:
    """Whether two cells are such names as "English", "de" or "source"."""
    return sum(map(bool, _names(cells, rest))) >= 2


def holds_pair(cells: list[str]) -> bool:
    return sum(map(_is_text, cells)) >= 2


def could_be_header(cells: list[str]) -> bool:
    """Whether every cell is short and ends as no sentence does."""
    return all(
        len(cell.split()) <= 3 and not re.search(r"[.!?。！？]$", cell)
        for cell in cells
    )


def is_header(first: list[str], rest: list[list[str]]) -> bool:
    if names_columns(first, rest):
        return True
    if not could_be_header(first):
        return False
    if any(words & LANGUAGES for words in _names(first, rest)):
        return True
    # A word above a column of numbers.
    return any(
        not re.search(r"\d", name)
        and name
        and (below := _column(rest, index))
        and all(cell.isdecimal() for cell in below)
        for index, name in enumerate(first)
    )


def sentence_columns(
    rows: list[list[str]], width: int, header: list[str]
) -> list[int]:
    """The source's and the target's column or, in doubt, all that could be."""
    columns = [
        column
        for column in _text_columns(rows, width)
        if not header or header[column].casefold() not in _EXTRAS
    ]

    def named(names: set[str]) -> list[int]:
        return [c for c in columns if header and _words(header[c]) & names]

    roles, languages = named(SOURCE) + named(TARGET), named(LANGUAGES | CODES)
    if len(named(SOURCE)) == len(named(TARGET)) == 1 and len({*roles}) == 2:
        if len(columns) == 2 or not set(languages) - set(roles):
            return roles
    elif len(languages) >= 2:
        return languages[:2]
    return columns


def _column(rows: list[list[str]], index: int) -> list[str]:
    return [row[index] for row in rows if index < len(row) and row[index]]


def _text_columns(rows: list[list[str]], width: int) -> list[int]:
    variety = {}
    for index in range(width):
        cells = _column(rows, index)
        if 2 * sum(map(_is_text, cells)) > len(cells):
            variety[index] = len(set(cells))
    if len(variety) < 2:
        return list(variety)
    # A language code, a topic or a speaker is the same on row after row.
    second = sorted(variety.values())[-2]
    least = max(second / 5, min(max(variety.values()), 2))
    return [index for index, count in variety.items() if count >= least]


def _is_text(cell: str) -> bool:
    """Not a number, a date, an identifier, an address or a licence."""
    return bool(re.search(r"[^\W\d_]", cell)) and not re.match(
        r"CC[- ]BY|https?://|(?=\D*\d)[\w:./#+-]+$", cell, re.ASCII
    )
