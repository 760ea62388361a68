"""Blocks for `tools.pages` that come from the recorded runs."""

import statistics
from typing import Any

from tools.pages.markdown import table
from transformer_lab.model_folder import read_config
from transformer_lab.results import recorded
from transformer_lab.translator import SHIPPED

SPLITS = {
    "validation": "validation",
    "test2016": "test 2016",
    "test2017": "test 2017",
    "mscoco": "MSCOCO",
}


def _score(entry: dict[str, Any]) -> str:
    return f"{entry['score']:.1f} ± {entry['interval']:.1f}"


def _method(name: str) -> str:
    run = recorded(name)
    return f"\n\n`{run['command']}`, on {run['hardware']}."


def _by_split(results: dict[str, Any]) -> str:
    metrics = ("bleu", "tokenised_bleu", "chrf")
    rows = [
        [title, *(_score(results[split][metric]) for metric in metrics)]
        for split, title in SPLITS.items()
    ]
    return table(["Set", "Cased BLEU", "Tokenised BLEU", "chrF"], rows)


def _shipped(model: str) -> str:
    run = recorded(f"train_{model}")["results"]
    return (
        _by_split(recorded("shipped")["results"][model])
        + f"\n\n{run['parameters']:,} parameters, trained for "
        f"{run['steps']:,} steps in {run['seconds'] / 60:.0f} minutes, as by"
        + _method(f"train_{model}").replace("\n", "", 1)
    )


def headline() -> str:
    def bleu(result: dict[str, Any]) -> str:
        return f"{result['bleu']['score']:.1f}"

    def size(model: str) -> str:
        count = recorded(f"train_{model}")["results"]["parameters"]
        return f"{count / 1e6:.1f}M parameters"

    default = recorded("everyday")["results"]["everyday"]
    sets = ("tatoeba", "multi30k", "newstest2014")
    frozen = recorded("shipped")["results"]
    caption, rival = (
        frozen[n]["test2016"] for n in ("transformer", "bahdanau")
    )
    top = recorded("best")["results"]
    wide = top["steps"]["joined"]["parameters"] / 1e6
    run = recorded("quick_en_de")
    minutes = run["results"]["training"]["seconds"] / 60
    return table(
        [
            "English-German, cased sacreBLEU, beam 5",
            "Tatoeba test v2020-07-28",
            "Multi30k test 2016",
            "newstest2014",
        ],
        [
            [
                f"The everyday model, {size('everyday')}: the default",
                *(bleu(default[name]) for name in sets),
            ],
            [
                f"The caption model, {size('transformer')}, which the "
                "chapters take apart",
                "",
                bleu(caption),
                "",
            ],
            [f"Its Bahdanau rival, {size('bahdanau')}", "", bleu(rival), ""],
            [
                f"`--recipe best` on captions, {wide:.1f}M parameters",
                "",
                bleu(top["final"]["test2016"]),
                "",
            ],
            [
                f"`--recipe quick` on captions: {minutes:.1f} minutes on "
                + run["hardware"],
                "",
                bleu(run["results"]["test2016"]),
                "",
            ],
        ],
    )


def everyday() -> str:
    results = recorded("everyday")["results"]
    sets = {
        "tatoeba": "Tatoeba test v2020-07-28",
        "multi30k": "Multi30k test 2016",
        "newstest2014": "newstest2014 (news)",
    }
    rows = [
        [
            title,
            _score(results["everyday"][name]["bleu"]),
            _score(results["everyday"][name]["chrf"]),
        ]
        for name, title in sets.items()
    ]
    header = ["Set", "Cased BLEU", "chrF"]
    return table(header, rows) + _method("everyday")


def everyday_sources() -> str:
    run = recorded("train_everyday")["results"]
    rows = [
        [f"`{name}`", f"{e['pairs']:,}", f"{e['words']:,}", e["repeats"]]
        for name, e in run["sources"].items()
    ]
    pairs, words = (
        sum(each[key] for each in run["sources"].values())
        for key in ("pairs", "words")
    )
    rows.append(["all", f"{pairs:,}", f"{words:,}", ""])
    dropped = run["dropped_from_teacher"].items()
    return (
        table(["Source", "Pairs", "English words", "Times an epoch"], rows)
        + "\n\nThe filter dropped these of the teacher's translations: "
        + ", ".join(f"{count:,} ({fault})" for fault, count in dropped)
        + "."
    )


