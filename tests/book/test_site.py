"""The built book: its links, its downloads, and each page in a browser."""

import os
import re
import shutil
import subprocess
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from tools import NOTEBOOKS, ROOT, preview
from tools.browser import DESKTOP, PHONE, chromium, visit
from tools.pages.terms import terms
from transformer_lab.model_folder import read_config
from transformer_lab.translator import SHIPPED

pytestmark = pytest.mark.slow

CHAPTERS = sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb"))
DECKS = [name for name in CHAPTERS if name != "primer"]
PAGES = [f"notebooks/{name}" for name in CHAPTERS] + sorted(
    path.relative_to(ROOT).with_suffix("").as_posix()
    for pattern in ("book/**/*.md", "chapters/*/notes.md")
    for path in ROOT.glob(pattern)
)
# MathJax shows a macro that it does not know in red, with no error.
BAD_MATHS = """
.math:not(:has(mjx-container)), mjx-merror, [data-mml-node=merror],
mjx-mtext[style*=red], [data-mml-node=mtext][fill=red]
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("book")
    subprocess.run(
        [preview.JUPYTER_BOOK, "build", ROOT, "--path-output", folder]
        + ["-W", "-n", "--keep-going", "--all", "-q"],
        env={**os.environ, "TRANSFORMER_LAB_REPOSITORY": ""},
        check=True,
    )
    return folder / "_build/html"


@pytest.fixture(scope="module")
def tab():
    with chromium() as browser:
        yield browser.new_page(reduced_motion="reduce")


@pytest.fixture
def page(tab):
    """A tab in which a script error or an outside request fails the test."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error.message),
        "requestfailed": lambda request: faults.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.route(re.compile("^https?:"), lambda route: route.abort())
    yield tab
    tab.unroute_all()
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == []


def parse(path):
    return BeautifulSoup(path.read_text("utf-8"), "lxml")


@pytest.mark.browser
@pytest.mark.parametrize("name", PAGES)
def test_page_works_in_a_browser(site, page, name):
    page.set_viewport_size({"width": PHONE, "height": 800})
    visit(page, (site / f"{name}.html").as_uri())
    assert page.locator(BAD_MATHS).all_text_contents() == []
    # A dollar sign that is left in the prose is maths that was not parsed.
    prose = page.eval_on_selector(
        "article.bd-article",
        """article => {
            const copy = article.cloneNode(true);
            copy.querySelectorAll("pre, code, script, .cell_output")
                .forEach(part => part.remove());
            return copy.textContent;
        }""",
    )
    assert not re.findall(r".{0,30}\$.{0,30}", prose)

    page.locator(".primary-toggle:visible").click()
    link = page.locator(".bd-sidenav a:visible").first
    expect(link).to_be_visible()
    link.click(trial=True)
    page.keyboard.press("Escape")

    page.eval_on_selector_all(
        "article details", "all => all.forEach(fold => fold.open = true)"
    )
    for width in (PHONE, DESKTOP):
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function(
            "document.documentElement.scrollWidth <= innerWidth", timeout=5000
        )


@pytest.mark.browser
def test_a_search_for_a_term_finds_its_chapter(site, tab):
    # A tab of its own: from disk, the hits' excerpts cannot be fetched.
    page = tab.context.browser.new_page()
    visit(page, (site / "search.html").as_uri() + "?q=layer+normalization")
    first = page.locator("ul.search a").first
    expect(first).to_have_attribute("href", re.compile("09_encoder_layer.*#"))
    wanted = {
        spelling: f"notebooks/{name}"
        for name in CHAPTERS
        for term in terms(name[:2])
        for spelling in term.spellings()
    }
    assert {"layer norm", "autoregressive", "prefill", "seq2seq"} <= {*wanted}
    found = page.evaluate(
        """queries => queries.map(query => Search
            ._performSearch(...Search._parseQuery(query))
            .slice(-3).map(hit => hit[0]))""",
        list(wanted),
    )
    page.close()
    pairs = zip(wanted, found, strict=True)
    assert [query for query, hits in pairs if wanted[query] not in hits] == []


@pytest.mark.browser
def test_on_a_phone_the_drawer_closes_and_wide_text_says_so(site, page):
    page.set_viewport_size({"width": PHONE, "height": 800})
    visit(page, (site / "notebooks/13_decoding.html").as_uri())
    page.locator(".secondary-toggle:visible").click()
    link = page.locator(".page-toc a:visible", has_text="Greedy search")
    link.click()
    expect(link).to_have_count(0)
    expect(page.locator("#greedy-search > h2")).to_be_in_viewport()

    wide = page.locator(".more-right > pre").first.element_handle()
    wide.evaluate("box => box.scrollLeft = box.scrollWidth")
    page.wait_for_function("box => !box.closest('.more-right')", arg=wide)
    assert (
        page.locator(".highlight:not(.more-right) > pre:visible").count() > 1
    )


