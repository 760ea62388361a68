"""Diagrams for chapter 13, Decoding."""

from tools.drawing import SMALL, Drawing
from transformer_lab.figures.palette import ACCENT, KEY, MUTED, QUERY, VALUE

_TOY = {
    "": {"der": 0.55, "das": 0.45},
    "der": {"alte": 0.65, "Wagen": 0.35},
    "der alte": {"Wagen": 0.55, "Pkw": 0.45},
    "das": {"Auto": 0.52, "alte": 0.48},
    "das alte": {"Auto": 1.0},
}


def _probability(prefix: str) -> float:
    before, _, word = prefix.rpartition(" ")
    return _probability(before) * _TOY[before][word] if prefix else 1.0


def translation_tree() -> Drawing:
    """Every translation that the toy model can write."""
    sheet = Drawing(
        360,
        "A tree of five translations of 'the old car', with a probability on "
        "each branch. The likeliest branch at every fork leads to 'der alte "
        "Wagen', with probability 0.20. But 'das Auto' has 0.23 and 'das "
        "alte Auto' has 0.22.",
    )
    places = {
        "": (42, 208),
        "der": (138, 141),
        "das": (138, 275),
        "der alte": (240, 101),
        "der Wagen": (240, 181),
        "das Auto": (240, 245),
        "das alte": (240, 315),
        "der alte Wagen": (346, 70),
        "der alte Pkw": (346, 132),
        "das alte Auto": (346, 315),
    }
    boxes = {}
    for prefix, (x, y) in places.items():
        before, _, word = prefix.rpartition(" ")
        greedy = "der alte Wagen".startswith(prefix)
        colour = ACCENT if greedy else MUTED
        label = f"{word}\n{_TOY[before][word]:.2f}" if word else "<bos>"
        box = sheet.box(x, y, label, colour, width=66, height=48)
        boxes[prefix] = box
        if prefix:
            start = boxes[before].right
            sheet.arrow(start, box.left, colour=colour, weight=1.6 + greedy)
        if prefix not in _TOY:
            sheet.line(box.right, (400, y), dashed=True, weight=1)
            sheet.text(424, y, f"{_probability(prefix):.2f}", bold=True)
    sheet.text(14, 26, "“the old car”", bold=True, anchor="start")
    sheet.text(14, 50, "amber: the greedy path", ACCENT, anchor="start")
    sheet.text(420, 30, "whole\nsentence", MUTED, size=SMALL)
    return sheet


def beam_of_two() -> Drawing:
    """The candidates at each step, with the survivors first."""
    sheet = Drawing(
        440,
        "Beam search with a beam of two. Step 1 keeps der and das. Step 2 "
        "keeps 'der alte' and 'das Auto', and drops 'das alte' and 'der "
        "Wagen'. In step 3 'das Auto' finishes with probability 0.23, 'der "
        "alte Wagen' stays live with 0.20, and 'der alte Pkw' is dropped.",
    )
    sheet.text(230, 24, "a beam of 2 (amber: kept; dashed: dropped)", MUTED)
    live = {"": sheet.box(230, 66, "<bos>", ACCENT, width=104, height=30)}
    for y, width in [(150, 104), (262, 104), (374, 136)]:
        grown = [
            (_probability(prefix) * share, f"{prefix} {word}".strip(), parent)
            for prefix, parent in live.items()
            for word, share in _TOY.get(prefix, {"<eos>": 1.0}).items()
        ]
        bar = sorted(share for share, _, _ in grown)[-2]
        live = {}
        for place, (share, text, parent) in enumerate(grown):
            kept = share >= bar
            colour = ACCENT if kept else MUTED
            x = 230 + (place - (len(grown) - 1) / 2) * (width + 8)
            label = f"{text}\n{share:.2f}"
            box = sheet.box(
                x, y, label, colour, width=width, height=54, dashed=not kept
            )
            sheet.arrow(parent.bottom, box.top, colour=colour, weight=1 + kept)
            if "<eos>" in text:
                sheet.text(x, y + 44, "finished", bold=True)
            elif kept:
                live[text] = box
    return sheet


def key_value_cache() -> Drawing:
    """What one step computes, and what it only reads."""
    sheet = Drawing(
        350,
        "One cached decoding step, in one layer. The keys and values of BOS, "
        "das and alte are read from the cache. Only the newest token, Auto, "
        "gets a new query, key and value. Its query meets all four keys, "
        "which is the last row of the causal triangle.",
    )
    words = sheet.tokens(270, 36, ["<bos>", "das", "alte", "Auto"], step=84)
    old = []
    for y, name, colour in [(116, "key", KEY), (164, "value", VALUE)]:
        sheet.text(48, y, f"{name}s", colour, bold=True)
        for i, word in enumerate(words):
            label = f"*{name[0]}*_{{{i}}}"
            box = sheet.box(word.x, y, label, colour, width=52, dashed=i < 3)
            old += [box] * (i < 3)
    sheet.group(*old, label="read from the cache", pad=9)
    newest = words[-1]
    sheet.arrow(newest.bottom, (newest.x, 98))
    sheet.text(newest.x - 8, 76, "new", ACCENT, bold=True, anchor="end")
    query = sheet.box(newest.x, 262, "*q*_{3}", QUERY, width=52)
    sheet.arrow(newest.right, (448, 36), (448, 262), query.right)
    attend = sheet.box(228, 262, "attend: one row", ACCENT, width=200)
    sheet.arrow(query.left, attend.right, colour=QUERY, weight=2.4)
    for i, word in enumerate(words):
        end = attend.at(0.15 + 0.24 * i, 0)
        sheet.arrow((word.x, 182), (word.x, 198), end)
    sheet.arrow(attend.bottom, (228, 310))
    sheet.text(228, 326, "the output for “Auto”; the old ones are not needed")
    return sheet
