"""The exported pages, as a visitor and their owner use them."""

import json
import re
import shutil
from contextlib import contextmanager

import pytest
import torch
from playwright.sync_api import expect

from tools.browser import served
from tools.pages.example import follow
from transformer_lab import Translator, model_folder
from transformer_lab.cli import main
from transformer_lab.data.tokenizer import Tokenizer
from transformer_lab.models import Transformer, TransformerConfig
from transformer_lab.web.export import export

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)  # the cores may be busy

SENTENCE = "The dog has bitten the man."
MARKUP = "<img src=x onerror=alert(1)> I like <b>cats</b> & $x$. </script>"


@pytest.fixture(scope="module")
def everyday():
    return Translator.load(device="cpu")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("web") / "my sïte #1"
    assert main(["export", "--out", str(folder)]) == 0
    return folder


@contextmanager
def opened(browser, address, before=""):
    """A narrow page that must throw no error and never scroll sideways."""
    faults = []
    with browser.new_context(viewport={"width": 360, "height": 740}) as tabs:
        page = tabs.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        if before:
            page.add_init_script(before)
        page.goto(address)
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert faults == []


def enter(page, text):
    page.get_by_label("Your sentence").fill(text)
    page.keyboard.press("Enter")


def test_it_downloads_once_when_asked_and_sends_nothing(
    browser, site, everyday
):
    with served(site) as host, opened(browser, host) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.reload()
        enter(page, "")
        expect(page.get_by_role("status")).to_have_text(
            "Type a sentence first."
        )
        enter(page, "a " * 5000)
        expect(page.get_by_role("status")).to_contain_text("10,000 characters")
        assert not any("model-" in address for address in requests)

        page.evaluate("""() => {
            window.shares = new Set();
            const meter = document.querySelector("[data-stage]").shadowRoot
                .querySelector("progress");
            new MutationObserver(() => meter.hidden || shares.add(meter.value))
                .observe(meter, { attributes: true });
        }""")
        for text in (SENTENCE, "Good morning! It costs $4.50 🙂"):
            enter(page, text)
            [expected] = everyday.translate([text])
            expect(page.locator(".translated")).to_have_text(expected)
        assert page.evaluate("shares.size") > 5
        expect(
            page.get_by_label("Sentence", exact=True).locator("option")
        ).to_have_count(2)
    files = [f"{host}/translator/{file.name}" for file in site.glob("*/*")]
    fetched = [address for address in requests if address.startswith("http")]
    assert sorted(fetched) == sorted([f"{host}/", *files])
    assert sum(file.stat().st_size for file in site.glob("*/*")) < 18e6


@pytest.mark.filterwarnings("ignore::transformer_lab.errors.CutShort")
def test_from_disk_odd_text_gets_a_clear_answer(browser, site, everyday):
    with opened(browser, (site / "index.html").as_uri()) as page:
        for text, remark in [
            ("你好，世界", "comes back unchanged"),
            ("I live in 北京.", "Copied, not translated: 北京"),
            ("dog cat " * 33, "too long to draw"),
            (MARKUP, ""),
        ]:
            enter(page, text)
            [expected] = everyday.translate([text])
            expect(page.locator(".translated")).to_have_text(expected)
            expect(page.get_by_role("status")).to_contain_text(remark)
        assert page.locator("img, .card b:text('cats')").count() == 0
        enter(page, "x1" * 400)
        expect(page.get_by_role("status")).to_contain_text("limit here is 512")

        enter(page, SENTENCE)
        expect(page.locator(".translation")).to_contain_text("gebissen")
        page.get_by_role("radiogroup", name="Layer").get_by_label("1").click()
        page.locator(".queries input").nth(3).click()
        weights = everyday.attention(SENTENCE).cross[0, :, 3].mean(dim=0)
        shown = page.locator(".share").all_text_contents()
        assert [float(text[:-1] or 0) for text in shown] == pytest.approx(
            (100 * weights).tolist(), abs=0.51
        )


