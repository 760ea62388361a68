"""The figures to explore, in two browsers and against torch."""

import re
from contextlib import contextmanager

import nbformat
import pytest
import torch
from playwright.sync_api import expect

from tools import NOTEBOOKS, ROOT
from tools.notebooks import hygiene
from tools.slides import slides
from transformer_lab import Translator
from transformer_lab.data.tokenizer import Tokenizer
from transformer_lab.decoding import length_penalty
from transformer_lab.errors import LabError
from transformer_lab.figures import explore_attention, explore_beam
from transformer_lab.figures.explore.attention import attention_viewer
from transformer_lab.figures.explore.beam import beam_figure
from transformer_lab.figures.explore.positions import positions_figure
from transformer_lab.figures.explore.softmax import softmax_figure
from transformer_lab.models import (
    Recurrent,
    RecurrentConfig,
    Transformer,
    TransformerConfig,
)
from transformer_lab.models.positions import sinusoidal_positions
from transformer_lab.teaching.handouts import chapter_cells
from transformer_lab.teaching.notebooks import REPOSITORY
from transformer_lab.tokens import BOS, EOS, PAD, UNK

SENTENCES = ["A brown dog runs.", "Two children are building a sandcastle."]
NO_SCRIPTS = (
    "<meta http-equiv=Content-Security-Policy content=\"script-src 'none'\">"
)
MARKUP = r'<script>x=1</script> </script> $x$ \(y\) <b>&amp; "<!--'


@pytest.fixture(scope="module")
def translator():
    return Translator.shipped("transformer", "cpu")


@pytest.fixture(scope="module")
def figures():
    return {
        "attention": attention_viewer(SENTENCES).html(),
        "softmax": softmax_figure().html(),
        "positions": positions_figure().html(),
        "beam": beam_figure(SENTENCES[1]).html(),
    }


@contextmanager
def opened(browser, *outputs, scripts=True, **options):
    """A phone-sized page that must make no request and throw no error."""
    faults = []
    with browser.new_context(
        viewport={"width": 375, "height": 900}, **options
    ) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("request", lambda request: faults.append(request.url))
        head = "<!doctype html>" + NO_SCRIPTS * (not scripts)
        page.set_content(head + "".join(outputs))
        if scripts:
            expect(page.locator(".card")).to_have_count(len(outputs))
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert [f for f in faults if scripts or "script-src" not in f] == []


def tap(locator, **options):
    """Playwright cannot touch Firefox's screen, so there it clicks."""
    chromium = locator.page.context.browser.browser_type.name == "chromium"
    (locator.tap if chromium else locator.click)(**options)


def radio(page, group, index):
    return page.locator(f'[aria-label$="{group}"] input').nth(index)


def numbers(locator):
    texts = locator.all_text_contents()
    return [float(text.replace("−", "-").strip("%") or 0) for text in texts]


def assert_shows(panel, weights):
    assert numbers(panel.locator(".share")) == pytest.approx(
        (100 * weights).tolist(), abs=0.51
    )


def test_the_viewer_shows_the_models_weights(browser, figures, translator):
    maps = translator.attention(SENTENCES[1])
    rival = Translator.shipped("bahdanau", "cpu").attention(SENTENCES[1])
    with opened(browser, figures["attention"]) as page:
        page.get_by_label("Sentence").select_option(index=1)
        first, second = page.locator(".panel").all()
        radio(second, "query", 3).hover()
        assert_shows(second, rival.cross[0, 0, 3])
        for index, (weights, queries, keys) in enumerate(
            [
                (maps.encoder, maps.source, maps.source),
                (maps.decoder, maps.inputs, maps.inputs),
                (maps.cross, maps.target, maps.source),
            ]
        ):
            radio(page, "Attention", index).click()
            radio(page, "Layer", len(weights) - 1).click()
            radio(page, "Head", 0).click()
            radio(first, "query", 4).hover()
            assert_shows(first, weights[-1, :, 4].mean(dim=0))
            radio(page, "Layer", 0).click()
            radio(page, "Head", 2).click()
            radio(first, "query", 2).hover()
            assert_shows(first, weights[0, 1, 2])
            assert first.locator("label").all_text_contents() == queries
            assert first.locator(".piece").all_text_contents() == keys


