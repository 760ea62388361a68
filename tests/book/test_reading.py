"""What helps a reader: the glossary, the search, scrolling and printing.

These need only a few pages, so they build a small book of their own.
"""

import re
from collections import Counter

import nbformat
import pypdfium2
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output
from playwright.sync_api import expect

from tools import preview
from tools.browser import PHONE, chromium, served, visit
from tools.pages.terms import all_terms
from transformer_lab.figures.tables import _html

pytestmark = [pytest.mark.slow, pytest.mark.browser]

CHAPTER = "notebooks/06_self_attention.html"
TRIAL = "notebooks/99_trial.html"
PROSE = r"""# Softmax on trial

<details>
<summary>Hint</summary>

A folded perplexity is not its first use.

</details>

We clip a value, and `dropout` is code. A **causal
mask** spans two lines. CLIP has an attention mask, and a [decoder](#sums).
Perplexity comes now, and perplexity again. Tokens end with EOS.

## Sums

The zebra has $\sqrt{d_k}$ stripes and $Q$ legs.

$$a + b$$

$$ TERMS $$
"""
TALL = r"$$\begin{matrix}1\\2\\3\\4\\5\\6\\7\\8\end{matrix}$$"
LONG_LINE = " ".join(f"word{number}" for number in range(60))


def trial_notebook():
    """A chapter with the awkward cases, whatever the real ones now say."""
    wide = " + ".join(f"x_{{{number}}}" for number in range(40))
    table = _html([["a", "b"], ["1", "2"], ["3", "4"]], [True, True])
    outputs = [
        new_output("stream", text=LONG_LINE),
        new_output("display_data", {"text/html": table}),
    ]
    cells = [
        new_markdown_cell(PROSE.replace("TERMS", wide)),
        new_code_cell("report()", outputs=outputs),
        new_markdown_cell("\n\n".join([TALL] * 6)),
        new_markdown_cell("## Far down" + "\n\nA line." * 40),
    ]
    kernel = {"name": "python3", "display_name": "", "language": "python"}
    return nbformat.v4.new_notebook(
        cells=cells, metadata={"kernelspec": kernel}
    )


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    trial = tmp_path_factory.mktemp("notebooks", False) / "99_trial.ipynb"
    nbformat.write(trial_notebook(), trial)
    first, *others = map(
        preview.locate, ["glossary", "06", "chapters/ch06/notes"]
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("TRANSFORMER_LAB_REPOSITORY", raising=False)
        folder = tmp_path_factory.mktemp("small")
        return preview.build(first, folder, *others, trial).parents[1]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_page(book, browser):
    """Opens a page of the book in a new tab, on a phone's screen."""

    def opened(name, prepare="", **options):
        screen = {"width": PHONE, "height": 700}
        page = browser.new_page(viewport=screen, **options)
        page.add_init_script(prepare)
        visit(page, f"{address}/{name}")
        return page

    with served(book) as address:
        yield opened
        for context in browser.contexts:
            context.close()


def article(book, name):
    return BeautifulSoup((book / name).read_text("utf-8"), "lxml").article


def test_every_entry_and_letter_of_the_glossary_has_an_anchor(book):
    page = article(book, "book/glossary.html")
    entries = {entry["id"]: entry.get_text() for entry in page.select("dt")}
    assert len(entries) == len(all_terms())
    assert entries["term-pad"].startswith("PAD")
    for link in page.select(".letters a"):
        section = page.select_one(link["href"])
        initials = {entry.get_text()[0] for entry in section.select("dt")}
        assert {initial.upper() for initial in initials} == {link.get_text()}
    assert len(page.select(".letters a")) == len(page.select("h2")) > 20


def test_only_the_first_visible_use_in_prose_is_linked(book):
    links = article(book, TRIAL).select("a.glossary-term")
    assert [(x.get_text(), x["href"].partition("#")[2]) for x in links] == [
        ("causal\nmask", "term-causal-mask"),
        ("CLIP", "term-clip"),
        ("attention mask", "term-attention-mask"),
        ("Perplexity", "term-perplexity"),
        ("Tokens", "term-token"),
        ("EOS", "term-eos"),
    ]


def test_a_real_chapter_links_to_entries_that_exist(book):
    glossary = article(book, "book/glossary.html")
    links = article(book, CHAPTER).select("a.glossary-term")
    uses = Counter(link["href"].partition("#")[2] for link in links)
    assert (
        uses["term-value"] == uses["term-softmax"] == max(uses.values()) == 1
    )
    assert all(glossary.find("dt", id=anchor) for anchor in uses)


def test_an_unpublished_chapter_explains_colab_and_the_wheel(book):
    advice = article(book, CHAPTER).select_one(".launch + p").get_text()
    assert "Colab" in advice and "The wheel is" in advice


def test_hovering_shows_the_definition_and_a_click_follows_it(open_page):
    page = open_page(TRIAL)
    term, box = (
        page.get_by_role("link", name="EOS"),
        page.locator("#definition"),
    )
    term.hover()
    expect(box).to_contain_text("ends a sentence")
    page.keyboard.press("Escape")
    expect(box).to_be_hidden()
    term.click()
    page.wait_for_url("**/glossary.html#term-eos")


def test_a_tap_shows_the_definition_and_stays_on_the_page(open_page):
    page = open_page(TRIAL, has_touch=True)
    box = page.locator("#definition")
    page.get_by_role("link", name="EOS").tap()
    expect(box).to_be_in_viewport(ratio=1)
    assert page.url.endswith(TRIAL)
    page.locator(".launch-help").tap(position={"x": 5, "y": 5})
    expect(box).to_be_hidden()
    page.get_by_role("link", name="EOS").tap()
    box.get_by_role("link").tap()
    page.wait_for_url("**/glossary.html#term-eos")


def test_a_search_lists_each_page_once_and_the_notes_last(open_page):
    page = open_page("search.html?q=self-attention")
    page.get_by_text("Search finished").wait_for()
    links = page.locator("ul.search > li > a").all()
    pages = [link.get_attribute("href").partition("#")[0] for link in links]
    assert pages[0] == CHAPTER and len(set(pages)) == len(pages)
    assert links[-1].inner_text().startswith("Teaching notes: 06")


def test_an_excerpt_has_no_tex(open_page):
    excerpt = open_page("search.html?q=zebra").locator("ul.search .context")
    excerpt.wait_for()
    assert "has [formula] stripes and Q legs" in excerpt.inner_text()
    assert "\\" not in excerpt.inner_text()


def test_a_wide_equation_says_that_it_scrolls(open_page):
    page = open_page(TRIAL)
    narrow, wide = page.locator("div.math").all()[:2]
    expect(wide).to_have_class(re.compile("more-right"))
    expect(narrow).not_to_have_class(re.compile("more-right"))
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    wide.locator("mjx-container").evaluate("x => x.scrollLeft = x.scrollWidth")
    expect(wide).not_to_have_class(re.compile("more-right"))
    cell = page.locator(".lab-table td").first
    expect(cell).to_have_css("border-bottom-width", "1px")


def test_a_link_lands_on_its_section_after_the_maths_is_typeset(open_page):
    # Chromium makes up for growth above the window. Not every browser does.
    without_anchoring = """addEventListener("DOMContentLoaded", () =>
        document.body.style.overflowAnchor = "none")"""
    page = open_page(f"{TRIAL}#far-down", without_anchoring)
    page.wait_for_function(
        "Math.abs(document.querySelector(':target')"
        ".getBoundingClientRect().top - 64) < 30"
    )


def printed(page):
    """The text that lies on the paper, and a picture of the first sheet."""
    sheets = list(pypdfium2.PdfDocument(page.pdf(format="A4")))
    text = " ".join(x.get_textpage().get_text_bounded() for x in sheets)
    return " ".join(text.split()), sheets[0].render().to_pil()


def test_a_printed_chapter_has_no_solution_and_no_buttons(open_page):
    text, _ = printed(open_page(CHAPTER))
    assert "def my_attention(" in text and "Takeaways" in text
    for name in ("attention_weights", "attention", "self_attention"):
        assert f"def {name}(" not in text
    for button in ("Download notebook", "Show the", "Back to top", "Previous"):
        assert button not in text


def test_long_lines_are_printed_whole_and_the_theme_is_light(open_page):
    dark = open_page(TRIAL, color_scheme="dark")
    text, picture = printed(dark)
    assert LONG_LINE in text
    _, light = printed(open_page(TRIAL, color_scheme="light"))
    assert picture.tobytes() == light.tobytes()
    expect(dark.locator("html")).to_have_attribute("data-theme", "dark")
