"""The book's diagrams, which ship as the SVG that `make refresh` writes."""

import base64
from difflib import get_close_matches
from html import escape
from pathlib import Path
from xml.etree import ElementTree

from transformer_lab.errors import LabError
from transformer_lab.figures.output import publish

FOLDER = Path(__file__).parents[1] / "assets" / "diagrams"


def diagram(name: str) -> None:
    """Display one of the book's diagrams."""
    files = {path.stem: path for path in FOLDER.glob("*/*.svg")}
    if name not in files:
        near = get_close_matches(name, files, 1)
        advice = f" Did you mean {near[0]!r}?" if near else ""
        raise LabError(f"There is no diagram called {name!r}.{advice}")
    svg = files[name].read_text("utf-8")
    sheet = ElementTree.fromstring(svg)
    alt = sheet.findtext("{*}title", "")
    # JupyterLab hides the SVG of a notebook that it has not run, but it
    # does show an <img>.
    image = (
        f'<img class="lab-diagram" alt="{escape(alt)}" '
        f'width="{float(sheet.attrib["width"]) * 1.1:.0f}" '
        'style="max-width:100%" src="data:image/svg+xml;base64,'
        f'{base64.b64encode(svg.encode()).decode()}">'
    )
    publish(
        {"text/html": image, "image/svg+xml": svg, "text/plain": alt},
        {"alt": alt},
    )
