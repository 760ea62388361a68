"""Draw a chapter's diagrams, and report labels that will not read.

Run with: python -m tools.diagrams 06

Each public function of chapters/chNN/diagrams.py takes nothing and returns a
`Drawing`. It ships as an SVG file of the same name.
"""

import argparse
import inspect
import runpy
import sys
from pathlib import Path

from tools import CHAPTERS
from tools.browser import chromium
from transformer_lab.figures.diagrams import FOLDER

# Runs in the browser, which alone knows how wide a label is.
FAULTS = """svg => {
  const sheet = svg.getBoundingClientRect(), faults = [];
  const labels = [...svg.querySelectorAll("text")].map(text => ({
    words: JSON.stringify(text.textContent),
    box: text.getBoundingClientRect(),
    pixels: text.getAttribute("font-size") * 340 / sheet.width,
  }));
  labels.forEach(({words, box, pixels}, index) => {
    if (box.left < sheet.left || box.right > sheet.right
        || box.top < sheet.top || box.bottom > sheet.bottom)
      faults.push(`${words} runs off the sheet`);
    if (pixels < 10) faults.push(`${words} is too small for a phone`);
    for (const {words: other, box: next} of labels.slice(index + 1))
      if (Math.min(box.right, next.right) > Math.max(box.left, next.left) + 1
          && Math.min(box.bottom, next.bottom)
             > Math.max(box.top, next.top) + 6)
        faults.push(`${words} overlaps ${other}`);
  });
  return faults;
}"""


def draw(chapter: str) -> dict[str, str]:
    """A chapter's diagrams as SVG documents, by name."""
    path = CHAPTERS / f"ch{chapter}" / "diagrams.py"
    found = runpy.run_path(str(path), run_name="diagrams")
    return {
        name: function().svg()
        for name, function in found.items()
        if inspect.isfunction(function)
        and function.__module__ == "diagrams"
        and not name.startswith("_")
    }


def shipped(chapter: str) -> dict[str, str]:
    files = (FOLDER / f"ch{chapter}").glob("*.svg")
    return {file.stem: file.read_text("utf-8") for file in files}


def write(chapter: str) -> None:
    drawings, folder = draw(chapter), FOLDER / f"ch{chapter}"
    folder.mkdir(parents=True, exist_ok=True)
    for name in shipped(chapter).keys() - drawings.keys():
        (folder / f"{name}.svg").unlink()
    for name, svg in drawings.items():
        (folder / f"{name}.svg").write_text(svg, "utf-8")


def render(drawings: dict[str, str], file: Path) -> list[str]:
    """Save named SVG documents side by side; return the faults found."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with chromium() as browser:
        page = browser.new_page(
            viewport={"width": 1500, "height": 100}, device_scale_factor=1.25
        )
        page.set_content(
            '<body style="background:#333;display:inline-flex;gap:12px;'
            'flex-wrap:wrap;align-items:start;padding:12px;margin:0">'
            + "".join(drawings.values())
        )
        page.locator("body").screenshot(path=file)
        sheets = zip(drawings, page.locator("svg").all(), strict=True)
        return [
            f"{name}: {fault}"
            for name, sheet in sheets
            for fault in sheet.evaluate(FAULTS)
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    numbers = sorted(folder.name[2:] for folder in CHAPTERS.glob("ch*"))
    parser.add_argument("chapter", choices=numbers, metavar="NN")
    chapter = parser.parse_args().chapter
    file = Path("_build", "diagrams", f"{chapter}.png")
    faults = render(draw(chapter), file)
    print(*faults, file, sep="\n")
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
