"""The directive `attention-viewer`, whose lines are the sentences to show.

It runs the everyday model during the build, so it always shows its weights.
"""

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective


class AttentionViewer(SphinxDirective):
    has_content = True

    def run(self) -> list[nodes.Node]:
        # Importing torch takes seconds, which other pages' previews can skip.
        from transformer_lab import Translator
        from transformer_lab.figures.explore.attention import attention_viewer

        self.env.note_reread()  # new weights leave the page unchanged
        viewer = attention_viewer(
            list(self.content), Translator.load(device="cpu")
        )
        return [nodes.raw(text=viewer.html(), format="html")]


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("attention-viewer", AttentionViewer)
    return {"parallel_read_safe": True}