def test_the_viewer_works_by_keyboard_and_by_touch(
    browser, figures, translator
):
    maps = translator.attention(SENTENCES[0])
    with opened(browser, figures["attention"], has_touch=True) as page:
        panel = page.locator(".panel").first
        tap(radio(page, "Layer", 0))
        tap(radio(page, "Head", 1))
        tap(radio(panel, "query", 2))
        assert_shows(panel, maps.cross[0, 0, 2])

        page.get_by_label("Sentence").focus()
        for key in "Tab ArrowLeft Tab ArrowRight Tab ArrowRight Tab".split():
            page.keyboard.press(key)
        query = int(panel.evaluate(
            "p => [...p.querySelectorAll('input')].findIndex(i => i.checked)"
        ))  # fmt: skip
        page.keyboard.press("ArrowUp")
        assert_shows(panel, maps.decoder[1, 1, query - 1])


def test_a_click_holds_a_word_and_hovering_only_previews(
    browser, figures, translator
):
    maps = translator.attention(SENTENCES[0])
    with opened(browser, figures["attention"]) as page:
        panel = page.locator(".panel").first
        radio(page, "Layer", 0).click()
        radio(panel, "query", 3).click()
        radio(panel, "query", 0).hover()  # on the way to the layers
        assert_shows(panel, maps.cross[0, :, 0].mean(dim=0))
        radio(page, "Layer", 2).click()
        assert_shows(panel, maps.cross[2, :, 3].mean(dim=0))
        expect(radio(panel, "query", 3)).to_be_checked()


def test_two_models_are_paired_on_the_same_word_or_not_at_all(browser):
    viewer = attention_viewer(SENTENCES[0])
    ours, rival = viewer.data["sentences"][0]["models"]
    ours["target"] = ["▁am", "▁Ufer", "▁steht", "▁er", "</s>"]
    rival["target"] = ["▁an", "▁dem", "▁U", "fer", "</s>"]
    with opened(browser, viewer.html()) as page:
        first, second = page.locator(".panel").all()
        radio(first, "query", 1).click()
        expect(second.locator(".shown")).to_have_text("▁U")
        radio(second, "query", 3).click()
        expect(first.locator(".shown")).to_have_text("▁Ufer")
        expect(second.locator(".shown")).to_have_text("fer")
        radio(first, "query", 2).click()
        expect(second.locator(".shown")).to_have_count(0)
        expect(second).to_contain_text("did not write “steht”")


def test_the_beam_shows_the_constants_behind_its_score(browser):
    with opened(browser, beam_figure(SENTENCES[0], alpha=0.7).html()) as page:
        page.get_by_role("slider").press("End")
        tokens, score, total, _, alpha = (
            float(number.replace("−", "-"))
            for number in re.search(
                r"for (\d+) tokens it scores (\S+) = (\S+) ÷ (\S+)\. .*"
                r"α = ([\d.]+)\.",
                page.locator(".card").text_content(),
            ).groups()
        )
        assert alpha == 0.7
        assert score == pytest.approx(
            total / ((5 + tokens) / 6) ** 0.7, abs=0.01
        )


def test_softmax_shows_torchs_numbers(browser, figures):
    random = torch.Generator().manual_seed(0)
    query = torch.randn(1000, 1, 512, generator=random)
    keys = torch.randn(1000, 10, 512, generator=random)
    with opened(browser, figures["softmax"], has_touch=True) as page:
        for trial, (key, d_k, divisor) in enumerate(
            [("End", 512, 1), ("ArrowLeft", 256, 16), ("Home", 2, 2)]
        ):
            page.get_by_role("slider").press(key)
            radio(page, "Divide by", trial).click()
            scores = (query[..., :d_k] @ keys[..., :d_k].mT)[:, 0] / divisor
            assert numbers(page.locator(".score")) == pytest.approx(
                scores[trial].tolist(), abs=0.051
            )
            assert_shows(page, scores[trial].softmax(dim=-1))
            best = 100 * scores.softmax(dim=-1).amax(dim=-1).mean().item()
            assert numbers(page.locator(".reading b")) == [round(best)]
            tap(page.get_by_text("Draw again"))


