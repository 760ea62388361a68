"""The figures in the docs are those of the recorded runs."""

import pytest

from tools import ROOT, results_page
from transformer_lab.results import FOLDER, recorded
from transformer_lab.translator import SHIPPED


def test_the_results_page_is_up_to_date():
    page = results_page.PAGE.read_text("utf-8")
    assert results_page.filled(page) == page, "python -m tools.results_page"


def test_the_readme_and_model_cards_quote_the_recorded_scores():
    readme = (ROOT / "README.md").read_text("utf-8")
    for name, results in recorded("shipped")["results"].items():
        figure = f"{results['test2016']['bleu']['score']:.1f}"
        assert figure in readme
        assert figure in (SHIPPED / name / "README.md").read_text("utf-8")


def test_the_everyday_model_is_quoted_as_recorded():
    results = recorded("everyday")["results"]["everyday"]
    for page in (ROOT / "README.md", SHIPPED / "everyday" / "README.md"):
        for name in ("tatoeba", "multi30k", "newstest2014"):
            figure = f"{results[name]['bleu']['score']:.1f}"
            assert figure in page.read_text("utf-8")


@pytest.mark.parametrize("name", sorted(p.stem for p in FOLDER.glob("*.json")))
def test_a_recorded_run_says_how_to_repeat_it(name):
    run = recorded(name)
    module = run["command"].split()[2]
    # The frozen caption models' script is at the commit that they name.
    frozen = name in ("train_transformer", "train_bahdanau")
    assert frozen or (ROOT / f"{module.replace('.', '/')}.py").is_file()
    assert run["commit"] != "unknown" and run["hardware"] and run["seconds"]
