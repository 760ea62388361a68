"""Build decks in build/slides, without building the book."""

import argparse
import sys
from pathlib import Path

import nbformat

from tools import ROOT
from tools.browser import chromium
from tools.notebooks.course import Chapter, chapters
from tools.slides import deck, looking
from tools.slides.page import page
from transformer_lab.errors import LabError

FOLDER = ROOT / "build/slides"


def build(chapter: Chapter) -> Path:
    notebook = nbformat.read(chapter.path, as_version=4)
    path = FOLDER / f"{chapter.path.stem}.html"
    FOLDER.mkdir(parents=True, exist_ok=True)
    path.write_text(page(chapter, deck(chapter, notebook)), encoding="utf-8")
    print(path)
    return path


def inspect(decks: list[Path]) -> list[str]:
    found = []
    with chromium() as browser:
        tab = browser.new_page()
        for path in decks:
            looking.project(tab, path)
            found += [f"{path.stem}: {fault}" for fault in looking.faults(tab)]
            looking.contact_sheet(tab, path.with_suffix(".png"))
            print(path.with_suffix(".png"))
    return found


def main() -> None:
    parser = argparse.ArgumentParser("tools.slides", description=__doc__)
    parser.add_argument("chapters", nargs="*", help="such as 06; default: all")
    parser.add_argument(
        "--sheet",
        action="store_true",
        help="also make a contact sheet, and report what does not fit",
    )
    options = parser.parse_args()
    try:
        known = {chapter.number: chapter for chapter in chapters()}
        numbers = [number.zfill(2) for number in options.chapters or known]
        if unknown := [number for number in numbers if number not in known]:
            raise LabError(f"There is no chapter {unknown[0]}.")
        decks = [build(known[number]) for number in numbers]
        if options.sheet and (faults := inspect(decks)):
            sys.exit("\n".join(faults))
    except LabError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
