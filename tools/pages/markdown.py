"""Markdown for generated blocks."""

from collections.abc import Iterable
from typing import Any


def table(header: list[str], rows: Iterable[list[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(str(x).replace("|", r"\|") for x in line) + " |"
        for line in lines
    )
