"""Fresh environments like Colab's, made from this one with no network."""

import os
import re
import sys
import sysconfig
import venv
import zipfile
from importlib.metadata import distribution
from pathlib import Path

from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient
from packaging.requirements import Requirement

PREINSTALLED = ("torch", "numpy", "matplotlib", "ipykernel", "pip")


def closure(names):
    """The installed distributions that `names` need, by name.

    PyPI's torch gets its CUDA libraries through extras: cuda-toolkit[cudart].
    """
    found, done = {}, set()
    waiting = [(name, "") for name in names]
    while waiting:
        name, extra = waiting.pop()
        package = distribution(name)
        found[package.name] = package
        if (package.name, extra) not in done:
            done.add((package.name, extra))
            waiting += [
                (need.name, wanted)
                for need in map(Requirement, package.requires or [])
                if not need.marker or need.marker.evaluate({"extra": extra})
                for wanted in ("", *need.extras)
            ]
    return found


def own_files(package):
    """A distribution's files, less its scripts and compiled copies."""
    return [f for f in package.files if not {"..", "__pycache__"} & {*f.parts}]


def stock(folder, names):
    """Stand in for PyPI: pack installed distributions back into wheels.

    The preinstalled ones are left out, so pip fails if it wants another torch.
    """
    preinstalled = closure(PREINSTALLED)
    for name, package in closure(names).items():
        # pip builds in an empty environment, where hatchling needs packaging.
        if name in preinstalled and name != "packaging":
            continue
        tags = re.findall(r"(?m)^Tag: (\S+)", package.read_text("WHEEL"))
        tag = max(tags)  # py3 rather than py2
        wheel = f"{name.replace('-', '_')}-{package.version}-{tag}.whl"
        with zipfile.ZipFile(folder / wheel, "w") as archive:
            for file in own_files(package):
                archive.write(file.locate(), file.as_posix())


class Environment:
    """torch, numpy, matplotlib, a kernel, and an empty working folder."""

    def __init__(self, home, index, preinstalled=PREINSTALLED):
        venv.create(home / "env", symlinks=True)
        paths = sysconfig.get_paths(
            "venv", dict.fromkeys(("base", "platbase"), home / "env")
        )
        self.packages = Path(paths["purelib"])
        self.scripts = Path(paths["scripts"])
        self.python = self.scripts / Path(sys.executable).name
        self.folder = home / "My Drive"
        self.folder.mkdir()
        for package in closure(preinstalled).values():
            for top in {file.parts[0] for file in own_files(package)}:
                if not (self.packages / top).exists():
                    (self.packages / top).symlink_to(package.locate_file(top))
        self.variables = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PIP_", "PYTHONPATH"))
        } | {
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(index),
            "PIP_COMPILE": "0",
            "PIP_NO_CACHE_DIR": "1",
        }

    def run(self, notebook):
        """Run the notebook in one kernel, with no restart."""
        manager = AsyncKernelManager(kernel_name="python3")
        manager.kernel_spec.argv[0] = str(self.python)
        NotebookClient(notebook, manager).execute(
            cwd=str(self.folder), env=self.variables, cleanup_kc=True
        )