def everyday_training() -> str:
    run = recorded("train_everyday")["results"]
    runs = [
        [
            number,
            *(f"{each[key]:,}" for key in ("parameters", "steps", "tokens")),
            f"{each['seconds'] / 60:.0f}",
            each["trained_on"],
        ]
        for number, each in enumerate(run["runs"], start=1)
    ]
    config, found = read_config(SHIPPED / "everyday"), run["validation"]
    full = found["float32_by_length_penalty"][str(config["length_penalty"])]
    weights = {"32 bits": full, "8 bits, as shipped": found["in_8_bits"]}
    bleus = [
        [name, *(f"{bleu:.2f}" for bleu in each.values())]
        for name, each in weights.items()
    ]
    header = ["Run", "Parameters", "Steps", "Target tokens", "Minutes", "On"]
    tables = table(header, runs), table(["Validation BLEU", *full], bleus)
    return "\n\n".join(tables) + _method("train_everyday")


def everyday_choices() -> str:
    results = recorded("everyday_choices")["results"]
    titles = {"mixes": "Times an epoch", "teachers": "Teacher"}
    tables = []
    for key, title in titles.items():
        rows = [[name, *row.values()] for name, row in results[key].items()]
        columns = next(iter(results[key].values()))
        names = [column.replace("_", " ") for column in columns]
        tables.append(table([title, *names], rows))
    return "\n\n".join(tables) + _method("everyday_choices")


def confidence() -> str:
    sets = recorded("everyday")["results"]["everyday"]["chrf_by_confidence"]
    names = "least sure", "second", "third", "fourth", "most sure"
    rows = [
        [name, *(fifths[number]["chrf"] for fifths in sets.values())]
        for number, name in enumerate(names)
    ]
    return table(["Fifth of the sentences", *sets], rows)


def _passes(name: str) -> str:
    results = recorded("everyday")["results"]
    kinds = results["everyday"][name]
    counts = {kind: (e["passed"], e["of"]) for kind, e in kinds.items()}
    passed, of = map(sum, zip(*counts.values(), strict=True))
    rows = [[kind, "{} of {}".format(*n)] for kind, n in counts.items()]
    seen = results["sources_seen_in_training"][name]
    return (
        table(["Kind", "Passed"], [*rows, ["all", f"{passed} of {of}"]])
        + f"\n\n{seen} of these sentences happen to be in the training text "
        "of a run, but for case and punctuation."
    )


def typed() -> str:
    return _passes("typed")


def general() -> str:
    return _passes("general")


def transformer() -> str:
    return _shipped("transformer")


def bahdanau() -> str:
    return _shipped("bahdanau")


def best() -> str:
    return _by_split(recorded("best")["results"]["final"]) + _method("best")


def signatures() -> str:
    found = recorded("shipped")["results"]["transformer"]["test2016"]
    names = {"bleu": "Cased", "tokenised_bleu": "Tokenised", "chrf": "chrF"}
    lines = [f"{t:10}{found[key]['signature']}" for key, t in names.items()]
    return "\n".join(["```text", *lines, "```"])


def quick() -> str:
    rows = []
    for direction, title in {
        "en_de": "English to German",
        "fr_en": "French to English",
        "en_cs": "English to Czech",
    }.items():
        run = recorded(f"quick_{direction}")
        test, cost = run["results"]["test2016"], run["results"]["training"]
        rows.append(
            [
                title,
                _score(test["bleu"]),
                _score(test["chrf"]),
                f"{cost['seconds']:.0f} s, {cost['peak_megabytes']} MB",
                run["hardware"],
            ]
        )
    return table(["Direction", "Cased BLEU", "chrF", "Cost", "On"], rows)


def _races() -> dict[str, Any]:
    """The speed benchmark's results, on each kind of processor."""
    names = {"With BF16": "speed", "Without": "speed_no_bf16"}
    return {cpu: recorded(name)["results"] for cpu, name in names.items()}


def _beside(title: str, rates: dict[str, dict[str, float]], peer: str) -> str:
    """Each processor's rates, and their ratios to the peer's in that run."""
    names = dict.fromkeys(name for run in rates.values() for name in run)
    rows = [
        [
            name,
            *(
                f"{run[name]:,.0f} ({run[name] / run[peer]:.2f})"
                if name in run
                else ""
                for run in rates.values()
            ),
        ]
        for name in names
    ]
    return table([title, *rates], rows)


