"""Human translations from Debian's packages: a dictionary, and software.

Each package is downloaded and unpacked on first use. None is installed.
This needs Debian's `apt-get` and `dpkg-deb`.
"""

import gettext
import html
import re
import subprocess
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from xml.etree import ElementTree

from transformer_lab.data.text import Pair, clean

FOLDER = Path("runs/corpus/debian")
LONGEST = 45  # words
PLACEHOLDERS = "①②③④"

# Each package's main licence. Its `copyright` file has the details.
DICTIONARY = "trans-de-en"
LICENCES = {
    DICTIONARY: "GPL-2.0-or-later",
    "deja-dup": "GPL-3.0-or-later; help CC-BY-SA-4.0",
    "dolphin": "GPL-2.0-or-later",
    "epiphany-browser-data": "GPL-3.0-or-later",
    "evolution-common": "LGPL; help GFDL-1.3 and CC-BY-SA-3.0",
    "geary": "LGPL-2.1-or-later",
    "gnome-control-center-data": "GPL-2.0-or-later",
    "gnome-initial-setup": "GPL-2.0-or-later",
    "gnome-shell-common": "GPL-2.0-or-later",
    "gnome-software-common": "GPL-2.0-or-later",
    "gnome-user-docs": "CC-BY-SA-3.0",
    "gnucash-common": "GPL-2.0-or-later",
    "kmail": "GPL-2.0-or-later",
    "libreoffice-l10n-de": "MPL-2.0",
    "nautilus-data": "GPL-3.0-or-later",
    "pidgin-data": "GPL-2.0-or-later",
    "python3-django": "BSD-3-Clause",
    "python3-django-allauth": "MIT",
    "python3-django-postorius": "GPL-3.0",
    "shotwell-common": "LGPL-2.1",
    "wordpress-l10n": "GPL-2.0-or-later",
}

_QUOTES = str.maketrans("„“”»«‚‘’›‹", '"' * 5 + "'" * 5)
_ORDINARY = re.compile(r"""[A-Za-z0-9À-ÿ .,;:!?'"()%€&①-④-]+""")
_SENTENCE = re.compile(r'["A-Z0-9①].* .*[.!?]"?')
_SENTENCE_END = re.compile(r"(?<=[a-zß)]{2}[.!?]) (?=[A-ZÄÖÜ])")
# Grammar in braces, subjects in brackets, hints, spellings, /abbreviations/.
_NOTE = re.compile(r"\{.*?\}|\[.*?\]|\([^()]*\)|<.*?>|(?<= )/\S[^/]*/(?!\w)")
_SUBJECT = re.compile(r"\[(?!Am\.|Br\.|Dt\.)")
_SOMEBODY = re.compile(r"\b(sth|sb|so|jd[mns]?|etw)\.|\.\.\.")
_VARIABLE = re.compile(
    r"%(?:(\d)\$)?l*[sdui]|%(\d)|%\((\w+)\)[sd]|\{(\w+)\}|\$\(ARG(\d)\)"
)
_ACCELERATOR = re.compile(r"[_~&](?=\w)")
# Options, file endings, names in code, and marks that a variable left.
_TECHNICAL = re.compile(
    r"(^| )[-.]+\w|\w[.:(]\w\w|[a-z][A-Z]\w*[A-Z]|[A-Z]{6}|%\S|\.\.|\"\"|&\S"
)


def unpacked(package: str, folder: Path) -> Path:
    """The folder that holds a package's files."""
    target = folder / package
    if not target.exists():
        folder.mkdir(parents=True, exist_ok=True)
        download = ["apt-get", "download", package]
        subprocess.run(download, cwd=folder, check=True)
        archive = max(folder.glob(f"{package}_*.deb"))
        partial = folder / f"{package}.partial"
        subprocess.run(["dpkg-deb", "-x", archive, partial], check=True)
        partial.rename(target)
    return target


def _plain(text: str) -> str:
    return re.sub(r" (?=[.,!?])", "", clean(text.translate(_QUOTES)))


def _usable(english: str, german: str) -> bool:
    """Are both ordinary text, and alike enough to be a translation?"""
    return (
        english != german
        and all(_ORDINARY.fullmatch(side) for side in (english, german))
        and len(english.split()) <= LONGEST
        and 0.7 * len(english) - 8 < len(german) < 1.7 * len(english) + 12
        and english.endswith(tuple(".!?")) == german.endswith(tuple(".!?"))
        and re.findall(r"\d", english) == re.findall(r"\d", german)
    )


def _first_synonyms(side: str) -> list[str]:
    bare = _NOTE.sub("", _NOTE.sub("", side))  # notes hold other notes
    return [part.split(";")[0] for part in bare.split("|")]


def _entries(folder: Path) -> Iterator[tuple[str, str, str]]:
    """Each entry's English and German, and the line that they are from."""
    path = unpacked(DICTIONARY, folder) / "usr/share/trans/de-en"
    for line in path.read_text("utf-8").splitlines():
        if line.startswith("#"):
            continue
        left, _, right = line.partition(" :: ")
        germans, englishes = _first_synonyms(left), _first_synonyms(right)
        if len(germans) == len(englishes):
            for english, german in zip(englishes, germans, strict=True):
                if not _SOMEBODY.search(f"{english} {german}"):
                    yield english.strip(), german.strip(), line