@pytest.mark.parametrize("fault", ["missing", "cut short"])
def test_a_failed_download_can_be_tried_again(browser, site, tmp_path, fault):
    copy = shutil.copytree(site, tmp_path / "site")
    [part] = copy.glob("*/model-3-*")
    whole = part.read_bytes()
    part.unlink() if fault == "missing" else part.write_bytes(b"// nothing")
    with served(copy) as host, opened(browser, host) as page:
        enter(page, SENTENCE)
        expect(page.get_by_role("status")).to_contain_text("not be downloaded")
        part.write_bytes(whole)
        enter(page, SENTENCE)
        expect(page.locator(".translated")).to_contain_text("gebissen")


def test_a_browser_that_cannot_run_it_says_so(browser, site):
    address = (site / "index.html").as_uri()
    with opened(browser, address, "window.Worker = undefined") as page:
        enter(page, SENTENCE)
        expect(page.get_by_role("status")).to_contain_text("cannot run")


def test_a_sentence_is_followed_and_broken_by_keyboard(
    browser, site, everyday
):
    with served(site) as host, opened(browser, host) as page:
        enter(page, SENTENCE)
        page.get_by_role("link", name="Follow this sentence").press("Enter")
        maps = everyday.attention(SENTENCE)
        expect(page.locator(".token")).to_have_count(len(maps.source))

        stage = page.locator("[data-stage=attention]")
        stage.locator("input").first.focus()
        for (
            key
        ) in "ArrowRight ArrowRight Tab ArrowRight Tab ArrowRight".split():
            page.keyboard.press(key)
        expected = maps.encoder[1, 1, 2]
        scores, shares = (
            torch.tensor(
                [float(t.replace("−", "-").strip("%")) for t in texts]
            )
            for column in (4, 5)
            for texts in [
                stage.locator(
                    f".scores tr:not(.apart) td:nth-child({column})"
                ).all_text_contents()
            ]
        )
        assert torch.allclose(scores.softmax(dim=0), expected, atol=0.005)
        assert torch.allclose(shares / 100, expected, atol=0.0051)

        now = page.locator(".now").first
        page.get_by_label("Add positions").press("Space")
        expect(stage).to_contain_text("Changed: no positions.")
        page.keyboard.press("Space")  # the focus has stayed
        expect(now).to_have_count(0)

        stage = page.locator("[data-stage=next-piece]")
        other = stage.locator("[name=piece][aria-pressed=false]").first
        word = other.text_content().removeprefix("▁")
        other.press("Enter")
        expect(now).to_have_text(re.compile(f"^{re.escape(word)}"))
        stage.get_by_role("button", name="Undo").press("Enter")
        expect(now).to_have_count(0)

        enter(page, "I like <b>cats</b>. And <i>dogs</i>.")
        expect(page.locator(".translated")).to_contain_text("</b>")
        expect(page.locator("[data-stage=pieces]")).to_contain_text(
            "I like cats."
        )
        expect(page.get_by_role("status").first).to_contain_text(
            "first sentence"
        )
        enter(page, "dog cat " * 20)
        expect(page.get_by_role("status").first).to_contain_text("is 32")


def test_lines_stay_lines_and_come_back_after_reload_and_back(
    browser, site, everyday
):
    lines = ["Good morning", "", "the train is late", "Thank you!"]
    expected = "\n".join(everyday.translate(lines))
    with served(site) as host, opened(browser, host) as page:
        result = page.locator(".translated")
        expect(page.locator(".box")).to_contain_text("From English to German")
        enter(page, "\n".join(lines))
        expect(result).to_have_js_property("innerText", expected)
        page.reload()
        expect(result).to_have_js_property("innerText", expected)
        # This stops Firefox from keeping the whole page alive for Back.
        page.evaluate("addEventListener('unload', () => {})")
        page.get_by_role("link", name="Follow a sentence").click()
        page.wait_for_url("**/follow.html")
        page.evaluate("setTimeout(() => history.back(), 50)")
        expect(page.locator("h1")).to_have_text("Translate")
        expect(page.locator("textarea")).to_have_value("\n".join(lines))
        expect(result).to_have_js_property("innerText", expected)


