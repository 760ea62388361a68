"""The exported pages, as a visitor and their owner use them."""

import shutil
from contextlib import contextmanager

import pytest
import torch
from playwright.sync_api import expect

from tools.browser import served
from transformer_lab import Translator, model_folder
from transformer_lab.cli import main
from transformer_lab.data.tokenizer import Tokenizer
from transformer_lab.models import Transformer, TransformerConfig
from transformer_lab.web import scripts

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
    assert sum(file.stat().st_size for file in site.glob("*/*")) < 15e6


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
        expect(page.locator(".token")).to_have_count(8)

        stage = page.locator("[data-stage=attention]")
        stage.locator("input").first.focus()
        for (
            key
        ) in "ArrowRight ArrowRight Tab ArrowRight Tab ArrowRight".split():
            page.keyboard.press(key)
        expected = everyday.attention(SENTENCE).encoder[1, 1, 2]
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
        expect(now).to_have_text("Der Mann hat den Hund gebissen.")
        page.keyboard.press("Space")  # the focus has stayed
        expect(now).to_have_count(0)

        stage = page.locator("[data-stage=next-piece]")
        stage.get_by_label("▁hat").press("Space")
        stage.get_by_role("button", name="▁ist").press("Enter")
        expect(now).to_contain_text("Der Hund ist")
        stage.get_by_role("button", name="Undo").press("Enter")
        expect(now).to_have_count(0)

        enter(page, "I like <b>cats</b>. And <i>dogs</i>.")
        expect(page.locator("[data-stage=pieces]")).to_contain_text("<b>cats")
        expect(page.get_by_role("status").first).to_contain_text(
            "first sentence"
        )
        enter(page, "dog cat " * 20)
        expect(page.get_by_role("status").first).to_contain_text("is 32")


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


@pytest.mark.parametrize("name", ["index.html", "follow.html", "translator"])
def test_export_leaves_other_peoples_files_alone(tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    assert main(["export", "--out", str(tmp_path)]) == 1
    assert "would be lost" in capsys.readouterr().err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    "model, message", [("bahdanau", "recurrent"), ("everyday", "the limit")]
)
def test_export_refuses_what_a_page_cannot_run(
    tmp_path, capsys, monkeypatch, model, message
):
    monkeypatch.setattr(scripts, "MAX_PARAMETERS", 2_000_000)
    assert main(["export", "--model", model, "--out", str(tmp_path)]) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
