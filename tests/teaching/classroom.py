"""Students' files, for the tests of grading."""

import csv
import io
import json
import zipfile

from transformer_lab.teaching.notebooks import ANSWER

HEAD = "import torch\nfrom transformer_lab import check"
RIGHT = """\
def my_attention_weights(query, key):
    return (query @ key.mT / key.size(-1) ** 0.5).softmax(-1)"""
WRONG = RIGHT.replace(" / key.size(-1) ** 0.5", "")
CHECK = 'check("attention_weights", my_attention_weights)'


def notebook(*cells):
    """A cell that begins with `md ` or `<!--` is Markdown."""
    listed = [
        {
            "cell_type": "markdown"
            if text.startswith(("md ", "<!--"))
            else "code",
            "source": text.removeprefix("md "),
        }
        for text in cells
    ]
    return json.dumps({"cells": listed}).encode()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, bytes) else content.encode()
        (folder / name).write_bytes(data)
    return folder


def rows_of(path, **options):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **options))


def save_rows(path, rows, **options):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **options)
        writer.writeheader()
        writer.writerows(rows)


EXAM = """
title = "Midterm"
problems = ["mine.py"]

[[question]]
name = "attention_weights"
points = 3

[[question]]
name = "halved"
points = 1.5

[[question]]
name = "why"
points = 2
text = "Why divide by the root of $d_k$?"
"""
MINE = """
import torch
from transformer_lab.exercises import Exercise

def my_halved(x):
    raise NotImplementedError

def halved(x):
    return x * 0.5

EXERCISES = [
    Exercise("halved", stub=my_halved, solution=halved, statement="Halve x.",
             cases=lambda: [torch.ones(2), torch.randn(3)])
]
"""
MARK = "<!-- transformer-lab assignment, format 2, paper midterm -->"
HALVED = "def my_halved(x):\n    return x / 2"
FULL, PART = notebook(MARK, RIGHT, HALVED), notebook(MARK, WRONG, HALVED)
ESSAY = notebook(
    MARK, RIGHT, f"md {ANSWER.format('why')}\n=Variance.", "md More."
)
