"""The everyday model in Chromium: its agreement with Python, size and speed.

Run with: python -m experiments.benchmarks.browser
"""

import gzip
import operator
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser

from experiments.recording import record
from tools.browser import chromium, served
from tools.browser.worker import Worker
from transformer_lab.data.corpora import multi30k
from transformer_lab.translator import Translator
from transformer_lab.web.export import export

TIMED = """async (text) => {
  const root = document.querySelector("[data-stage]").shadowRoot;
  const old = root.querySelector(".panel"), start = performance.now();
  root.querySelector("textarea").value = text;
  root.querySelector("button").click();
  await new Promise((drawn) => new MutationObserver(() =>
    root.querySelector(".panel") !== old && requestAnimationFrame(drawn)
  ).observe(root, { childList: true, subtree: true }));
  return performance.now() - start;
}"""


def milliseconds(browser: Browser, site: Path, texts: list[str]) -> list[int]:
    with served(site) as address:
        page = browser.new_page()
        page.goto(address)
        _, *times = (page.evaluate(TIMED, text) for text in texts)
    return [round(statistics.median(times)), round(max(times))]


def sizes(files: list[Path], unit: float) -> list[float]:
    plain = [file.read_bytes() for file in files]
    packed = map(gzip.compress, plain)
    return [round(sum(map(len, x)) / unit, 1) for x in (plain, packed)]


def equal(ours: list[Any], theirs: list[Any]) -> list[int]:
    return [sum(map(operator.eq, ours, theirs)), len(ours)]


def main() -> None:
    started, translator = time.time(), Translator.load(device="cpu")
    texts = [source for source, _ in multi30k("test2016")]
    ten_words = [text for text in texts if len(text.split()) == 10][:21]
    with chromium() as browser, tempfile.TemporaryDirectory() as scratch:
        export(translator, site := Path(scratch))
        results = {
            "chromium": browser.version.partition(".")[0],
            "milliseconds": milliseconds(browser, site, ten_words),
            "megabytes": sizes([site / "index.html", *site.glob("*/*")], 1e6),
            "kilobytes": sizes([*site.glob("*/page.js")], 1e3),
        }
        worker, some = Worker(browser, translator), texts[:500]
        pieces = [translator.tokenizer.encode(text) for text in texts]
        results["pieces"] = equal(worker.pieces(texts), pieces)
        results["translations"] = equal(
            worker.translate(some), translator.translate(some)
        )
    print(results)
    record("browser", results, started, [])


if __name__ == "__main__":
    main()
