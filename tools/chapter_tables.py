"""Blocks for `tools.pages` that come from the notebooks' metadata."""

from collections import defaultdict
from html import escape

from tools.course import Chapter, chapters
from tools.markdown import table


def _parts() -> dict[str, list[Chapter]]:
    parts = defaultdict(list)
    for chapter in chapters():
        parts[chapter.part].append(chapter)
    return parts


def _downloads(chapter: Chapter) -> list[str]:
    return chapter.data + ([chapter.model["name"]] if chapter.model else [])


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


def downloads() -> str:
    rows = [
        [
            c.number,
            ", ".join(c.data),
            "{name}, {megabytes} MB".format(**c.model) if c.model else "",
        ]
        for c in chapters()
        if _downloads(c)
    ]
    return table(
        ["Chapter", "Data, a few megabytes", "Pretrained model"], rows
    )


def times() -> str:
    course, rows = chapters(), []
    for c in course:
        name = (
            f"[{c.number} {c.title}](../../notebooks/{c.path.name}) "
            f"([notes](../../chapters/ch{c.number}/notes.md))"
        )
        run = round(c.cpu_seconds / 60) or "<&nbsp;1"
        fetched = ", ".join(_downloads(c))
        rows.append([name, c.study_minutes, c.graded_minutes, run, fetched])
    study = sum(c.study_minutes for c in course)
    graded = sum(c.graded_minutes for c in course)
    rows.append(["All", f"{study:,}", f"{graded:,}", "", ""])
    return table(["Chapter", "Study", "Graded", "Run", "Downloads"], rows)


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


def prerequisite_map() -> str:
    """The chapters in a column, with an arc from each to those that need it.

    An arc that others imply is left out, or the picture would be a thicket.
    """
    course = chapters()
    row = {c.number: index for index, c in enumerate(course)}
    behind: dict[str, set[str]] = defaultdict(set)
    arcs, names = [], []
    for c in course:
        implied = set().union(*(behind[other] for other in c.needs))
        behind[c.number] = implied | set(c.needs)
        y = 14 + 28 * row[c.number]
        names.append(
            f'<text x="108" y="{y + 5}">{c.number} {escape(c.title)}</text>'
        )
        for other in sorted(set(c.needs) - implied):
            rows = row[c.number] - row[other]
            drop, bulge = 28 * rows - 8, min(8 + 6 * rows, 100)
            arcs.append(
                f'<path d="M102 {y - 4 - drop}a{bulge} {drop // 2} 0 0 0 0 '
                f'{drop}"/>'
            )
    return "\n".join(
        [
            "<div>",
            f'<svg viewBox="0 0 350 {28 * len(course)}" role="img" aria-label='
            '"The prerequisites in the table below, as arrows." style="display'
            ': block; width: 100%; max-width: 400px; margin: 1rem auto" '
            'fill="currentColor" font-size="14">',
            '<marker id="needs" viewBox="0 0 8 8" refX="6" refY="4" '
            'markerWidth="5" markerHeight="5"><path d="M0 0L8 4L0 8z"/>'
            "</marker>",
            '<g fill="none" stroke-width="1.3" marker-end="url(#needs)" '
            'style="stroke: var(--pst-color-primary)">',
            *arcs,
            "</g>",
            *names,
            "</svg>",
            "</div>",
        ]
    )


def syllabus(unit: str, *sittings: str) -> str:
    """Each sitting is like "05,06*": its chapters, starred if handed in."""
    course = {chapter.number: chapter for chapter in chapters()}
    rows, totals = [], []
    for index, sitting in enumerate(sittings, start=1):
        chosen = [(course[n[:2]], "*" in n) for n in sitting.split(",")]
        study = sum(c.study_minutes for c, _ in chosen)
        graded = sum(c.graded_minutes for c, marked in chosen if marked)
        names = "; ".join(f"{c.number} {c.title}" for c, _ in chosen)
        totals.append((study, graded, study + graded))
        rows.append([index, names, *totals[-1]])
    sums = (f"{sum(column):,}" for column in zip(*totals, strict=True))
    header = [unit, "Chapters", "Study", "Graded", "Total"]
    return table(header, [*rows, ["All", "", *sums]])
