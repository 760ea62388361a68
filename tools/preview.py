"""Build one page of the book and photograph it at desktop and phone width."""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

from PIL import Image

from tools import ROOT
from tools.browser import DESKTOP, PHONE, chromium, visit
from transformer_lab.errors import LabError

JUPYTER_BOOK = Path(sys.executable).with_name("jupyter-book")
ARTICLE_ONLY = """
* {transition: none !important; scroll-behavior: auto !important}
.bd-header-article, .skip-link, #pst-back-to-top {display: none !important}
.bd-sidebar-primary, .bd-sidebar-secondary {opacity: 0}
"""
TILE_HEIGHT = 1100
ACROSS = {DESKTOP: 2, PHONE: 3}  # strips of the page, side by side in a tile


def locate(name: str) -> Path:
    name = name.removeprefix("book/").removesuffix(".md")
    patterns = f"notebooks/{name}*.ipynb", f"book/{name}.md", f"{name}.md"
    for pattern in patterns:
        if found := sorted(ROOT.glob(pattern)):
            return found[0]
    raise LabError(f"No chapter or page in book/ is called {name}.")


def copy_page(source: Path, folder: Path) -> Path:
    """Copy a page into a small book. Returns its path within the book."""
    page = Path(source.parent.name, source.name)
    if source.is_relative_to(ROOT):
        page = source.relative_to(ROOT)
    (folder / page).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, folder / page)
    return page


def build(source: Path, folder: Path, *others: Path) -> Path:
    """Build a book of a few pages in `folder`. Returns the first's HTML."""
    page = copy_page(source, folder)
    contents = f"root: {page.as_posix()}\n"
    if others:
        files = [{"file": copy_page(x, folder).as_posix()} for x in others]
        contents += f"entries: {json.dumps(files)}\n"
    shutil.copytree(ROOT / "book/_static", folder / "book/_static")
    for image in ROOT.glob("book/**/*.*"):
        if image.suffix in (".png", ".svg"):
            copy = folder / image.relative_to(ROOT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(image, copy)
    (folder / "_toc.yml").write_text(contents)
    result = subprocess.run(
        [
            JUPYTER_BOOK,
            "build",
            "-nq",
            folder,
            "--path-output",
            folder,
            "--config",
            ROOT / "_config.yml",
        ],
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise LabError(result.stderr)
    for line in result.stderr.splitlines():
        # Links to other pages cannot resolve in a book of one.
        if "xref_missing" not in line and "reference" not in line:
            print(line)
    return folder / "_build/html" / page.with_suffix(".html")


def tiles(picture: Path, across: int) -> list[Path]:
    """Cut a tall screenshot into tiles that can be read without zooming."""
    paths: list[Path] = []
    with Image.open(picture) as tall:
        tops = range(0, tall.height, TILE_HEIGHT)
        for first in range(0, len(tops), across):
            strips, pitch = tops[first : first + across], tall.width + 16
            tile = Image.new("RGB", (pitch * len(strips), TILE_HEIGHT), "grey")
            for index, top in enumerate(strips):
                bottom = min(top + TILE_HEIGHT, tall.height)
                tile.paste(
                    tall.crop((0, top, tall.width, bottom)),
                    (index * pitch, 0),
                )
            paths.append(picture.with_stem(f"{picture.stem}_{len(paths) + 1}"))
            tile.save(paths[-1], compress_level=1)
    picture.unlink()
    return paths


def photograph(html: Path, folder: Path, dark: bool, unfold: bool) -> None:
    with chromium() as browser:
        page = browser.new_page(color_scheme="dark" if dark else "light")
        page.on("pageerror", lambda error: print("Script error:", error))
        visit(page, html.as_uri())
        page.add_style_tag(content=ARTICLE_ONLY)
        if unfold:
            page.eval_on_selector_all(
                "article details", "all => all.forEach(d => d.open = true)"
            )
        for text in page.locator("mjx-merror").all_inner_texts():
            print("Bad maths:", text)
        for name, width in (("desktop", DESKTOP), ("phone", PHONE)):
            page.set_viewport_size({"width": width, "height": 900})
            if page.evaluate("document.documentElement.scrollWidth") > width:
                print(f"The page scrolls sideways at {name} width.")
            picture = folder / f"{name}.png"
            page.locator("article.bd-article").screenshot(path=picture)
            print(*tiles(picture, ACROSS[width]), sep="\n")
            if width == DESKTOP:
                figures = page.locator("article img:visible").all()
                for number, figure in enumerate(figures, 1):
                    picture = folder / f"figure_{number}.png"
                    figure.screenshot(path=picture)
                    print(picture)


def main() -> None:
    parser = argparse.ArgumentParser("tools.preview", description=__doc__)
    parser.add_argument("page", help="a chapter (06) or a page (setup)")
    parser.add_argument("--dark", action="store_true", help="the dark theme")
    parser.add_argument("--unfold", action="store_true", help="open all folds")
    options = parser.parse_args()
    try:
        source = locate(options.page)
        folder = ROOT / "build/preview" / source.stem
        shutil.rmtree(folder, ignore_errors=True)
        html = build(source, folder)
        photograph(html, folder, options.dark, options.unfold)
    except LabError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