def dictionary_sentences(folder: Path = FOLDER) -> list[Pair]:
    """The Ding dictionary's example sentences."""
    pairs = [
        (_plain(english), _plain(german))
        for english, german, _ in _entries(folder)
        if _SENTENCE.fullmatch(english)
    ]
    return [pair for pair in dict.fromkeys(pairs) if _usable(*pair)]


def dictionary_phrases(folder: Path = FOLDER) -> list[Pair]:
    """The dictionary's words and phrases, with one German sense each.

    The lines are not in order of importance. So a word gets the sense that
    most other entries use for it, and then the first with no subject tag.
    """
    entries = list(_entries(folder))
    senses: dict[str, dict[str, float]] = {}  # a score for each sense
    for english, german, line in entries:
        # English "-ing" is rarely a German present participle in a sentence.
        participle = german.endswith("nd") and re.match(r"\w+ing\b", english)
        if _SENTENCE.fullmatch(english) or (participle and "{v" in line):
            continue
        english, german = _plain(english).removeprefix("to "), _plain(german)
        if _usable(english, german):
            tagged = _SUBJECT.search(re.split(r"[;|]|::", line)[0])
            scores = senses.setdefault(english, {})
            scores.setdefault(german, 0 if tagged else 0.5)
    for english, german, _ in entries:
        german_words = set(re.findall(r"\w+", german))
        for word in senses.keys() & set(re.findall(r"\w+", english)):
            for sense in german_words & senses[word].keys():
                senses[word][sense] += 1
    return [
        (english, max(scores, key=scores.__getitem__))
        for english, scores in senses.items()
    ]


def dictionary(folder: Path = FOLDER) -> list[Pair]:
    return dictionary_sentences(folder) + dictionary_phrases(folder)


def _variables(text: str) -> list[str]:
    """Each variable's name. One without a name is known by its place."""
    places = count(1)
    return ["".join(n) or str(next(places)) for n in _VARIABLE.findall(text)]


def with_placeholders(english: str, german: str) -> Pair | None:
    """Write variables as ①②③④, or give None if the sides' differ."""
    names = _variables(english)
    if sorted(set(names)) != sorted(_variables(german)):
        return None
    if len(names) > min(len(set(names)), len(PLACEHOLDERS)):
        return None

    def marked(text: str) -> str:
        marks = (PLACEHOLDERS[names.index(n)] for n in _variables(text))
        return _VARIABLE.sub(lambda _: next(marks), text)

    return marked(english), marked(german)


def _catalogues(package: Path) -> Iterator[Pair]:
    paths = [*package.glob("**/de/*/*.mo"), *package.glob("**/*de_DE.mo")]
    for path in sorted(filter(Path.exists, paths)):
        with path.open("rb") as file:
            # The class has no public way to list its messages.
            catalogue = vars(gettext.GNUTranslations(file))["_catalog"]
        for key, german in catalogue.items():
            english, form = (key, 0) if isinstance(key, str) else key
            if form == 0:  # the class does not keep a plural's English
                yield english.rpartition("\x04")[2], german  # after a context


def _paragraphs(page: Path) -> list[str]:
    root = ElementTree.parse(page).getroot()
    for parent in root.findall(".//{*}info/.."):  # credits differ by language
        parent.remove(parent.findall("{*}info")[0])
    for steps in root.iterfind(".//{*}keyseq"), root.iterfind(".//{*}guiseq"):
        for element in steps:  # "Ctrl+C" would be run together: drop it
            element.text = "+"
    return ["".join(p.itertext()) for p in root.iterfind(".//{*}p")]


def _help_pages(package: Path) -> Iterator[Pair]:
    folder = package / "usr/share/help"
    for page in sorted(folder.glob("de/*/*.page")):
        english = _paragraphs(folder / "C" / page.parent.name / page.name)
        german = _paragraphs(page)
        if len(english) == len(german):
            yield from zip(english, german, strict=True)


def _sentences(english: str, german: str) -> list[Pair]:
    texts = [_ACCELERATOR.sub("", html.unescape(t)) for t in (english, german)]
    sides = [_SENTENCE_END.split(_plain(t).rstrip("…: ")) for t in texts]
    aligned = len(sides[0]) == len(sides[1])
    return list(zip(*sides, strict=True)) if aligned else []


def _natural(english: str, german: str) -> bool:
    """Is this a whole sentence, or a short phrase such as a button's?"""
    words = len(re.findall(r"[A-Za-z]{2,}", english))
    phrase = english[:1].isupper() and 2 <= words <= 6
    return (
        (phrase or (words >= 2 and bool(_SENTENCE.fullmatch(english))))
        and not _TECHNICAL.search(f"{english} {german}")
        and all(
            english.count(mark) == german.count(mark)
            for mark in PLACEHOLDERS + '"()'
        )
        and english.count('"') % 2 == 0
        and english.count("(") == english.count(")")
    )


def messages(folder: Path = FOLDER) -> list[Pair]:
    """Sentences and short phrases from programs and their help pages."""
    found: dict[str, str] = {}
    for name in sorted(LICENCES.keys() - {DICTIONARY}):
        package = unpacked(name, folder)
        for texts in (*_catalogues(package), *_help_pages(package)):
            for sentences in _sentences(*texts):
                pair = with_placeholders(*sentences)
                if pair and _usable(*pair) and _natural(*pair):
                    found.setdefault(*pair)
    return list(found.items())
