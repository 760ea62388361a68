"""Written answers: wherever they were typed, and the page that shows them."""

import base64
import io
import json

import pytest
from bs4 import BeautifulSoup
from PIL import Image

from tests.teaching.classroom import MARK, RIGHT, notebook, rows_of, zipped
from transformer_lab.teaching.notebooks import ANSWER

QUESTION = "## `why` (2 points)\n\nWhy divide by the root of $d_k$?"
PROMPT = ANSWER.format("why")
QUOTED = 'The docstring """Give...""" hides it: # no.'


def written(*texts):
    return notebook(MARK, RIGHT, *(f"md {text}" for text in texts))


def test_an_answer_is_found_wherever_it_was_typed(run, tmp_path):
    commented = f"{MARK}\n{QUESTION}\n{PROMPT}\n{QUOTED}".replace("\n", "\n# ")
    escaped = QUOTED.replace('"', '\\"')
    files = {
        "a.ipynb": written(f"{QUESTION}\n\n{QUOTED}", PROMPT),
        "b.ipynb": written(f"{QUESTION} {QUOTED}", PROMPT),
        "c.ipynb": written(QUESTION, QUOTED, PROMPT),
        "d.ipynb": written(QUESTION, f"{PROMPT}\n{QUOTED}"),
        "e.ipynb": written(QUESTION, PROMPT, QUOTED),
        "f.ipynb": written(QUESTION, QUOTED),
        "g.ipynb": written(f"{PROMPT} {QUOTED}"),
        "h.py": f'"""{MARK}\n{QUESTION}\n\n{PROMPT}\n{escaped}\n"""\n{RIGHT}',
        "i.py": f"{RIGHT}\n# {commented}",
        "j.ipynb": written(QUESTION, PROMPT),
    }
    rows = run(files, written=True)
    answers = [row["answer"] for row in rows_of(tmp_path / "m_written.csv")]
    assert answers == [QUOTED] * 9 + [""]
    assert {row["why"] for row in rows.values()} == {""}
    assert "no written answer" in rows["j.ipynb"]["needs your attention"]


def test_answers_in_two_files_are_both_shown(run, tmp_path):
    both = {f"{n}.ipynb": written(f"{PROMPT} Try {n}.") for n in (1, 2)}
    run({"a.zip": zipped(both)}, written=True)
    [row] = rows_of(tmp_path / "m_written.csv")
    assert "Try 1." in row["answer"] and "2.ipynb] ¶ Try 2." in row["answer"]


@pytest.fixture
def page(run, tmp_path):
    picture = io.BytesIO()
    Image.new("RGB", (30, 20), "teal").save(picture, "png")
    data = base64.b64encode(picture.getvalue()).decode()
    text = r"""
It is **stable**: $\sqrt{d_k}$, and
$$\frac{a}{b} < \alpha$$

![plot](attachment:image.png) ![far](far.png) [link](javascript:f())

<script>document.title = 'ran'</script><img src=x onerror="f()">
$\text{<img src=x onerror=f()>} \href{javascript:f()}{x}$ $\frac{$
"""
    work = json.loads(written(QUESTION, PROMPT + text))
    work["cells"][-1]["attachments"] = {"image.png": {"image/png": data}}
    run({"<b>a.ipynb": json.dumps(work)}, written=True)
    assert data not in (tmp_path / "m_written.csv").read_text()
    return tmp_path / "m_written.html"


def test_the_page_renders_answers_and_keeps_text_as_text(page):
    soup = BeautifulSoup(page.read_bytes(), "html.parser")
    assert soup.h2.text == "<b>a.ipynb"
    answer = soup.article
    assert answer.strong and answer.msqrt and answer.mfrac
    assert "α" in answer.text and "<script>" in answer.text
    assert not soup.select("script, a, [onerror], [href]")
    assert answer.img["src"].startswith("data:image/png")


def test_a_browser_shows_the_image_and_loads_no_other(page, browser):
    Image.new("RGB", (9, 9)).save(page.with_name("far.png"))
    tab = browser.new_page()
    tab.goto(page.as_uri())
    widths = tab.evaluate("[...document.images].map(i => i.naturalWidth)")
    assert widths == [30] and tab.title() == "Written answers"
    tab.close()
