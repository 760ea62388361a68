"""Blocks for `tools.pages` that come from the recorded runs."""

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

    both = recorded("everyday")["results"]
    sets = ("tatoeba", "multi30k", "newstest2014")
    rival = recorded("shipped")["results"]["bahdanau"]["test2016"]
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
                *(bleu(both["everyday"][name]) for name in sets),
            ],
            [
                f"The caption model, {size('transformer')}, which the "
                "chapters take apart",
                *(bleu(both["transformer"][name]) for name in sets),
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
            _score(results["transformer"][name]["bleu"]),
        ]
        for name, title in sets.items()
    ]
    header = ["Set", "Cased BLEU", "chrF", "Caption model's BLEU"]
    return table(header, rows) + _method("everyday")


def everyday_training() -> str:
    run = recorded("train_everyday")["results"]
    history = read_config(SHIPPED / "everyday")["history"]
    curve = zip(
        history["validation_steps"], history["validation_losses"], strict=True
    )
    bleu = max(run["validation_bleu_by_length_penalty"].values())
    return (
        f"{run['parameters']:,} parameters, trained for {run['steps']:,} "
        f"steps in {run['seconds'] / 60:.0f} minutes on {run['trained_on']}, "
        f"to a validation BLEU of {bleu:.1f}.\n\n"
    ) + table(
        ["Step", "Validation loss"],
        [[f"{step:,}", f"{loss:.3f}"] for step, loss in curve],
    )


def typed() -> str:
    results = recorded("everyday")["results"]
    models = [results[name]["typed"] for name in ("everyday", "transformer")]
    rows = [
        [kind, *("{passed} of {of}".format(**each[kind]) for each in models)]
        for kind in models[0]
    ]
    seen = results["sources_seen_in_training"]["typed"]
    return (
        table(["Kind", "Everyday model", "Caption model"], rows)
        + f"\n\n{seen} of these sentences happen to be in the training text, "
        "but for case and punctuation."
    )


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


def speed() -> str:
    results, tables = recorded("speed")["results"], []
    for title, rates, peer in [
        (
            "Training: target tokens a second",
            results["training"]["target_tokens_a_second"],
            "JoeyNMT, AdamW",
        ),
        (
            "Beam search: sentences a second",
            results["search"]["sentences_a_second"],
            "JoeyNMT",
        ),
    ]:
        rows = [
            [name, f"{rate:,}", f"{rate / rates[peer]:.1f}"]
            for name, rate in rates.items()
        ]
        tables.append(table(["", title, "Times JoeyNMT"], rows))
    search, versions = results["search"], results["versions"]
    same = search["same_translation_as_ours"]
    return (
        "\n\n".join(tables)
        + f"\n\nOf {search['sentences']} translations, CTranslate2 "
        f"{versions['ctranslate2']} agrees with ours on "
        f"{same['CTranslate2']}, and JoeyNMT {versions['joeynmt']} on "
        f"{same['JoeyNMT']}." + _method("speed")
    )


def cold_start() -> str:
    seconds = recorded("cold_start")["results"]
    ours, torch = seconds["translate"], seconds["import torch"]
    return (
        f"It takes {ours:.2f} seconds, which is {ours / torch:.2f} times as "
        'long as `python -c "import torch"`.' + _method("cold_start")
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
