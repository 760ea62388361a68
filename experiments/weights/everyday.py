"""Score the shipped everyday model, beside the caption model, on test sets.

Run with: python -m experiments.weights.everyday

Run it once for a final candidate: tune on validation pairs, and on the tuning
half of `experiments.weights.typed`.
"""

import time
import warnings

from experiments.recording import record
from experiments.scoring import scores_on
from experiments.weights import typed
from transformer_lab import Translator
from transformer_lab.data.corpora import load_corpus, multi30k, public_test_set
from transformer_lab.data.splits import count_seen
from transformer_lab.errors import CutShort


def main() -> None:
    started = time.time()
    warnings.simplefilter("ignore", CutShort)  # such output is scored as it is
    sets = {
        "tatoeba": public_test_set("tatoeba"),
        "multi30k": multi30k("test2016"),
        "newstest2014": public_test_set("newstest2014"),
    }
    results: dict[str, dict] = {}
    for name in ("everyday", "transformer"):
        translator = Translator.shipped(name, "cpu")
        results[name] = {"typed": typed.by_kind(translator, "final")}
        for title, pairs in sets.items():
            results[name][title] = scores_on(translator, pairs)
            print(name, title, results[name][title]["bleu"], flush=True)
    training = [source for source, _ in load_corpus("everyday").train]
    sources = {title: [s for s, _ in pairs] for title, pairs in sets.items()}
    sources["typed"] = [case["typed"] for case in typed.cases("final")]
    results["sources_seen_in_training"] = {
        title: count_seen(each, training) for title, each in sources.items()
    }
    record("everyday", results, started, [])


if __name__ == "__main__":
    main()
