"""Chapter 32's control: the `quick` run, with only the text changed.

Run with: python -m experiments.chapters.other_text
"""

import tempfile
import time
import warnings

from experiments.recording import record
from experiments.scoring import scores_on
from transformer_lab.data.corpora import load_corpus
from transformer_lab.errors import CutShort
from transformer_lab.results import recorded
from transformer_lab.training import train_translator

SEED = 0


def main() -> None:
    started = time.time()
    warnings.simplefilter("ignore", CutShort)  # such output is scored as it is
    steps = recorded("quick_en_de")["results"]["steps"]
    with tempfile.TemporaryDirectory() as out:
        corpus = load_corpus("everyday")
        trained = train_translator(corpus, out, steps=steps, seed=SEED)
    results = {
        name: scores_on(trained, load_corpus(name).validation, beam=1)
        for name in ("tatoeba", "multi30k")
    }
    record("other_text", results | {"steps": steps}, started, [SEED], None)


if __name__ == "__main__":
    main()