@pytest.mark.browser
def test_the_front_page_translates_and_leads_to_the_stages(site, page):
    visit(page, (site / "book/welcome.html").as_uri())
    expect(page.locator(".panel")).to_contain_text("Bahnhof")
    page.get_by_label("Your sentence").fill("I like my new house.")
    page.keyboard.press("Enter")
    expect(page.locator(".panel:visible")).to_contain_text(
        "Haus", timeout=60_000
    )
    page.get_by_role("link", name="Follow this sentence").click()
    expect(page.locator("[data-stage=pieces]")).to_contain_text(
        "house", timeout=60_000
    )


@pytest.mark.browser
def test_every_stage_shows_the_example(site, page):
    visit(page, (site / "book/follow.html").as_uri())
    assert page.locator(".card").count() == 9
    expect(page.get_by_text("this stage will fill in")).to_have_count(0)
    expect(page.locator(".translated")).to_contain_text("gebissen")
    width = read_config(SHIPPED / "everyday")["model"]["width"]
    expect(page.locator("article.bd-article")).to_contain_text(
        f"a vector of {width} numbers"
    )


@pytest.mark.browser
def test_the_decks_share_mathjax_and_work_from_a_copy(site, page, tmp_path):
    folder = shutil.copytree(site / "slides", tmp_path / "slides")
    shared = (folder / "mathjax.js").stat().st_size
    assert all(deck.stat().st_size < shared for deck in folder.glob("*.html"))
    visit(page, (folder / "06_self_attention.html").as_uri())
    assert page.locator(".math mjx-container").count() > 0
    assert page.locator(BAD_MATHS).count() == 0


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_reader_meets_no_set_up_and_no_guard(site, name):
    article = parse(site / f"notebooks/{name}.html").article
    cells = article.select(
        "div.cell:not(.tag_source, .tag_exercise) > .cell_input"
    )
    assert cells and article.select(".tag_guard details")
    for cell in cells:
        assert not re.search(r"(?m)^assert |NEEDED", cell.get_text())


def test_no_link_is_dead(site):
    assert (site / "index.html").exists()
    for name in PAGES:
        path = site / f"{name}.html"
        for element in parse(path).select("a[href], img[src]"):
            address = urlsplit(element.get("href") or element["src"])
            assert "/github/" not in address.path, "Colab, with no address"
            if address.path and not address.scheme:
                assert (path.parent / unquote(address.path)).exists(), name


def test_only_the_book_is_published(site):
    built = {p.relative_to(site).as_posix() for p in site.rglob("*.html")}
    expected = [*PAGES, *(f"slides/{name}" for name in DECKS)]
    expected += ["index", "search", "genindex", "py-modindex"]
    extra = built - {f"{name}.html" for name in expected}
    assert [name for name in extra if not name.startswith("_static")] == []


@pytest.mark.parametrize("name", CHAPTERS)
def test_chapter_offers_downloads_and_describes_its_figures(site, name):
    article = parse(site / f"notebooks/{name}.html").article
    offered = [link["href"] for link in article.select(".launch a")]
    kinds = ["ipynb", "whl"] + ["html"] * (name in DECKS)
    assert [link.split(".")[-1] for link in offered] == kinds
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    described = [
        output.metadata.alt
        for cell in notebook.cells
        for output in cell.get("outputs", [])
        if any(kind.startswith("image/") for kind in output.get("data", {}))
    ]
    assert [i["alt"] for i in article.select(".cell_output img")] == described


def test_an_address_gives_a_colab_button_that_leads_to_a_ready_notebook(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("TRANSFORMER_LAB_REPOSITORY", "owner/name")
    html = preview.build(preview.locate("06"), tmp_path)
    button = parse(html).find("a", string="Open in Colab")["href"]
    prefix = (
        "https://colab.research.google.com/github/owner/name/blob/gh-pages/"
    )
    assert button.startswith(prefix)
    published = html.parents[1] / button.removeprefix(prefix)
    notebook = nbformat.read(published, as_version=4)
    text = "\n".join(cell.source for cell in notebook.cells)
    address = 'ADDRESS = "git+https://github.com/owner/name@'
    assert re.search(re.escape(address) + '[0-9a-f]{40}"', text)
    assert re.findall(r"\]\((?!https?:)[^)]*\.(?:ipynb|md)\)", text) == []
