"""What export writes, keeps and refuses."""

import pytest

from transformer_lab import Translator, model_folder
from transformer_lab.cli import main
from transformer_lab.data.tokenizer import Tokenizer
from transformer_lab.errors import LabError
from transformer_lab.models import Transformer, TransformerConfig
from transformer_lab.web import scripts
from transformer_lab.web.export import export


@pytest.fixture
def run(tmp_path_factory, tmp_path):
    """Exports a new random model to `tmp_path`, and gives the status."""
    tokenizer = Tokenizer.train(["le chat dort", "der Hund"] * 20, 300)
    folder = tmp_path_factory.mktemp("model")

    def run(*options):
        model = Transformer(TransformerConfig(len(tokenizer), 8, 1, 8, 1, 1))
        model_folder.save(folder, model, tokenizer, {})
        return main(
            ["export", f"--model={folder}", f"--out={tmp_path}", *options]
        )

    return run


def files(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("name", ["index.html", "follow.html"])
@pytest.mark.parametrize(
    "old, new", [("<h1>", "<h1>My "), (" -->\n", " -->\n<p>Mine</p>")]
)
def test_an_edited_page_is_kept_and_gets_the_new_model(
    run, tmp_path, capsys, name, old, new
):
    assert run() == 0
    page, before = tmp_path / name, files(tmp_path)
    page.write_bytes(mine := before[page].replace(old.encode(), new.encode()))
    notes = tmp_path / "translator/model-1-notes.js"
    notes.write_text("mine")
    assert run() == 0
    assert capsys.readouterr().out.count("Kept") == 1
    assert page.read_bytes() == mine and notes.exists()
    script = tmp_path / "translator/page.js"
    assert script.read_bytes() != before[script]
    assert len(files(tmp_path)) == len(before) + 1

    for each in tmp_path.glob("*.html"):
        each.unlink()
    assert run() == 0 and page.read_bytes() == before[page]


def test_an_untouched_export_is_replaced(run, tmp_path, capsys):
    assert run() == 0
    before = files(tmp_path)
    for path, content in before.items():  # a checkout on Windows
        path.write_bytes(content.replace(b"\n", b"\r\n"))
    assert run() == 0 and "Kept" not in capsys.readouterr().out
    page = tmp_path / "index.html"
    assert page.read_bytes() == before[page]


def test_an_export_with_no_seals_keeps_its_pages(run, tmp_path):
    assert run() == 0
    for path, content in files(tmp_path).items():
        path.write_bytes(content.partition(b"<!-- As exported")[0])
    before = files(tmp_path)
    assert run() == 0
    for name, kept in ("index.html", True), ("translator/page.js", False):
        path = tmp_path / name
        assert (path.read_bytes() == before[path]) == kept


def test_an_edited_script_stops_the_export(run, tmp_path, capsys):
    assert run() == 0
    script = tmp_path / "translator/page.js"
    script.write_bytes(script.read_bytes().replace(b"Try:", b"Essayez :"))
    before = files(tmp_path)
    assert run() == 1 and files(tmp_path) == before
    assert "page.js was edited" in capsys.readouterr().err


@pytest.mark.parametrize("example", [" ", "a" * 1001])
def test_an_example_that_the_page_would_refuse(run, tmp_path, capsys, example):
    assert run("--example", example) == 1 and not files(tmp_path)
    assert "1 to 1,000 characters" in capsys.readouterr().err


@pytest.mark.parametrize(
    "options", [{"examples": "Hi"}, {"languages": "de"}, {"languages": ["de"]}]
)
def test_one_string_is_not_taken_for_a_list(tmp_path, options):
    with pytest.raises(LabError, match="Give"):
        export(Translator.shipped("transformer"), tmp_path, **options)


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
