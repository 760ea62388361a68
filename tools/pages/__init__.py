"""Fill the generated blocks of the contents, the README and the book's pages.

Run with: python -m tools.pages   (`make refresh` does)

A block stands between `<!-- NAME ARGUMENT... -->` and `<!-- end -->`, where
NAME is a function of `chapter_tables` or `result_tables`. In YAML, each of the
two lines is a comment.
"""

import re
from pathlib import Path

from tools import ROOT
from tools.pages import chapter_tables, result_tables

BLOCK = re.compile(
    r"(?ms)^((?:# )?<!-- (\w+)([^\n]*) -->).*?^((?:# )?<!-- end -->)"
)


def filled(page: str) -> str:
    def fill(match: re.Match[str]) -> str:
        opening, name, arguments, closing = match.groups()
        make = (vars(chapter_tables) | vars(result_tables))[name]
        return f"{opening}\n\n{make(*arguments.split())}\n\n{closing}"

    return BLOCK.sub(fill, page)


def stale() -> dict[Path, str]:
    """Each page that has drifted from its sources, and what it should say."""
    paths = [ROOT / "_toc.yml", ROOT / "README.md", *ROOT.glob("book/**/*.md")]
    texts = {path: path.read_text("utf-8") for path in paths}
    return {
        path: fresh
        for path, text in texts.items()
        if (fresh := filled(text)) != text
    }


def write() -> None:
    for path, text in stale().items():
        path.write_text(text, "utf-8")
        print(f"Wrote {path.relative_to(ROOT)}")