def test_words_of_low_probability_are_marked(browser, site, everyday):
    lines = [
        "Thank you.",
        "- Wistful badgers seldom haggle over quaint gizmos.",
    ]
    spans = [
        span
        for line in everyday.translate_with_confidence(lines)
        for span in line.spans
        if span.probability is not None
    ]
    with opened(browser, (site / "index.html").as_uri()) as page:
        enter(page, "\n".join(lines))
        line = page.locator(".translated + .hint").text_content()
        limit = int(re.findall(r"wavy line.* under (\d+)%", line)[0]) / 100
        doubted = [span.text for span in spans if span.probability < limit]
        assert 0 < len(doubted) < len(spans)
        marks = page.locator(".translated mark")
        expect(marks).to_have_text(doubted)
        expect(marks.first).to_have_css("text-decoration-style", "wavy")
        enter(page, "12 + 3")  # the model writes none of it
        expect(page.locator(".translated")).to_have_text("12 + 3")
        expect(page.locator(".translated + .hint")).to_have_count(0)


def test_the_chosen_sentence_is_followed_if_it_can_be(browser, site, everyday):
    long, chosen = "We saw " + "a dog and " * 11 + "a cat.", "It costs $4.50."
    with opened(browser, (site / "index.html").as_uri()) as page:
        enter(page, f"{long} {chosen} Goodbye.")
        link = page.get_by_role("link", name="Follow this sentence")
        expect(page.get_by_text("too long to follow")).to_be_visible()
        expect(link).to_have_count(0)
        page.get_by_label("Sentence", exact=True).select_option(index=1)
        link.click()
        [german] = everyday.translate([chosen])
        expect(page.locator("textarea")).to_have_value(chosen)
        expect(page.locator(".translated")).to_have_text(german)


def test_every_change_is_listed_and_undone(browser, site, everyday):
    text = "Please write to ann@example.org today 🙂"
    [intact], [greedy] = (everyday.translate([text], beam) for beam in (5, 1))
    with opened(browser, (site / "follow.html").as_uri()) as page:
        enter(page, text)
        top, now = page.locator(".translated"), page.locator(".now").first
        expect(top).to_have_text(intact)
        beams = page.get_by_role("radiogroup", name="Beam")
        beams.get_by_label("1").click()
        stage = page.locator("[data-stage=next-piece]")
        changed = stage.get_by_text("Changed:")
        expect(changed).to_have_text("Changed: a beam of 1.")
        expect(now).to_have_text(greedy)
        expect(top).to_have_text(greedy)

        chosen = []
        for step in (0, 2):
            stage.get_by_role("radio").nth(step).click()
            other = stage.locator("[name=piece][aria-pressed=false]").first
            piece = re.sub("^▁(?=.)", "", other.text_content())
            chosen += [f"“{piece}” chosen by hand"]
            other.click()
            expect(changed).to_have_text(
                f"Changed: {'; '.join(chosen)}; a beam of 1."
            )
        cross = page.locator("[data-stage=cross-attention]")
        cross.get_by_label("All").press("Space")
        config = everyday.model.config
        heads = config.heads * config.decoder_layers
        expect(changed).to_contain_text(f"{heads} cross-attention heads off")
        expect(now).to_have_text(top.text_content())
        expect(stage.locator("dd").first).to_have_text(intact)

        cross.get_by_role("button", name="Undo").press("Enter")
        expect(changed).to_have_count(0)
        expect(beams.get_by_label("5")).to_be_checked()
        expect(top).to_have_text(intact)
        expect(cross.locator("dl")).to_be_focused()


