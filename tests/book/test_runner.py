"""The test run itself: broken cells fail it, and skips are never silent."""

import os
import re
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from tools import ROOT, sturdiness


def run_pytest(folder, *arguments, **environment):
    command = [sys.executable, "-m", "pytest", "-c", ROOT / "pyproject.toml"]
    return subprocess.run(
        [*command, "--rootdir", folder, "--nbval-lax", "--nbval-current-env"]
        + [*arguments, folder],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
    )


def plant(path, *sources, **metadata):
    cells = [new_code_cell(source) for source in sources]
    nbformat.write(new_notebook(cells=cells, metadata=metadata), path)


@pytest.mark.slow
def test_planted_broken_cells_fail(tmp_path):
    plant(
        tmp_path / "planted.ipynb",
        "import os; assert os.listdir() == []",
        "assert 1 + 1 == 3",
        "%no_such_magic\nraise ValueError",
        "!exit 3",
        "print('still running')",
    )
    result = run_pytest(tmp_path, "-v")
    assert result.returncode == 1
    verdicts = re.findall(r"Cell \d (PASSED|FAILED)", result.stdout)
    assert verdicts == ["PASSED", "FAILED", "FAILED", "FAILED", "PASSED"]


@pytest.mark.parametrize("ci, verdict", [("", "skipped"), ("true", "errors")])
def test_missing_needs_skip_by_name_but_fail_in_ci(tmp_path, ci, verdict):
    plant(tmp_path / "14_data.ipynb", "1", course={"data": ["Multi30k"]})
    (tmp_path / "test_page.py").write_text(
        "import pytest\n"
        "from transformer_lab.data.downloads import ADDRESSES\n"
        f"ADDRESSES.update(dict.fromkeys(ADDRESSES, '{tmp_path.as_uri()}'))\n"
        "@pytest.mark.browser\n"
        "def test_page(): pass\n"
    )
    empty = str(tmp_path / "empty")
    result = run_pytest(
        tmp_path, CI=ci, PATH=empty, CHROMIUM="", TRANSFORMER_LAB_DATA=empty
    )
    assert f"2 {verdict}" in result.stdout
    assert result.returncode == bool(ci)
    assert re.search("14_data.ipynb needs a download.*save it", result.stdout)
    assert re.search("test_page needs a browser.*apt-get", result.stdout)


@pytest.mark.slow
def test_another_seed_exposes_a_guard_that_holds_by_luck():
    lucky = "import torch\nassert torch.manual_seed(7).initial_seed() == 7"
    for seed, failures in ((0, 0), (1, 1)):
        notebook = new_notebook(cells=[new_code_cell(lucky)])
        assert len(sturdiness.faults(notebook, seed)) == failures


@pytest.mark.slow
def test_importing_the_package_in_a_notebook_prints_no_warning():
    modules = "training figures checking pretrained data.corpora".split()
    source = "\n".join(f"import transformer_lab.{name}" for name in modules)
    notebook = new_notebook(cells=[new_code_cell(source)])
    assert sturdiness.faults(notebook, 0) == []
