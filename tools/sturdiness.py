"""Run chapters under another seed, thread count and instruction set.

Run with: python -m tools.sturdiness --seed 1 --threads 1 --kernels avx2 [NN]

Each of the three changes an experiment's numbers, the last two by rounding
alone. A guard that fails here was holding by luck. Nothing is saved.
"""

import argparse
import os
import re
import sys
import tempfile
import time

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

from tools import NOTEBOOKS
from tools.chapters import locate


def reseeded(source: str, offset: int) -> str:
    """Move each seed that a cell gives to torch or to a training run."""
    source = source.replace("manual_seed(", f"manual_seed({1000 * offset} + ")
    return re.sub(r"(train_translator\(.*)\)", rf"\1, seed={offset})", source)


def faults(notebook: NotebookNode, seed: int) -> list[str]:
    """Run every cell, even after a failure, and give each error or warning."""
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.source = reseeded(cell.source, seed)
    # So that a failed guard shows the values that it compared.
    notebook.cells.insert(0, nbformat.v4.new_code_cell("%xmode Verbose"))
    client = NotebookClient(
        notebook, allow_errors=True, extra_arguments=["--log-level=ERROR"]
    )
    with tempfile.TemporaryDirectory() as folder:
        client.execute(cwd=folder)
    found = []
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if output.output_type == "error":
                text = "\n".join(output.traceback[1:])
                found.append(re.sub(r"\x1b\[[0-9;]*m", "", text))
            elif output.get("name") == "stderr":
                found.append(f"{cell.source}\n{output.text}")
    return found


def main() -> None:
    parser = argparse.ArgumentParser("tools.sturdiness", description=__doc__)
    add = parser.add_argument
    add("chapters", nargs="*", metavar="NN", help="default: all")
    add("--seed", type=int, default=0, help="0 keeps the chapters' own")
    add("--threads", type=int, default=1)
    add("--kernels", choices=["default", "avx2", "avx512"], help="on x86")
    options = parser.parse_args()
    for library in ("OMP", "MKL", "OPENBLAS"):
        os.environ[f"{library}_NUM_THREADS"] = str(options.threads)
    if options.kernels:
        os.environ["ATEN_CPU_CAPABILITY"] = options.kernels
    chosen = [locate(chapter)[0] for chapter in options.chapters]
    failed = []
    for path in chosen or sorted(NOTEBOOKS.glob("*.ipynb")):
        started = time.monotonic()
        found = faults(nbformat.read(path, as_version=4), options.seed)
        seconds = time.monotonic() - started
        verdict = "FAILED" if found else "ok"
        print(f"{path.name}: {verdict}, {seconds:.0f} s", *found, sep="\n")
        sys.stdout.flush()
        failed += [path.name] * bool(found)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
