"""English sentences for a teacher to translate, from NLTK's corpora.

Each corpus is downloaded on first use, unless NLTK_DATA names a copy.
"""

import html
import random
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from transformer_lab.data.text import clean
from transformer_lab.data.typed import capitalised

SHORTEST, LONGEST = 3, 45  # words

_SENTENCE_END = re.compile(r'(?<=[a-z0-9)]{3}[.!?])\s+(?=["A-Z])')
_ORDINARY = re.compile(r"""[A-Za-z0-9À-ÿ .,;:!?'"()%$£€&/-]+""")
# Several corpora put spaces around every mark. These rules take them out.
_SPACING = [
    (r"``|''|(?<!\S)[`'](?!\S)|[“”]", '"'),
    (r"[‘’`]", "'"),
    (r"-LRB-", "("),
    (r"-RRB-", ")"),
    (r"--+|[–—]", " - "),
    (r" (n't|'s|'re|'ve|'ll|'d|'m)\b", r"\1"),
    (r"\bcan not\b", "cannot"),
    (r" +([.,;:!?%)])", r"\1"),
    (r"([;?!])\1", r"\1"),
    (r"([($£€]) ", r"\1"),
    (r'" *([^"]*?) *"', r'"\1"'),
]
_TELEX = {
    "mln": "million",
    "dlrs": "dollars",
    "dlr": "dollar",
    "cts": "cents",
    "pct": "percent",
    "stg": "pounds",
}


def corpus_folder(name: str) -> Path:
    import nltk

    for attempt in ("look", "download"):
        if attempt == "download":
            nltk.download(name, raise_on_error=True)
        for folder in nltk.data.path:
            if (found := Path(folder, "corpora", name)).is_dir():
                return found
            if (archive := Path(f"{found}.zip")).exists():
                nltk.downloader.unzip(str(archive), str(found.parent))
                return found
    raise FileNotFoundError(f"NLTK has no corpus {name}")


def respaced(text: str) -> str:
    """`He said , `` do n't go . ''` becomes `He said, "don't go."`"""
    for pattern, replacement in _SPACING[:-1]:
        text = re.sub(pattern, replacement, text)
    if text.count('"') % 2:  # the quotation goes on in another sentence
        text = text.replace('"', "")
    text = re.sub(*_SPACING[-1], text)
    return clean(re.sub(r" +([.,;:!?])", r"\1", text))


def _texts(corpus: str, pattern: str) -> Iterator[str]:
    for path in sorted(corpus_folder(corpus).glob(pattern)):
        yield path.read_text("utf-8", errors="replace")


def _elements(corpus: str, pattern: str, tag: str) -> Iterator[str]:
    for text in _texts(corpus, pattern):
        for found in re.findall(f"<{tag}>(.*?)</{tag}>", text):
            yield from _SENTENCE_END.split(html.unescape(found))


def _prose(corpus: str, pattern: str) -> Iterator[str]:
    for text in _texts(corpus, pattern):
        for line in text.splitlines():
            yield from _SENTENCE_END.split(line)


def _tagged(corpus: str, pattern: str, mark: str) -> Iterator[str]:
    """Text in which each word carries its part of speech, as in dog/nn."""
    for text in _texts(corpus, pattern):
        for line in text.splitlines():
            yield " ".join(word.rpartition(mark)[0] for word in line.split())


def _reuters() -> Iterator[str]:
    for text in _texts("reuters", "t*/*"):
        _headline, _, body = text.partition("\n")
        for short, word in _TELEX.items():
            body = re.sub(rf"\b{short}\b", word, body)
        for paragraph in body.split("\n      "):
            yield from _SENTENCE_END.split(clean(paragraph))


def _questions() -> Iterator[str]:
    for line in _prose("qc", "t*.txt"):
        yield line.partition(" ")[2]  # after the question's label


def _wordnet(examples: bool) -> Iterator[str]:
    for text in _texts("wordnet", "data.*"):
        for gloss in re.findall(r" \| (.*)", text):
            quoted = re.findall('"(.*?)"', gloss)
            for part in quoted if examples else gloss.split(";")[:1]:
                stop = "." * (examples and part[-1:].isalnum())
                yield capitalised(part.strip()) + stop


SOURCES: dict[str, Callable[[], Iterator[str]]] = {
    "abc": lambda: _prose("abc", "*.txt"),
    "rte": lambda: _elements("rte", "rte*.xml", "[th]"),
    "questions": _questions,
    "wordnet_examples": lambda: _wordnet(examples=True),
    "state_union": lambda: _prose("state_union", "*.txt"),
    "masc": lambda: _tagged("masc_tagged", "written/*.txt", "_"),
    "framenet": lambda: _elements("framenet_v17", "*/*.xml", "text"),
    "brown": lambda: _tagged("brown", "c[a-r][0-9]*", "/"),
    "reuters": _reuters,
    "wordnet_definitions": lambda: _wordnet(examples=False),
}


def sentences(source: str) -> list[str]:
    """A source's distinct, ordinary sentences, in a fixed random order."""
    found = sorted(
        sentence
        for sentence in set(map(respaced, set(SOURCES[source]())))
        if SHORTEST <= len(sentence.split()) <= LONGEST
        and _ORDINARY.fullmatch(sentence)
        and not sentence.isupper()
        and not sentence[0].islower()
    )
    random.Random(0).shuffle(found)
    return found
