"""The figure kit, judged by what a notebook would receive from it."""

import base64
import io
from html.parser import HTMLParser
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from PIL import Image

from tools.diagrams import render
from tools.drawing import Drawing
from transformer_lab import figures
from transformer_lab.errors import LabError
from transformer_lab.figures.diagrams import FOLDER

AWKWARD = ["<script>", "$x$", r"\frac", r"$\frac$", "a_{b}", "*c*", "&amp;"]
DIAGRAMS = sorted(FOLDER.glob("*/*.svg"))
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def outputs(monkeypatch):
    shown = []
    monkeypatch.setattr(
        "IPython.display.display",
        lambda data, metadata, raw: shown.append((data, metadata)),
    )
    plt.switch_backend("agg")
    with plt.rc_context():
        yield shown
    plt.close("all")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = {}, ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] = dict(attributes)

    def handle_data(self, data):
        self.text += data


def labels(drawing):
    tree = ElementTree.fromstring(drawing.svg())
    return ["".join(text.itertext()) for text in tree.iter(f"{SVG}text")]


def test_show_gives_a_small_opaque_image_with_alt_text(outputs):
    fig, ax = figures.figure()
    ax.plot([1, 2, 4])
    figures.show(fig, alt="A rising line.")
    ((data, metadata),) = outputs
    png = base64.b64decode(data["image/png"])
    image = Image.open(io.BytesIO(png)).convert("RGBA")
    assert image.getpixel((0, 0)) == (255, 255, 255, 255)
    assert len(png) < 30_000
    assert metadata["alt"] == "A rising line."
    assert not plt.get_fignums()


def test_show_wants_alt_text(outputs):
    with pytest.raises(LabError, match="alt text"):
        figures.show(figures.figure()[0], alt=" ")


def test_heatmap_puts_queries_down_and_keys_across(outputs):
    weights = [[0.1, 0.2, 0.7], [1.0, 0.0, 0.0]]
    (ax,) = figures.heatmap(weights, ["a", "b"], ["x", "y", "z"]).axes
    assert ax.images[0].get_array().tolist() == weights
    assert ax.images[0].get_clim() == (0, 1)
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["a", "b"]
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("query", "key")
    assert {t.get_position(): t.get_text() for t in ax.texts}[2, 0] == "0.70"


@pytest.mark.parametrize(
    "shape, rows, columns",
    [((3, 2), 2, 3), ((1, 2, 3), 2, 3), ((0, 0), 0, 0), ((65, 2), 65, 2)],
)
def test_heatmap_refuses_what_it_cannot_label(shape, rows, columns):
    with pytest.raises(LabError, match="heat map"):
        figures.heatmap(np.zeros(shape), ["a"] * rows, ["b"] * columns)


@pytest.mark.parametrize("make", [figures.figure, plt.subplots])
def test_tokens_stay_text_in_plots(outputs, make):
    fig, ax = make()
    ax.bar(AWKWARD, range(len(AWKWARD)), label=r"$\frac$")
    ax.legend()
    dollars, bare = ax.text(0, 0, "$x$"), ax.text(0, 1, "x")
    figures.show(fig, alt="Bars.")  # $\frac$ would be a syntax error
    assert dollars.get_window_extent().width > (
        2 * bare.get_window_extent().width
    )
    fig = figures.heatmap(np.eye(7), AWKWARD, AWKWARD, title=r"$\frac$")
    figures.show(fig, alt="A diagonal.")
    assert len(outputs) == 2


def test_logarithmic_axes_get_plain_numbers(outputs):
    fig, ax = figures.figure()
    ax.semilogy([1e-5, 10])
    figures.show(fig, alt="A line.")
    ticks = {tick.get_text() for tick in ax.get_yticklabels()}
    assert {"1e-5", "0.01", "10"} <= ticks


def test_a_missing_script_gets_one_note(outputs, capsys, recwarn):
    figures.show(figures.heatmap([[1.0]], ["犬"], ["สุนัข"]), alt="Dog.")
    (note,) = capsys.readouterr().out.splitlines()
    assert "use_font" in note
    assert not recwarn.list


def test_the_advice_about_fonts_works(outputs, capsys):
    # Matplotlib ships STIX, which has this letter. Its default font has not.
    letter = "\N{MATHEMATICAL BOLD FRAKTUR CAPITAL A}"
    figures.show(figures.heatmap([[1.0]], [letter], ["a"]), alt="Before.")
    assert letter in capsys.readouterr().out
    fonts = Path(matplotlib.get_data_path(), "fonts", "ttf")
    figures.use_font(fonts / "STIXGeneral.ttf")
    figures.show(figures.heatmap([[1.0]], [letter], ["a"]), alt="After.")
    assert capsys.readouterr().out == ""


