"""Blocks for `tools.pages` that come from the notebooks' metadata."""

from collections import defaultdict
from html import escape
from itertools import count, groupby

from myst_parser.mdit_to_docutils.base import default_slugify

from tools.notebooks.course import Chapter, chapters
from tools.pages.markdown import table
from tools.pages.terms import all_terms


def _parts() -> dict[str, list[Chapter]]:
    parts = defaultdict(list)
    for chapter in chapters():
        parts[chapter.part].append(chapter)
    return parts


def contents() -> str:
    lines = []
    for part, members in _parts().items():
        lines += [f'  - caption: "{part}"', "    chapters:"]
        lines += [f"      - file: notebooks/{c.path.stem}" for c in members]
    return "\n".join(lines)


def parts() -> str:
    rows = [
        [part, " · ".join(chapter.title for chapter in members)]
        for part, members in _parts().items()
    ]
    return table(["Part", "Chapters"], rows)


def questions() -> str:
    def link(c: Chapter) -> str:
        return f"[{int(c.number)}. {c.title}](../notebooks/{c.path.name})"

    return "\n\n".join(
        f"### {part}\n\n"
        + table(["Chapter", "Question"], [[link(c), c.question] for c in each])
        for part, each in _parts().items()
    )


def glossary() -> str:
    files = {chapter.number: chapter.path.name for chapter in chapters()}
    letters, blocks = [], []
    for letter, members in groupby(all_terms(), lambda t: t.name[0].upper()):
        letters.append(f'<a href="#{letter.lower()}">{letter}</a>')
        blocks.append(f"## {letter}")
        for term in members:
            also = f" (also {', '.join(term.also)})" if term.also else ""
            link = files[term.chapter]
            if term.section:
                link += f"#{default_slugify(term.section)}"
            blocks.append(
                f"{term.name}{also}\n: {term.means} "
                f"[Chapter {int(term.chapter)}](../notebooks/{link})"
            )
    bar = ['<nav class="letters" aria-label="A to Z">', *letters, "</nav>"]
    return "\n\n".join(["\n".join(bar), *blocks])


def downloads() -> str:
    rows = [
        [
            c.number,
            ", ".join(c.data),
            "; ".join("{name}, {megabytes} MB".format(**m) for m in c.models),
        ]
        for c in chapters()
        if c.data or c.models
    ]
    return table(["Chapter", "Data", "Pretrained models"], rows)


def times() -> str:
    course, rows = chapters(), []
    for c in course:
        name = (
            f"[{c.number} {c.title}](../../notebooks/{c.path.name}) "
            f"([notes](../../chapters/ch{c.number}/notes.md))"
        )
        run = round(c.cpu_seconds / 60) or "<&nbsp;1"
        rows.append([name, c.study_minutes, c.graded_minutes, run])
    study = sum(c.study_minutes for c in course)
    graded = sum(c.graded_minutes for c in course)
    rows.append(["All", f"{study:,}", f"{graded:,}", ""])
    return table(["Chapter", "Study", "Graded", "Run"], rows)


def prerequisites() -> str:
    rows = [
        [
            c.number,
            ", ".join(c.needs) or "none",
            ", ".join(c.helped_by),
            c.also_needs,
        ]
        for c in chapters()
    ]
    return table(["Chapter", "Needs", "Helped by", "Also needs"], rows)


def _rails(course: list[Chapter]) -> dict[int, list[int]]:
    """For each row, the later rows that need it, and not through another."""
    row = {chapter.number: index for index, chapter in enumerate(course)}
    behind: dict[str, set[str]] = defaultdict(set)
    rails = defaultdict(list)
    for c in course:
        implied = set().union(*(behind[other] for other in c.needs))
        behind[c.number] = implied | set(c.needs)
        for other in set(c.needs) - implied:
            rails[row[other]].append(row[c.number])
    return dict(sorted(rails.items()))


def prerequisite_map() -> str:
    """Like a railway map: a line leaves a chapter, and stops where needed."""
    course = chapters()
    rails = _rails(course)
    tracks, busy_until = {}, defaultdict[int, int](int)
    for start, stops in rails.items():
        tracks[start] = next(n for n in count(1) if busy_until[n] <= start)
        busy_until[tracks[start]] = stops[-1]
    left = 15 * max(tracks.values()) + 12
    width = left + 8 * max(len(chapter.title) for chapter in course) + 24
    shapes = []
    for row, c in enumerate(course):
        shapes += [
            f'<rect y="{28 * row}" width="{width}" height="28" '
            f'opacity="{0.06 * (row % 2)}"/>',
            f'<text x="{left + 4}" y="{28 * row + 19}">{c.number} '
            f"{escape(c.title)}</text>",
        ]
    for start, stops in rails.items():
        x = left - 15 * tracks[start]
        shapes.append(
            f'<path d="M{left} {28 * start + 21}H{x}V{28 * stops[-1] + 10}" '
            'fill="none" stroke-width="2" stroke-linejoin="round" '
            'style="stroke: var(--pst-color-primary)"/>'
        )
        shapes += [
            f'<circle cx="{x}" cy="{28 * s + 10}" r="4"/>' for s in stops
        ]
    opening = (
        f'<svg viewBox="0 0 {width} {28 * len(course)}" role="img" '
        'aria-label="The prerequisites in the table below, as a map." '
        'style="display: block; width: 100%; max-width: 400px; margin: 1rem '
        'auto" fill="currentColor" font-size="14">'
    )
    return "\n".join(["<div>", opening, *shapes, "</svg>", "</div>"])


def syllabus(unit: str, *sittings: str) -> str:
    """Each sitting is like "05,06*": its chapters, starred if handed in."""
    course = {chapter.number: chapter for chapter in chapters()}
    rows, totals, commands = [], [], []
    for index, sitting in enumerate(sittings, start=1):
        chosen = [(course[n[:2]], "*" in n) for n in sitting.split(",")]
        study = sum(c.study_minutes for c, _ in chosen)
        graded = sum(c.graded_minutes for c, marked in chosen if marked)
        names = "; ".join(f"{c.number} {c.title}" for c, _ in chosen)
        totals.append((study, graded, study + graded))
        rows.append([index, names, *totals[-1], _hours(study + graded)])
        # Where nothing is handed in at all, every chapter is handed out.
        due = [c for c, marked in chosen if marked or "*" not in str(sittings)]
        numbers = " ".join(c.number for c in due)
        commands.append(f"assign {numbers} --out {unit.lower()}{index}")
    sums = [sum(column) for column in zip(*totals, strict=True)]
    rows.append(["All", "", *(f"{n:,}" for n in sums), _hours(sums[-1])])
    header = [unit, "Chapters", "Study", "Graded", "Total", "Hours"]
    lines = [f".venv/bin/transformer-lab {command}" for command in commands]
    return "\n".join([table(header, rows), "", "```sh", *lines, "```"])


def _hours(minutes: int) -> str:
    return f"{minutes / 60:.1f}"