def test_a_link_and_the_example_never_mix(browser, site, everyday):
    example = json.dumps(follow(everyday, SENTENCE))
    before = f"window.transformerLabExample = {example}"
    german, love, home = everyday.translate(
        [SENTENCE, "I love you.", "We are at home."]
    )
    with served(site) as host:
        address = f"{host}/follow.html#sentence=I%20love%20you."
        with opened(browser, address, before) as page:
            box, top = page.locator("textarea"), page.locator(".translated")
            expect(box).to_have_value("I love you.")
            expect(page.locator(".answer")).to_contain_text(f"“{SENTENCE}”")
            expect(top).to_have_count(0)
            box.press("Enter")
            expect(top).to_have_text(love)

            enter(page, "We are at home.")
            expect(top).to_have_text(home)
            page.reload()
            expect(top).to_have_text(home)
            page.evaluate("location.hash = 'sentence=I love you.'")
            expect(top).to_have_text(love)

            page.get_by_label("Add positions").press("Space")
            expect(page.locator(".now").first).to_be_visible()
            page.get_by_role("button", name="back to the example").click()
            expect(page.locator(".now")).to_have_count(0)
            for _ in range(2):
                expect(box).to_have_value(SENTENCE)
                expect(top).to_have_text(german)
                page.reload()


def test_another_shape_of_model_on_a_phone(browser, tmp_path):
    words = "Geschwindigkeit Geschwindigkeits"
    tokenizer = Tokenizer.train([words] * 20, 400)
    assert len(tokenizer.encode(words)) <= 3
    model = Transformer(TransformerConfig(len(tokenizer), 24, 8, 10, 9, 3))
    model.embedding.weight.data[4:260] = 0
    examples = [words, "</script><b>x</b>"]
    export(Translator(model, tokenizer), tmp_path, ["<i>A", "B"], examples)
    cut = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).length"
    for name, pieces in (
        ("index.html", ".queries label > span, .keys .piece"),
        ("follow.html", ".sheet td:first-child, .choices button"),
    ):
        with opened(browser, (tmp_path / name).as_uri()) as page:
            expect(page.locator(".box")).to_contain_text("From <i>A to B")
            expect(page.locator(".examples button")).to_have_text(examples)
            page.get_by_role("button", name=words).click()
            if name == "index.html":
                page.get_by_label("encoder").click()
            else:
                expect(page.get_by_label("All 72 heads")).to_be_checked()
            expect(page.locator(pieces).first).to_contain_text("Geschwind")
            assert page.locator(pieces).evaluate_all(cut) == 0


def test_a_strangers_link_starts_no_download(browser, site):
    with served(site) as host:
        with opened(browser, f"{host}/follow.html#sentence=%3Cb%3EHi") as page:
            expect(page.get_by_label("Your sentence")).to_have_value("<b>Hi")
            expect(page.get_by_role("status")).to_contain_text(
                "The first time"
            )


def test_a_learners_model_replaces_an_earlier_export(browser, site, tmp_path):
    torch.manual_seed(0)
    tokenizer = Tokenizer.train(["le chat dort", "der Hund"] * 20, 300)
    model = Transformer(TransformerConfig(len(tokenizer), 8, 1, 8, 1, 1))
    model.embedding.weight.data[4:260] = 0  # or it may write half a letter
    model_folder.save(tmp_path / "own", model, tokenizer, {"secret": "s3cr3t"})
    out = shutil.copytree(site, tmp_path / "out")
    (out / "CNAME").write_text("kept")
    assert main(["export", f"--model={tmp_path / 'own'}", f"--out={out}"]) == 0
    published = b"".join(f.read_bytes() for f in out.rglob("*") if f.is_file())
    assert len(published) < 200_000 and b"s3cr3t" not in published
    assert (out / "CNAME").read_text() == "kept"

    with pytest.warns(UserWarning):  # untrained, it runs to its limit
        [expected] = Translator.load(tmp_path / "own").translate(
            ["le chat 你"]
        )
    for name in ("index.html", "follow.html"):
        with opened(browser, (out / name).as_uri()) as page:
            enter(page, "le chat 你")
            expect(page.locator(".translated")).to_have_text(expected)
            expect(page.get_by_role("status")).to_contain_text("never met 你")
            expect(page.get_by_role("status")).to_contain_text("cut short")
