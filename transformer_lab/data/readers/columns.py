"""Telling a table's header from its pairs, and its text from its extras."""

import re

# Each language's ISO 639-1 code, then its names.
_NAMES = """af afrikaans, sq albanian, am amharic, ar arabic العربية,
    hy armenian, eu basque, bn bengali, bg bulgarian, my burmese, ca catalan,
    zh chinese mandarin cantonese 中文, hr croatian, cs czech čeština česky,
    da danish, nl dutch nederlands, en english englisch anglais inglés inglês
    inglese engels angielski angličtina английский 英文 英语 英語 영어,
    eo esperanto, et estonian, fa farsi persian فارسی, tl filipino tagalog,
    fi finnish, fr french französisch français francés, ka georgian, de german
    deutsch allemand alemán, el greek, gu gujarati, ha hausa, he hebrew,
    hi hindi हिन्दी, hu hungarian, is icelandic, ig igbo, id indonesian,
    ga irish, it italian italiano, ja japanese 日本語, kn kannada, kk kazakh,
    km khmer, ko korean 한국어, ku kurdish, la latin, lv latvian,
    lt lithuanian, ms malay, ml malayalam, mr marathi, mn mongolian, ne nepali,
    no norwegian, ps pashto, pl polish polski, pt portuguese português,
    pa punjabi, ro romanian, ru russian русский, sr serbian, si sinhala,
    sk slovak, sl slovenian, so somali, es spanish spanisch espagnol español,
    sw swahili, sv swedish svenska, ta tamil, te telugu, th thai ไทย,
    tr turkish türkçe, uk ukrainian українська, ur urdu, uz uzbek,
    vi vietnamese, cy welsh, xh xhosa, yo yoruba, zu zulu"""
LANGUAGES = {
    name: code
    for code, *names in map(str.split, _NAMES.split(","))
    for name in names
}
CODES = set(
    """ar bg bn ca cs cy da de el en eo es et eu fa fi fr ga he hi hr hu id is
    it ja ko lt lv ms nb nl no pl pt ro ru sk sl sr sv sw ta te th tr uk ur vi
    zh ara ces cmn deu eng fra fre ger hin ita jpn kor nld pol por rus spa tur
    ukr vie zho""".split()
)
SOURCE = {"source", "src", "input", "original", "front"}
TARGET = {"target", "tgt", "trg", "output", "translation", "reference", "back"}
_GENERIC = set(
    "text sentence sentences phrase phrases word words lang language "
    "column translated us gb br cn tw".split()
)
_EXTRAS = set(  # what a column of text may be, besides a side of the pair
    """note notes comment comments context credit credits attribution author
    licence license level topic category domain tag tags speaker""".split()
)
_KNOWN = {*LANGUAGES, *CODES, *SOURCE, *TARGET, *_GENERIC}


def _words(name: str) -> set[str]:
    """The words of a column's name, or none if it is not such a name."""
    if re.search(r"[.!?。！？]\s*$", name):
        return set()
    name = re.sub(r"^([a-z]{2})[-_][a-z]{2}$", r"\1", name.casefold())  # de-AT
    words = set(re.split(r"[\s\d_/().:-]+", name)) - {""}
    return words if words <= _KNOWN else set()


def language(name: str) -> str:
    """The code in such a name as "German" or "text_de", or else ""."""
    words = _words(name) & {*LANGUAGES, *CODES}
    codes = {LANGUAGES.get(word, word) for word in words}
    return codes.pop() if len(codes) == 1 else ""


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
    if any(words & LANGUAGES.keys() for words in _names(first, rest)):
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
    """The columns that could hold a side of the pairs, in the file's order."""
    names = header or [""] * width
    cells = {c: _column(rows, c) for c in range(width)}
    columns = [c for c in cells if _could_be_side(names[c], cells[c])]
    if len(languages := [c for c in columns if language(names[c])]) >= 2:
        return languages
    variety = {c: len(set(cells[c])) for c in columns if cells[c]}
    if len(variety) < 2:
        return list(variety)
    # A language code, a topic or a speaker is the same on row after row.
    second = sorted(variety.values())[-2]
    least = max(second / 5, min(max(variety.values()), 2))
    return [column for column, count in variety.items() if count >= least]


def role(name: str) -> int:
    """-1 for such a name as "source", 1 for "translation", or else 0."""
    return bool(_words(name) & TARGET) - bool(_words(name) & SOURCE)


def _column(rows: list[list[str]], index: int) -> list[str]:
    return [row[index] for row in rows if index < len(row) and row[index]]


def _could_be_side(name: str, cells: list[str]) -> bool:
    if "id" in _words(name):  # Indonesian, if it holds several words
        return 2 * sum(" " in cell for cell in cells) > len(cells)
    text = 2 * sum(map(_is_text, cells)) > len(cells) or not cells
    return text and name.casefold() not in _EXTRAS


def _is_text(cell: str) -> bool:
    """Not a number, a date, an identifier, an address or a licence."""
    return bool(re.search(r"[^\W\d_]", cell)) and not re.match(
        r"CC[- ]BY|https?://|(?=\D*\d)[\w:./#+-]+$", cell, re.ASCII
    )