def test_positions_show_the_models_sinusoids(browser, figures):
    table = sinusoidal_positions(151, 64)
    with opened(browser, figures["positions"], has_touch=True) as page:
        place, distance = page.get_by_role("slider").all()
        tap(place, position={"x": 100, "y": 15})
        distance.press("End")
        p = int(place.input_value())
        assert p > 50
        similarity = table @ table[p] / 32
        assert numbers(page.locator(".reading b")) == pytest.approx(
            [similarity[p + 50].item()], abs=0.0051
        )
        points = page.locator(".curve").get_attribute("points").split()
        drawn = [-float(point.split(",")[1]) for point in points]
        assert drawn == pytest.approx(similarity.tolist(), abs=1e-4)
        tips = page.locator("line.first").evaluate_all(
            "all => all.map(l => [l.x2.baseVal.value, -l.y2.baseVal.value])"
        )
        hands = table[p].view(32, 2)[::4]
        assert torch.allclose(torch.tensor(tips) / 21, hands, atol=1e-4)

        radio(page, "Base", 0).click()
        small = (50 / 10 ** (torch.arange(32) / 32)).cos().mean().item()
        assert numbers(page.locator(".reading b")) == pytest.approx(
            [small], abs=0.0051
        )


@torch.no_grad()
def plain_search(translator, sentence, beam):
    """Yield each step's likeliest (log P, ids), using lists and no cache."""
    source = torch.tensor([[*translator.tokenizer.encode(sentence), EOS]])
    live = [(0.0, [BOS])]
    while live:
        pool = []
        for score, prefix in live:
            logits = translator.model(source, torch.tensor([prefix]))[0, -1]
            logits[[PAD, UNK, BOS]] = -torch.inf
            for extra, token in zip(
                *logits.log_softmax(dim=-1).topk(beam + 2), strict=True
            ):
                pool.append((score + extra.item(), [*prefix, token.item()]))
        pool.sort(reverse=True)
        yield pool[: beam + 2]
        live = [entry for entry in pool[:beam] if entry[1][-1] != EOS]


def test_the_beam_follows_a_plain_search(browser, figures, translator):
    alpha, finished = translator.config["length_penalty"], []
    with opened(browser, figures["beam"], has_touch=True) as page:
        tap(radio(page, "Beam", 1))
        slider = page.get_by_role("slider")
        slider.press("Home")
        for _, pool in zip(
            range(int(slider.get_attribute("max")) + 1),
            plain_search(translator, SENTENCES[1], beam=2),
            strict=False,
        ):
            texts, totals, fates = (
                page.locator(f".card td:nth-child({n})") for n in (1, 2, 3)
            )
            assert numbers(totals) == pytest.approx(
                [total for total, _ in pool], abs=0.0052
            )
            shown = [t.replace("▁", "") for t in texts.all_text_contents()]
            assert [text.split() for text in shown] == [
                "".join(translator.tokenizer.pieces(ids[1:]))
                .replace("▁", " ")
                .replace("</s>", " </s>")
                .split()
                for _, ids in pool
            ]
            assert (
                fates.all_text_contents()
                == [
                    "finished" if ids[-1] == EOS else "live"
                    for _, ids in pool[:2]
                ]
                + ["dropped"] * 2
            )
            finished += [
                total / length_penalty(len(ids) - 1, alpha)
                for total, ids in pool[:2]
                if ids[-1] == EOS
            ]
            page.get_by_role("button", name="Next").click()
        [expected] = translator.translate(SENTENCES[1:], beam=2)
        expect(page.locator(".reading b")).to_have_text(expected)
        reading = page.locator(".reading").text_content()
        score = -float(re.search(r"scores −(\d+\.\d+)", reading)[1])
        assert score == pytest.approx(max(finished), abs=0.0052)
        tap(page.get_by_role("button", name="Back"))
        expect(page.locator(".reading")).not_to_contain_text("stops")


def test_figures_share_a_page_without_clashing(browser, figures):
    with opened(browser, *figures.values(), *figures.values()) as page:
        cards = page.locator(".card")
        before = cards.all_text_contents()
        radio(cards.nth(4), "Attention", 0).click()
        radio(cards.nth(1), "Divide by", 1).click()
        after = cards.all_text_contents()
        assert [i for i in range(8) if before[i] != after[i]] == [1, 4]
        expect(radio(cards.first, "Attention", 2)).to_be_checked()
        expect(page.get_by_text("This is a still").first).to_be_hidden()
        assert page.locator("[id]").count() == 0


