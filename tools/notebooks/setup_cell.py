"""The first code cell of every chapter."""

import re

from nbformat import NotebookNode

from transformer_lab import __version__

SOURCE = f"""\
# @title Set-up: installs the course's package, if it is missing
import re
import shutil
import subprocess
import sys
import tempfile
from glob import glob
from importlib import invalidate_caches, metadata, util

from packaging.version import Version

NEEDED = "{__version__}"
ADDRESS = ""  # where pip finds the course; a published site fills this in

if not util.find_spec("transformer_lab"):
    package = max(glob("transformer_lab-*-any*.whl"), default=ADDRESS)
    assert package, (
        "Download the course's wheel (.whl) from the top of this chapter's "
        "web page, put it beside this notebook, and run this cell again."
    )
    if package != ADDRESS:  # pip refuses a name to which a browser added (1)
        name = re.sub(r"-any.*", "-any.whl", package)
        package = shutil.copy(package, f"{{tempfile.mkdtemp()}}/{{name}}")
    print("Installing the course's package.", flush=True)
    if not util.find_spec("torch"):
        print(
            "PyTorch is missing, so it comes too: up to 6 GB on Linux. For a "
            "small build, stop this cell and see the book's Set-up page.",
            flush=True,
        )
    pip = [sys.executable, "-m", "pip", "install", package]
    pipes = {{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}}
    with subprocess.Popen(pip, text=True, **pipes) as pip:
        for line in pip.stdout:
            if not line.startswith("Requirement already satisfied"):
                print(line, end="", flush=True)
    assert pip.returncode == 0, "pip failed. Its message is above."
    invalidate_caches()
assert Version(metadata.version("transformer-lab")) >= Version(NEEDED), (
    f"This chapter needs transformer-lab {{NEEDED}} or newer. Run `%pip "
    "uninstall -y transformer-lab`, then this cell with the newer wheel."
)"""


def set_address(notebook: NotebookNode, address: str) -> None:
    """Tell the notebook's set-up cell where pip finds the package."""
    for cell in notebook.cells:
        if "setup" in cell.metadata.get("tags", []):
            cell.source = re.sub(
                r"(?m)^ADDRESS = .*",
                lambda _: f'ADDRESS = "{address}"',
                cell.source,
            )
