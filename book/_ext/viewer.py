"""The everyday model in the book's pages, exported afresh by each build.

`translator` is the front page's box; its lines are the fixed examples.
`stage NAME` is a stage of "Follow a sentence". The first, `sentence`, takes as
its line the example that all of them show until the model is downloaded.
The role `size` gives one of the model's sizes, so that the text types none.
"""

import json
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective, SphinxRole

if TYPE_CHECKING:
    from transformer_lab import Translator

FOLDER = "translator"  # in _static
VIEW = {"token": 2, "step": 5}  # what the page's prose describes first


@cache
def everyday() -> "Translator":
    # Importing torch takes seconds, which other pages' previews can skip.
    from transformer_lab import Translator

    return Translator.load(device="cpu")


class Box(SphinxDirective):
    has_content = True

    def run(self) -> list[nodes.Node]:
        from transformer_lab.figures.explore.attention import attention_viewer
        from transformer_lab.web.export import stage

        self.env.note_reread()  # new weights leave the page unchanged
        viewer = attention_viewer(list(self.content), everyday())
        html = stage("translate", viewer.html())
        return [nodes.raw(text=html, format="html", scripts=["page.js"])]


class Stage(SphinxDirective):
    has_content, required_arguments = True, 1

    def run(self) -> list[nodes.Node]:
        from tools.pages.example import follow
        from transformer_lab.web.export import stage

        self.env.note_reread()
        node = nodes.raw(text=stage(self.arguments[0]), format="html")
        if self.content:
            example = follow(everyday(), self.content[0]) | {"view": VIEW}
            node["example"] = json.dumps(example, separators=(",", ":"))
            node["scripts"] = ["example.js", "page.js"]
        return [node]


class Size(SphinxRole):
    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        model = everyday().model
        sizes = asdict(model.config)
        parameters = sum(each.numel() for each in model.parameters())
        sizes["million_parameters"] = round(parameters / 1e6, 1)
        sizes["d_k"] = sizes["width"] // sizes["heads"]
        sizes["root_d_k"] = round(sizes["d_k"] ** 0.5, 1)
        for stack in ("encoder", "decoder"):
            sizes[f"{stack}_heads"] = sizes[f"{stack}_layers"] * sizes["heads"]
        self.env.note_reread()
        return [nodes.Text(f"{sizes[self.text]:,g}")], []


def add_scripts(
    app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any
) -> None:
    for node in tree.findall(nodes.raw) if tree else ():
        if "scripts" not in node:
            continue
        from transformer_lab.web.scripts import scripts

        files = scripts(everyday())
        if example := node.get("example"):
            source = f"window.transformerLabExample = {example};"
            files["example.js"] = source.encode()
        folder = Path(app.outdir, "_static", FOLDER)
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
        for name in node["scripts"]:
            app.add_js_file(f"{FOLDER}/{name}", loading_method="defer")


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("translator", Box)
    app.add_directive("stage", Stage)
    app.add_role("size", Size())
    app.connect("html-page-context", add_scripts)
    return {"parallel_read_safe": True}
