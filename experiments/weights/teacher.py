"""Have a pretrained teacher translate English text, a shard at a time.

Run with: python -m experiments.weights.teacher [--teacher NAME] [SOURCE ...]

Stop it at any time, and run it again to go on. Each process uses one core:
start one for every core, and they share the shards out.
"""

import argparse
import json
import math
from pathlib import Path

from filelock import FileLock, Timeout

from experiments.weights import english
from transformer_lab import pretrained
from transformer_lab.data.corpora import opus_pairs
from transformer_lab.data.text import Pair
from transformer_lab.files import write_whole

FOLDER = Path("runs/corpus")
SHARD, BATCH = 2000, 100  # sentences
PROMPT = "translate English to German: "
# How soon a source gets its turns. A run that is cut short then has most of
# the text that is like today's English, and little of the rest.
PRIORITY = {
    "abc": 3.0,
    "rte": 3.0,
    "questions": 3.0,
    "wordnet_examples": 3.0,
    "masc": 2.0,
    "state_union": 1.5,
    "framenet": 1.3,
    "brown": 1.0,
    "reuters": 0.4,
    "wordnet_definitions": 0.4,
}


def news() -> list[Pair]:
    """WMT's news sets, but for those of 2013 (validation) and 2014 (test)."""
    years = 2009, 2010, 2011, 2012, 2015, 2016, 2017, 2018
    names = ["news-test2008", "newssyscomb2009"]
    names += [f"newstest{year}" for year in years]
    return [pair for name in names for pair in opus_pairs(f"eng-deu/{name}")]


class Teacher:
    """A T5 model in CTranslate2, with 8-bit weights and greedy search."""

    def __init__(self, name: str, folder: Path = FOLDER) -> None:
        import ctranslate2
        import sentencepiece

        converted = folder / name.split("/")[-1]
        with FileLock(f"{converted}.lock"):
            if not converted.exists():
                converter = ctranslate2.converters.TransformersConverter(
                    name, revision=pretrained.REVISIONS[name]
                )
                converter.convert(str(converted), quantization="int8")
        [pieces] = pretrained.download(name, ["spiece.model"])
        self.pieces = sentencepiece.SentencePieceProcessor(str(pieces))
        write_whole({converted / "vmap.txt": self._shortlist().encode()})
        self.model = ctranslate2.Translator(str(converted), intra_threads=1)

    def _shortlist(self) -> str:
        """Score only the pieces of German news, and those of the English."""
        german = [german for _, german in news()]
        used = {
            p for row in self.pieces.encode(german, out_type=str) for p in row
        }
        every = self.pieces.id_to_piece(list(range(3, len(self.pieces))))
        lines = ["\t" + " ".join(sorted(used & set(every)))]
        return "\n".join(lines + [f"{piece}\t{piece}" for piece in every])

    def __call__(self, sentences: list[str]) -> list[str]:
        """A character that T5 cannot write stays in the text as <unk>."""
        prompts = [PROMPT + sentence for sentence in sentences]
        sources = self.pieces.encode(prompts, out_type=str, add_eos=True)
        order = sorted(range(len(sources)), key=lambda i: len(sources[i]))
        texts = {}
        for start in range(0, len(order), BATCH):
            chosen = order[start : start + BATCH]
            found = self.model.translate_batch(
                [sources[i] for i in chosen],
                beam_size=1,
                # A translation that loops would keep its whole batch waiting.
                max_decoding_length=int(1.6 * len(sources[chosen[-1]])),
                use_vmap=True,
            )
            for i, each in zip(chosen, found, strict=True):
                texts[i] = "".join(each.hypotheses[0]).replace("▁", " ")
        return [texts[i].strip() for i in range(len(sentences))]


def translated(source: str, folder: Path = FOLDER) -> list[Pair]:
    """The pairs of every finished shard of a source, unfiltered."""
    paths = sorted((folder / "taught").glob(f"{source}-*.json"))
    shards = (json.loads(path.read_bytes())["pairs"] for path in paths)
    return [(english, german) for shard in shards for english, german in shard]


def _sentences(source: str, folder: Path) -> list[str]:
    path = folder / "english" / f"{source}.txt"
    if not path.exists():
        write_whole({path: "\n".join(english.sentences(source)).encode()})
    return path.read_text("utf-8").split("\n")


def teach(name: str, sources: list[str], folder: Path = FOLDER) -> None:
    teacher, queue = Teacher(name, folder), []
    for source in sources:
        sentences = _sentences(source, folder)
        shards = math.ceil(len(sentences) / SHARD)
        for number in range(shards):
            turn = number / shards / PRIORITY[source]
            part = sentences[number * SHARD : (number + 1) * SHARD]
            queue.append((turn, f"{source}-{number:03}", part))
    (folder / "taught").mkdir(exist_ok=True)
    for _, shard, part in sorted(queue):
        path = folder / "taught" / f"{shard}.json"
        try:
            with FileLock(path.with_suffix(".lock"), timeout=0):
                if not path.exists():
                    pairs = list(zip(part, teacher(part), strict=True))
                    content = json.dumps({"teacher": name, "pairs": pairs})
                    write_whole({path: content.encode()})
                    print(f"Translated {shard}.", flush=True)
        except Timeout:
            continue  # another process is translating this shard


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", default=list(PRIORITY))
    parser.add_argument("--teacher", default="google-t5/t5-small")
    options = parser.parse_args()
    teach(options.teacher, options.sources)


if __name__ == "__main__":
    main()
