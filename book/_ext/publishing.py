"""Offer each chapter as a notebook, as slides and, given an address, in Colab.

The address is the environment variable TRANSFORMER_LAB_REPOSITORY: the
OWNER/NAME of a GitHub repository whose gh-pages branch holds the built site.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
from docutils import nodes
from hatchling.builders.wheel import WheelBuilder
from sphinx.application import Sphinx
from sphinx.errors import ConfigError

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tools import ROOT
from tools.notebooks.setup_cell import set_address
from tools.slides import slides
from tools.slides.page import MATHJAX
from transformer_lab import __version__
from transformer_lab.teaching.notebooks import without_links

WHEEL = f"transformer_lab-{__version__}-py3-none-any.whl"
COLAB = "https://colab.research.google.com/github/{}/blob/gh-pages/notebooks"
SHARED = "mathjax.js"  # beside the decks, so that their folder works alone
UNPUBLISHED = """<p class="launch-help">To run this chapter in
<a href="https://colab.research.google.com">Colab</a>, download the notebook
and the wheel. The wheel is the course's Python package, in one file. In Colab,
choose <em>File</em>, then <em>Upload notebook</em>. Then drag the wheel into
the <em>Files</em> panel.</p>"""


def repository() -> str:
    name = os.environ.get("TRANSFORMER_LAB_REPOSITORY", "")
    if name and not re.fullmatch(r"[\w.-]+/[\w.-]+", name):
        raise ConfigError(
            f"TRANSFORMER_LAB_REPOSITORY must be OWNER/NAME, not {name!r}."
        )
    return name


def add_buttons(app: Sphinx, tree: nodes.document) -> None:
    folder, _, name = app.env.docname.partition("/")
    title = tree.next_node(nodes.title)
    if folder != "notebooks" or not title:
        return
    links = [
        f'<a href="{name}.ipynb" download>Download notebook</a>',
        f'<a href="../{WHEEL}" download>Package wheel</a>',
    ]
    if name != "primer":
        links.append(f'<a href="../slides/{name}.html">Slides</a>')
    if repository():
        address = f"{COLAB.format(repository())}/{name}.ipynb"
        links.insert(0, f'<a href="{address}">Open in Colab</a>')
    bar = f'<nav class="launch" aria-label="Run">{"".join(links)}</nav>'
    if not repository():
        bar += UNPUBLISHED
    title.parent.insert(1, nodes.raw(text=bar, format="html"))


def prepare_for_colab(notebook: nbformat.NotebookNode, name: str) -> None:
    """Colab opens the one file, so nothing in it may be a relative address."""
    head = ["git", "rev-parse", "HEAD"]
    commit = subprocess.check_output(head, cwd=ROOT, text=True).strip()
    set_address(notebook, f"git+https://github.com/{name}@{commit}")
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = re.sub(
                r"\]\((\w+\.ipynb)\)",
                rf"]({COLAB.format(name)}/\1)",
                cell.source,
            ).replace("](../", f"](https://github.com/{name}/blob/HEAD/")


def write_downloads(app: Sphinx, error: Exception | None) -> None:
    if error or app.builder.format != "html":
        return
    site = Path(app.outdir)
    (site / "slides").mkdir(exist_ok=True)
    (site / "slides" / SHARED).write_bytes(MATHJAX.read_bytes())
    (site / ".nojekyll").touch()  # or GitHub Pages leaves out _static
    whole = Path(app.srcdir).resolve() == ROOT  # not a one-page preview
    for path in Path(app.srcdir).glob("notebooks/*.ipynb"):
        notebook = nbformat.read(path, as_version=4)
        if whole and path.stem != "primer":
            deck = site / "slides" / f"{path.stem}.html"
            deck.write_text(slides(notebook, SHARED), encoding="utf-8")
        if repository():
            prepare_for_colab(notebook, repository())
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = without_links(cell.source)
        nbformat.write(notebook, site / "notebooks" / path.name)
    if whole:
        list(WheelBuilder(str(ROOT)).build(directory=str(site)))


def remove_unused_mathjax(app: Sphinx, error: Exception | None) -> None:
    """MathJax comes in many alternative bundles, and the pages load one."""
    used = Path(app.outdir, "_static", app.config.mathjax_path)
    for bundle in used.parent.glob("*.js"):
        if bundle != used:
            bundle.unlink()


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-read", add_buttons)
    app.connect("build-finished", write_downloads)
    app.connect("build-finished", remove_unused_mathjax, priority=900)  # last
    return {"parallel_read_safe": True}
