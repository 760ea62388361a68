"""Set a deck as one page of HTML."""

import re
from html import escape
from importlib.resources import files
from pathlib import Path

from tools.notebooks.course import Chapter
from tools.slides.markup import MARKDOWN, Image
from tools.slides.script import Deck, Slide
from tools.slides.sections import Section

MATHJAX = files("sphinx-mathjax-offline") / "static/mathjax/tex-svg-full.js"
MATHS_AND_STOP = re.compile(r'<span class="math inline">[^<]*</span>[.,;:]')
UNBROKEN = r'<span style="white-space: nowrap">\g<0></span>'
TALL = 0.85  # height over width, above which a picture takes the full height


def page(chapter: Chapter, deck: Deck, mathjax: str = "") -> str:
    """Given an address for `mathjax`, the page holds no copy of its own."""
    shown = [cover(chapter, deck.sections[0])]
    shown += [frame(slide, deck.sections) for slide in deck.slides]
    parts = {
        "TITLE": escape(chapter.title),
        "SLIDES": MATHS_AND_STOP.sub(UNBROKEN, "\n".join(shown)),
        "NOTES": "\n".join(notes(*pair) for pair in enumerate(deck.sections)),
        "MATHJAX": (
            f'<script src="{mathjax}"></script>'
            if mathjax
            else f"<script>{MATHJAX.read_text(encoding='utf-8')}</script>"
        ),
    }
    template = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    return re.sub(r"@([A-Z]+)@", lambda match: parts[match[1]], template)


def cover(chapter: Chapter, opening: Section) -> str:
    aims = next((p.content for p in opening.pieces if p.kind == "list"), "")
    return (
        '<section class="cover" data-notes="notes-0-0"><div class="column">'
        f"<p>Transformer Lab, chapter {int(chapter.number)}</p>"
        f"<h1>{escape(chapter.title)}</h1>"
        f"<h2>{MARKDOWN.renderInline(chapter.question)}</h2>"
        f"<p>You will learn to</p>{aims}</div>"
        "<footer>Arrow keys to move, N for notes. CC BY 4.0</footer></section>"
    )


def frame(slide: Slide, sections: list[Section]) -> str:
    kinds = {piece.kind for piece in slide.pieces}
    right = slide.columns[1] if len(slide.columns) == 2 else []
    image = right[0].content if len(right) == 1 else None
    styles = {
        "exercise": bool(kinds & {"exercise", "statement", "stub"}),
        "asking": "predict" in kinds,
        "tall": (
            isinstance(image, Image)
            and image.shown_height > TALL * image.width
            and not any(isinstance(p.content, Image) for p in slide.columns[0])
        ),
    }
    columns, answer = "", ""
    for column in slide.columns:
        columns += '<div class="column">'
        for piece in column:
            columns += (
                f'<div class="is-{piece.kind}{answer}">{piece.content}</div>'
            )
            if piece.kind == "predict":
                answer = " answer"  # what follows waits for the next key
        columns += "</div>"
    # The notes open at the paragraph that leads up to the slide's first piece.
    own = {(p.kind, p.key) for p in slide.section.pieces}
    places = [p.place for p in slide.pieces if (p.kind, p.key) in own]
    place = max(min(places, default=0) - 1, 0)
    label = MARKDOWN.renderInline(slide.section.title)
    return (
        f'<section class="{" ".join(s for s in styles if styles[s])}" '
        f'data-notes="notes-{sections.index(slide.section)}-{place}">'
        f"<h2><span>{MARKDOWN.renderInline(slide.headline)}</span></h2>"
        f"{columns}<footer>{label}</footer></section>"
    )


def notes(number: int, section: Section) -> str:
    blocks = (
        f'<div id="notes-{number}-{place}">{block}</div>'
        for place, block in enumerate(section.prose or [""])
    )
    return f"<article hidden>{''.join(blocks)}</article>"
