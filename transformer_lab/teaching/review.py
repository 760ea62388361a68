"""One page of the written answers, on which students' text stays text."""

from html import escape
from typing import Any
from xml.etree.ElementTree import tostring

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

from transformer_lab.teaching.grades import Grade

HEAD = """\
<!doctype html><html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Written answers</title>
<style>
body { font: 1rem/1.5 system-ui; max-width: 46rem; margin: 2rem auto }
article { border: 1px solid #999; padding: 0 1rem; overflow: auto }
img { max-width: 100% }
td, th { padding: 0 .5rem }
</style>"""


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Only pasted images. Firefox loads files despite our policy."""
        return url.startswith("data:image/")


def _equation(latex: str, options: Any = None) -> str:
    try:
        if "\\def" in latex or "\\new" in latex:  # a macro may never end
            raise ValueError
        math = convert_to_element(latex)
    except Exception:  # the library has an error for each slip in LaTeX
        return f"<code>{escape(latex)}</code>"
    for element in math.iter():
        for name in ("href", "style", "class"):
            element.attrib.pop(name, None)
    # The library's own `convert` would let a student's <tags> through.
    return tostring(math, encoding="unicode").replace("&amp;#x", "&#x")


def page(grades: list[Grade]) -> bytes:
    markdown = _Markdown("js-default").disable(["link", "autolink"])
    markdown.use(amsmath_plugin, renderer=_equation)
    markdown.use(
        dollarmath_plugin,
        renderer=_equation,
        allow_labels=False,
        double_inline=True,
    )
    parts = [HEAD]
    for q in (q for q in grades[0].assignment.questions if q.text):
        parts.append(f"<h1>{q.name}, out of {q.points:g}</h1>")
        parts.append(markdown.render(q.text))
        for grade in (each for each in grades if q.name in each.written):
            answer = markdown.render(grade.written[q.name] or "*Not found.*")
            parts.append(f"<h2>{escape(grade.submission)}</h2>")
            parts.append(f"<article>{answer}</article>")
    return "\n".join(parts).encode(errors="replace")