def test_with_no_script_each_figure_is_a_table(browser, figures, translator):
    maps = translator.attention(SENTENCES[0])
    with opened(browser, *figures.values(), scripts=False) as page:
        for figure in page.locator(".lab-explore").all():
            expect(figure.locator("td").last).to_be_visible()
        layer = int(re.search(r"layer (\d+)", page.inner_text("p"))[1])
        weights, keys = maps.cross[layer - 1].mean(dim=0).max(dim=-1)
        cells = page.locator("table").first.locator("td:nth-child(2)")
        assert cells.all_text_contents() == [
            f"{maps.source[key]} {weight:.0%}"
            for weight, key in zip(weights, keys, strict=True)
        ]


def untrained(build):
    """A translator that has never met a word, but only MARKUP."""
    torch.manual_seed(0)
    tokenizer = Tokenizer.train([MARKUP] * 20, 330)
    return Translator(build(len(tokenizer)), tokenizer)


@pytest.mark.parametrize("scripts", [True, False])
def test_text_that_looks_like_markup_stays_text(browser, scripts):
    own = untrained(
        lambda size: Transformer(TransformerConfig(size, 8, 2, 8, 1, 1))
    )
    outputs = [f(MARKUP, own).html() for f in (attention_viewer, beam_figure)]
    with opened(browser, *outputs, scripts=scripts) as page:
        for figure in page.locator(".card" if scripts else "[role]").all():
            expect(figure).to_contain_text(MARKUP)
        assert page.locator("script").count() == 2
        if scripts:
            pieces = page.locator(".piece").all_text_contents()
            assert "".join(pieces).replace("▁", " ") == f" {MARKUP}</s>"
    # JupyterLab would typeset these, were they in one run of text.
    assert not any("$x$" in out or r"\(y" in out for out in outputs)


def test_a_recurrent_model_is_shown_alone(browser):
    own = untrained(lambda size: Recurrent(RecurrentConfig(size, 8, 8, "dot")))
    with opened(browser, attention_viewer("x", own).html()) as page:
        assert_shows(page, own.attention("x").cross[0, 0, 1])
        assert page.get_by_role("radiogroup").count() == 1


@pytest.mark.parametrize(
    ("sentences", "message"),
    [
        (" \n", "Sentence 1 is blank"),
        ([], "1 to 12 sentences"),
        (["A dog."] * 13, "1 to 12 sentences"),
        (["A dog.", "dog " * 65], "Sentence 2 is too long"),
        (None, "not text"),
    ],
)
def test_what_cannot_be_drawn_is_refused(translator, sentences, message):
    with pytest.raises(LabError, match=message):
        explore_attention(sentences, translator)


def test_a_wrong_translator_is_refused():
    with pytest.raises(LabError, match="must be a Translator"):
        explore_beam("A dog.", "my-model")
    own = untrained(lambda n: Recurrent(RecurrentConfig(n, 8, 8, "none")))
    with pytest.raises(LabError, match="no attention"):
        explore_attention("x", own)


def test_a_figure_works_in_its_chapters_slides(browser):
    notebook = nbformat.read(NOTEBOOKS / "06_self_attention.ipynb", 4)
    assert hygiene.faults(notebook) == []
    with opened(browser, slides(notebook)) as page:
        page.get_by_role("slider").press("ArrowRight")
        expect(page.locator(".slider b")).to_have_text("128")


def test_an_assignment_keeps_the_call_but_not_the_output():
    cells = chapter_cells("06", [], REPOSITORY)
    [cell] = [c for c in cells if "explore_softmax()" in "".join(c["source"])]
    assert cell["outputs"] == []


def test_the_welcome_page_lists_every_chapter():
    welcome = (ROOT / "book/welcome.md").read_text("utf-8")
    listed = re.findall(r"^\| \[.*notebooks/(\w+\.ipynb)", welcome, re.M)
    assert {path.name for path in NOTEBOOKS.glob("*.ipynb")} <= set(listed)