def test_use_font_names_a_bad_file(tmp_path):
    (tmp_path / "notes.ttf").write_text("not a font")
    for name in ("notes.ttf", "absent.ttf"):
        with pytest.raises(LabError, match=name):
            figures.use_font(tmp_path / name)


def test_table_rounds_and_aligns(outputs):
    rows = [["one", 7, np.array(0.126)], ["eleven", 12345, -0.001]]
    figures.table(rows, ["name", "count", "share"])
    assert outputs[0][0]["text/plain"].splitlines() == [
        "name     count  share",
        "one          7   0.13",
        "eleven  12,345   0.00",
    ]


def test_a_column_has_commas_throughout_or_not_at_all(outputs):
    figures.table([[2014, 6571], [2017, 12474]], ["year", "rate"])
    assert outputs[0][0]["text/plain"].splitlines()[1:] == [
        "2014   6,571",
        "2017  12,474",
    ]


def test_tokens_stay_text_in_tables(outputs):
    figures.table([AWKWARD], AWKWARD)
    page = Page(outputs[0][0]["text/html"])
    assert "script" not in page.tags
    assert page.text.split() == ["".join(AWKWARD)] * 2
    assert "mathjax_ignore" in page.tags["div"]["class"]


def test_table_names_a_ragged_row():
    with pytest.raises(LabError, match="Row 2"):
        figures.table([[1, 2], [3]], ["a", "b"])


def test_tokens_stay_text_in_drawings():
    sheet = Drawing(100, '"<alt>"')
    sheet.tokens(230, 20, AWKWARD)
    sheet.matrix(230, 60, [[0.5] * 7], entries=[AWKWARD])
    assert labels(sheet) == AWKWARD * 2


def test_text_returns_to_its_baseline_after_a_subscript():
    sheet = Drawing(100, "Maths.")
    sheet.text(0, 0, "*d*_{k}^{2} < 3")
    spans = list(ElementTree.fromstring(sheet.svg()).iter(f"{SVG}tspan"))
    shifts = [float(span.get("dy", 0)) for span in spans]
    assert labels(sheet) == ["dk2 < 3"]
    assert shifts[1] > 0 > shifts[1] + shifts[2]
    assert sum(shifts) == pytest.approx(0, abs=0.15)


def test_a_group_encloses_its_boxes():
    sheet = Drawing(100, "Boxes.")
    small = sheet.box(50, 30, width=20, height=10)
    panel = sheet.group(small, sheet.circle(100, 60, radius=10), pad=5)
    assert (panel.at(0, 0), panel.at(1, 1)) == ((35, 20), (115, 75))


@pytest.mark.parametrize("name", [path.stem for path in DIAGRAMS])
def test_every_diagram_displays(outputs, name):
    figures.diagram(name)
    ((data, metadata),) = outputs
    image = Page(data["text/html"]).tags["img"]
    svg = ElementTree.fromstring(base64.b64decode(image["src"].split(",")[1]))
    assert float(svg.get("width")) <= 520
    assert image["alt"] == metadata["alt"]
    assert len(image["alt"].split()) >= 8


def test_a_misspelt_diagram_gets_a_suggestion():
    with pytest.raises(LabError, match="Did you mean 'one_query'"):
        figures.diagram("one_querry")


def test_no_two_diagrams_share_a_name():
    assert len({path.stem for path in DIAGRAMS}) == len(DIAGRAMS) > 40


@pytest.mark.browser
def test_every_label_fits_and_a_bad_one_is_reported(tmp_path):
    bad = Drawing(100, "Three faults.")
    bad.text(455, 20, "outside")
    bad.text(100, 20, "tiny", size=9)
    bad.text(100, 60, "one")
    bad.text(105, 62, "two")
    sheets = {path.stem: path.read_text("utf-8") for path in DIAGRAMS}
    assert render({**sheets, "bad": bad.svg()}, tmp_path / "all.png") == [
        'bad: "outside" runs off the sheet',
        'bad: "tiny" is too small for a phone',
        'bad: "one" overlaps "two"',
    ]


# Linear RGB as seen without red cones and without green cones.
@pytest.mark.parametrize(
    "vision",
    [
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [0, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [0, 0.043, 0.969]],
    ],
)
def test_queries_keys_and_values_differ_without_red_or_green(vision):
    def seen(colour):
        linear = np.array(vision) @ np.array(to_rgb(colour)) ** 2.2
        return linear.clip(0, 1) ** (1 / 2.2)

    colours = [figures.QUERY, figures.KEY, figures.VALUE]
    for one, other in combinations(colours, 2):
        assert np.linalg.norm(seen(one) - seen(other)) > 0.25