def speed() -> str:
    races = _races()
    training = _beside(
        "Training: target tokens a second (times JoeyNMT)",
        {k: r["training"]["target_tokens_a_second"] for k, r in races.items()},
        "JoeyNMT, AdamW",
    )
    search = _beside(
        "Beam search: sentences a second (times CTranslate2)",
        {k: r["search"]["sentences_a_second"] for k, r in races.items()},
        "CTranslate2",
    )
    first = recorded("speed")["results"]
    same = first["search"]["same_translation_as_ours"]
    return (
        f"{training}\n\n{search}\n\nOf {first['search']['sentences']} "
        f"translations, CTranslate2 {first['versions']['ctranslate2']} agrees "
        f"with ours on {same['CTranslate2']}, and JoeyNMT "
        f"{first['versions']['joeynmt']} on {same['JoeyNMT']}."
        + _method("speed")
    )


def engines() -> str:
    rates = {}
    for cpu, race in _races().items():
        lines, runs = race["engines"]["lines"], race["engines"]["by_engine"]
        rates[cpu] = {f"`{k}`": lines / r["seconds"] for k, r in runs.items()}
    runs = recorded("speed")["results"]["engines"]["by_engine"]
    bleus = (f"{run['bleu']:.2f} with `{k}`" for k, run in runs.items())
    return (
        _beside("Lines a second (times the default)", rates, "`torch`")
        + f"\n\nCased BLEU on these {lines:,} lines is {' and '.join(bleus)}."
        + _method("speed")
    )


def interfaces() -> str:
    results = recorded("interfaces")["results"]
    checks = results["checks"]
    answers = "a first, wrong answer", "a right answer after it"
    for number, answer in enumerate(answers):
        seconds = [each[number] for each in checks.values()]
        results["seconds"][f"`check` of {answer}"] = {
            "the median exercise": statistics.median(seconds),
            "the slowest": max(seconds),
        }
    rows = []
    for interface, sizes in results["seconds"].items():
        cells = [x for size, s in sizes.items() for x in (size, f"{s:.2f}")]
        rows.append([interface, *cells, *[""] * (4 - len(cells))])
    quick = sum(max(each) < 1 for each in checks.values())
    return (
        table(["", "Small", "Seconds", "Large", "Seconds"], rows)
        + f"\n\nBoth checks take under a second for {quick} of the "
        f"{len(checks)} exercises and graded problems "
        f"({quick / len(checks):.0%})." + _method("interfaces")
    )


def browser() -> str:
    found = recorded("browser")["results"]
    rows = [
        ["Sentences cut into the same pieces as by SentencePiece", "{} of {}"],
        ["Translations equal to Python's", "{} of {}"],
        ["Download before the first translation", "{} MB, or {} MB gzipped"],
        ["Of that, our scripts", "{} kB, or {} kB gzipped"],
        ["A sentence of ten words", "{} ms; the slowest, {} ms"],
    ]
    names = "pieces", "translations", "megabytes", "kilobytes", "milliseconds"
    for row, name in zip(rows, names, strict=True):
        row[1] = row[1].format(*(f"{number:,}" for number in found[name]))
    return table([f"Chromium {found['chromium']}", ""], rows) + _method(
        "browser"
    )


def scaling() -> str:
    rows = [
        [
            f"{size['pairs']:,}",
            *(
                f"{size[job]['cpu_seconds']:.0f} s, "
                f"{size[job]['peak_megabytes']} MB"
                for job in ("train", "translate")
            ),
        ]
        for size in recorded("scaling")["results"]["sizes"]
    ]
    header = ["Pairs", "Training", "Translating"]
    return table(header, rows) + _method("scaling")


def scaling_wmt14() -> str:
    results = recorded("scaling_wmt14")["results"]
    return (
        f"{results['steps']} steps on {results['pairs']:,} pairs, with "
        f"{results['english_words']} English words on average, need at most "
        f"{results['train']['peak_megabytes'] / 1000:.1f} GB. With the "
        f"preparation, they take {results['train']['cpu_seconds'] / 60:.1f} "
        "minutes of CPU time." + _method("scaling_wmt14")
    )


def grading() -> str:
    results = recorded("grading_speed")["results"]
    return (
        f"{results['submissions']} submissions took "
        f"{results['seconds']:.0f} seconds." + _method("grading_speed")
    )


def dropout() -> str:
    rows = [
        [
            f"`{name}`",
            ms["torch"],
            ms["ours"],
            f"{ms['torch'] / ms['ours']:.2f}",
        ]
        for name, ms in recorded("dropout")["results"].items()
    ]
    header = ["Recipe", "`nn.Dropout`, ms a step", "Ours", "Times as fast"]
    return table(header, rows) + _method("dropout")
