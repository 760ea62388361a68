"""Exercises for chapter 00, Before neural translation."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import torch

from transformer_lab.errors import LabError
from transformer_lab.exercises import Exercise, Mistake

Case = tuple[Any, ...]
Table = dict[str, dict[str, float]]


def my_eliza_reply(
    sentence: str, script: list[tuple[str, str]], swaps: dict[str, str]
) -> str:
    """Answer a sentence that is in lower case and has no punctuation.

    script: (pattern, reply) rules, of which the last matches anything.
    A reply has slots {0}, {1}, ... for the pattern's captures.
    swaps: whole words to replace in the captures, such as "my" by "your"
    """
    raise NotImplementedError


def eliza_reply(
    sentence: str, script: list[tuple[str, str]], swaps: dict[str, str]
) -> str:
    for pattern, reply in script:
        if match := re.search(pattern, sentence):
            parts = [
                " ".join(swaps.get(word, word) for word in part.split())
                for part in match.groups()
            ]
            return reply.format(*parts)
    raise ValueError("No rule matches.")


def eliza_reply_cases() -> Iterator[Case]:
    script = [
        (r"\bi like (.*) but (.*)", "so {1}, and still you like {0}?"),
        (r"\bi like (.*)", "i wonder why you like {0}."),
        (r"", "go on."),
    ]
    swaps = {"i": "you", "me": "you", "my": "your", "your": "my"}
    for sentence in [
        "i like my dog",
        "i like your hat and my coat",
        "i like my time in the army",
        "well i like rain",
        "i like my cat but she bites me",
        "it is late",
    ]:
        yield sentence, script, swaps


def _swap(text: str, swaps: dict[str, str]) -> str:
    return " ".join(swaps.get(word, word) for word in text.split())


def _swap_in_turn(text: str, swaps: dict[str, str]) -> str:
    for old, new in swaps.items():
        text = _swap(text, {old: new})
    return text


def _replace_in_turn(text: str, swaps: dict[str, str]) -> str:
    for old, new in swaps.items():
        text = text.replace(old, new)
    return text


def _reply(
    sentence: str,
    script: list[tuple[str, str]],
    swaps: dict[str, str],
    *,
    swap: Callable[[str, dict[str, str]], str] = _swap,
    find: Callable[..., Any] = re.search,
) -> str:
    matches = ((find(pattern, sentence), reply) for pattern, reply in script)
    match, reply = next(found for found in matches if found[0])
    return reply.format(*(swap(part, swaps) for part in match.groups()))


ELIZA_MISTAKES = [
    Mistake(
        "speaker-unchanged",
        partial(_reply, swap=lambda text, swaps: text),
        'The reply still has "my" where it needs "your". What must happen to '
        "a capture before it goes into its slot?",
    ),
    Mistake(
        "swapped-twice",
        partial(_reply, swap=_swap_in_turn),
        '"My" becomes "your", and a later swap turns it back. Can you look '
        "each word up just once?",
    ),
    Mistake(
        "swapped-inside-words",
        partial(_reply, swap=_replace_in_turn),
        "`replace` changes letters inside other words, and one swap can undo "
        "another. Can you go through the capture a word at a time?",
    ),
    Mistake(
        "reply-swapped",
        lambda sentence, script, swaps: _swap(
            eliza_reply(sentence, script, {}), swaps
        ),
        "You swap the words of the finished reply, so ELIZA's own words "
        "change too. Which parts came from the other speaker?",
    ),
    Mistake(
        "start-only",
        partial(_reply, find=re.match),
        "A pattern is found only at the start of the sentence, as with "
        "`re.match`. Which function looks everywhere?",
    ),
    Mistake(
        "last-rule-wins",
        lambda sentence, script, swaps: _reply(sentence, script[::-1], swaps),
        "Every reply comes from the last rule, which matches anything. When "
        "should the loop stop?",
    ),
]


def my_recount(
    pairs: list[tuple[list[str], list[str]]],
    shares: Iterable[list[list[float]]],
) -> dict[str, dict[str, float]]:
    """Turn shares of votes into a table, with table[x][y] = t(y | x).

    pairs: (source words, target words) for each sentence
    shares: for each pair, a row for each target word, which holds a share
    for each source word
    Only words that meet in some pair get an entry.
    """
    raise NotImplementedError


def recount(
    pairs: list[tuple[list[str], list[str]]],
    shares: Iterable[list[list[float]]],
) -> dict[str, dict[str, float]]:
    counts: dict[str, dict[str, float]] = defaultdict(dict)
    for (source, target), rows in zip(pairs, shares, strict=True):
        for j, x in enumerate(source):
            won = counts[x]
            for i, y in enumerate(target):
                won[y] = won.get(y, 0.0) + rows[i][j]
    for won in counts.values():
        total = sum(won.values())
        for y in won:
            won[y] /= total
    return dict(counts)


def recount_cases() -> Iterator[Case]:
    pairs = [
        (["the", "dog"], ["der", "Hund"]),
        (["the", "man"], ["der", "Mann"]),
    ]
    yield pairs, [[[0.6, 0.4], [0.2, 0.8]], [[0.9, 0.1], [0.5, 0.5]]]
    texts = [
        ("in the park", "im Park"),
        ("the cat sees the lamp", "die Katze sieht die Lampe ."),
        ("the cat", "die Katze ."),
    ]
    pairs = [(source.split(), target.split()) for source, target in texts]
    drawn = [torch.randn(len(y), len(x)).softmax(-1) for x, y in pairs]
    yield pairs, [rows.tolist() for rows in drawn]


def _votes(
    pairs: list[Any],
    shares: list[Any],
    *,
    add: Callable[[float, float], float] = lambda old, share: old + share,
) -> Table:
    counts: Table = defaultdict(dict)
    for (source, target), rows in zip(pairs, shares, strict=True):
        for y, row in zip(target, rows, strict=True):
            for x, share in zip(source, row, strict=True):
                counts[x][y] = add(counts[x].get(y, 0.0), share)
    return dict(counts)


def _last_of_repeats(pairs: list[Any], shares: list[Any]) -> Table:
    kept = [
        [[*dict(zip(source, row, strict=True)).values()] for row in rows]
        for (source, _), rows in zip(pairs, shares, strict=True)
    ]
    return _votes([([*dict.fromkeys(x)], y) for x, y in pairs], kept)


def _scaled(counts: Table) -> Table:
    return {
        x: {y: count / sum(won.values()) for y, count in won.items()}
        for x, won in counts.items()
    }


def _turned(table: Table) -> Table:
    turned: Table = defaultdict(dict)
    for outer, entry in table.items():
        for inner, number in entry.items():
            turned[inner][outer] = number
    return dict(turned)


RECOUNT_MISTAKES = [
    Mistake(
        "counts-not-scaled",
        _votes,
        "These are the counts, and a source word's entries do not sum to 1. "
        "What does the equation divide by?",
    ),
    Mistake(
        "scaled-by-target",
        lambda *case: _turned(_scaled(_turned(_votes(*case)))),
        "Your entries sum to 1 for each target word, which gives t(x | y). "
        "Whose counts does the denominator add up?",
    ),
    Mistake(
        "table-turned",
        lambda *case: _turned(recount(*case)),
        "The numbers are right, but the outer keys are target words. Which "
        "word comes first in `table[x][y]`?",
    ),
    Mistake(
        "shares-ignored",
        lambda *case: _scaled(_votes(*case, add=lambda old, _: old + 1)),
        "You count 1 whenever two words are in the same pair, so every round "
        "would give the same table. What share of the vote did this source "
        "word get?",
    ),
    Mistake(
        "repeated-word-counted-once",
        lambda pairs, shares: _scaled(_last_of_repeats(pairs, shares)),
        "A word that is in a source sentence twice gets only one of its two "
        "shares. What should happen to the other?",
    ),
    Mistake(
        "counts-overwritten",
        lambda *case: _scaled(_votes(*case, add=lambda _, share: share)),
        "When two words appear together again, the new share replaces the "
        "old one. What should happen to it?",
    ),
]


def my_bigram_model(
    sentences: list[list[str]], trust: float
) -> Callable[[str, str], float]:
    """Return a function probability(previous, word).

    sentences: lists of words, without the marks "<s>" and "</s>"
    trust: the weight of the pairs' counts, mu in the equation
    """
    raise NotImplementedError


def bigram_model(
    sentences: list[list[str]], trust: float
) -> Callable[[str, str], float]:
    steps = [
        step
        for words in sentences
        for step in pairwise(["<s>", *words, "</s>"])
    ]
    together = Counter(steps)
    as_first = Counter(previous for previous, _ in steps)
    as_second = Counter(word for _, word in steps)

    def probability(previous: str, word: str) -> float:
        alone = (as_second[word] + 1) / (len(steps) + len(as_second) + 1)
        if previous not in as_first:
            return alone
        after = together[previous, word] / as_first[previous]
        return trust * after + (1 - trust) * alone

    return probability


def bigram_model_cases() -> Iterator[Case]:
    sentences = [["der", "Hund"], ["der", "Mann"], ["ein", "Mann"]]
    asked = ["der Hund", "der Mann", "ein Mann", "ein Hund", "Hund der"]
    yield sentences, 0.8, asked
    yield sentences, 0.6, ["<s> der", "<s> Mann", "Mann </s>", "der </s>"]
    yield (
        sentences,
        0.9,
        ["der Kater", "Kater Mann", "Kater Katze", "der Hund"],
    )
    repeats = ["die Katze sieht die Katze".split(), ["die", "Lampe"]]
    yield repeats, 0.7, ["die Katze", "Katze sieht", "Katze </s>", "<s> die"]


def observe_bigram_model(
    answer: Callable[..., Any],
    sentences: list[list[str]],
    trust: float,
    asked: list[str],
) -> dict[str, float]:
    probability = answer(sentences, trust)
    if not callable(probability):
        raise LabError(
            "Return a function of (previous, word). Define it inside "
            "`my_bigram_model`, and return it without calling it."
        )
    return {pair: probability(*pair.split()) for pair in asked}


def _bigrams(
    sentences: list[list[str]],
    trust: float,
    *,
    start: tuple[str, ...] = ("<s>",),
    end: tuple[str, ...] = ("</s>",),
    counted_from: int = 1,
    room: int = 1,
    unseen_scale: float = 1.0,
    given_word: bool = False,
) -> Callable[[str, str], float]:
    marked = [[*start, *words, *end] for words in sentences]
    steps = [step for words in marked for step in pairwise(words)]
    words = [word for each in marked for word in each[counted_from:]]

    def probability(previous: str, word: str) -> float:
        alone = (words.count(word) + 1) / (len(words) + len(set(words)) + room)
        total = sum(first == previous for first, _ in steps)
        if not total:
            return unseen_scale * alone
        if given_word:
            total = max(words.count(word), 1)
        after = steps.count((previous, word)) / total
        return trust * after + (1 - trust) * alone

    return probability


BIGRAM_MISTAKES = [
    Mistake(
        "not-smoothed",
        lambda sentences, trust: bigram_model(sentences, 1.0),
        "A pair that was never seen gets 0, which would rule out any "
        "sentence that holds it. Where is the second term?",
    ),
    Mistake(
        "trust-reversed",
        lambda sentences, trust: bigram_model(sentences, 1 - trust),
        "You give `trust` to the single words, and the rest to the pairs. "
        "Which term does mu multiply?",
    ),
    Mistake(
        "marks-missing",
        partial(_bigrams, start=(), end=(), counted_from=0),
        "Your counts leave out `<s>` and `</s>`, so the model cannot say how "
        "a sentence starts or ends. Add them to each sentence.",
    ),
    Mistake(
        "start-counted",
        partial(_bigrams, counted_from=0),
        "Your N and V include `<s>`, so some probability goes to a mark that "
        "never comes next. Which words are ever predicted?",
    ),
    Mistake(
        "no-room-for-unknown",
        partial(_bigrams, room=0),
        "Your u(w) already sums to 1 over the known words. What does its "
        "denominator add for an unknown one?",
    ),
    Mistake(
        "wrong-condition",
        partial(_bigrams, given_word=True),
        "You divide a pair's count by that of its second word. Which word "
        "is the given one?",
    ),
    Mistake(
        "unseen-previous",
        lambda sentences, trust: _bigrams(
            sentences, trust, unseen_scale=1 - trust
        ),
        "After an unknown word, your probabilities sum to only 1 - trust. "
        "With no pairs to trust, how much weight should u(w) get?",
    ),
]


def my_viterbi(
    options: list[dict[str, float]], follows: Callable[[str, str], float]
) -> list[str]:
    """Choose one option from each column, for the highest total score.

    options: for each English word, its German options and their scores
    follows(previous, word): the language model's score for one step
    ->  the words written, without "NULL", "<s>" or "</s>"
    """
    raise NotImplementedError


def viterbi(
    options: list[dict[str, float]], follows: Callable[[str, str], float]
) -> list[str]:
    best: dict[str, tuple[float, list[str]]] = {"<s>": (0.0, [])}
    for column in [*options, {"</s>": 0.0}]:
        extended: dict[str, tuple[float, list[str]]] = {}
        for previous, (so_far, words) in best.items():
            for word, score in column.items():
                last, total, path = previous, so_far + score, words
                if word != "NULL":
                    total += follows(previous, word)
                    last, path = word, [*words, word]
                if last not in extended or total > extended[last][0]:
                    extended[last] = total, path
        best = extended
    return best["</s>"][1][:-1]


def viterbi_cases() -> Iterator[Case]:
    # A step that is not listed scores -5.
    the, cat = {"der": 0.0, "die": 0.0}, {"Kater": -1.0, "Katze": 0.0}
    steps: dict[str, float]
    steps = {"<s> der": -1, "<s> die": -2, "der Kater": -2, "die Katze": -1}
    yield [the, cat], steps
    yield [{"die": 0.0, "der": 0.0}], {"<s> der": -1}
    yield [{"den": 0.0, "ihn": -1.0}], {"ihn </s>": -1}
    yield [{"Fell": -4.0, "Hund": -1.0}], {"<s> Fell": -4}
    is_, sleeping = {"ist": -1.0, "NULL": -2.0}, {"Schlaf": -1, "schläft": -2}
    yield [{"er": 0.0}, is_, sleeping], {"er ist": -1, "er schläft": -0.5}
    yield [{"er": 0.0}, {"NULL": -9.0, "ist": -1.0}], {"er ist": -1}
    yield [{"NULL": -1.0, "es": -1.0}], {}
    # The path that is behind at a NULL must survive it.
    the = {"der": 0.0, "die": -1.0}
    yield [the, {"NULL": 0.0}, {"Katze": 0.0}], {"die Katze": -1}
    for length in (5, 7, 14):
        # No word is in two columns, so no two paths have the same terms.
        columns = [[f"{c}{n}" for c in "abc"] for n in range(length)]
        options = [
            {word: -3 * torch.rand(()).item() for word in [*column, "NULL"]}
            for column in columns
        ]
        steps = {
            f"{previous} {word}": -torch.randint(300, ()).item() / 100
            for before, after in pairwise([["<s>"], *columns, ["</s>"]])
            for previous in before
            for word in after
        }
        yield options, steps


def observe_viterbi(
    answer: Callable[..., Any],
    options: list[dict[str, float]],
    steps: dict[str, float],
) -> Any:
    calls = 0

    def follows(previous: str, word: str) -> float:
        nonlocal calls
        calls += 1
        if calls > 100_000:
            raise LabError(
                "You have called `follows` 100,000 times for one sentence, "
                "so you may be trying every path. Of the paths that end in "
                "the same word, how many are worth keeping?"
            )
        return steps.get(f"{previous} {word}", -5.0)

    words = answer(options, follows)
    # As one string, a wrong path is shown whole, whatever its length.
    if isinstance(words, list | tuple) and all(type(w) is str for w in words):
        return " ".join(words)
    raise LabError("Return the words alone, as a list of strings.")


def _greedy(
    options: list[dict[str, float]], follows: Callable[[str, str], float]
) -> list[str]:
    words = ["<s>"]
    for column in options:
        scores = {
            word: score + (0 if word == "NULL" else follows(words[-1], word))
            for word, score in column.items()
        }
        if (word := max(scores, key=scores.__getitem__)) != "NULL":
            words.append(word)
    return words[1:]


def _null_as_word(
    options: list[dict[str, float]], follows: Callable[[str, str], float]
) -> list[str]:
    renamed = [
        {word.replace("NULL", "_"): score for word, score in column.items()}
        for column in options
    ]
    return [word for word in viterbi(renamed, follows) if word != "_"]


def _one_path_an_option(
    options: list[dict[str, float]], follows: Callable[[str, str], float]
) -> list[str]:
    paths = [(0.0, ["<s>"])]
    for column in [*options, {"</s>": 0.0}]:
        paths = [
            max(
                (total + score, words)
                if word == "NULL"
                else (total + score + follows(words[-1], word), [*words, word])
                for total, words in paths
            )
            for word, score in column.items()
        ]
    return paths[0][1][1:-1]


VITERBI_MISTAKES = [
    Mistake(
        "greedy-path",
        _greedy,
        "You take the best word at each step, but a word with a lower score "
        "can be part of the best path. How many paths must you keep after "
        "each column?",
    ),
    Mistake(
        "end-not-scored",
        lambda options, follows: viterbi(
            options, lambda v, w: 0.0 if w == "</s>" else follows(v, w)
        ),
        "Your path is the best until its last step. Some words end a "
        "sentence badly: have you scored the step to `</s>`?",
    ),
    Mistake(
        "start-not-scored",
        lambda options, follows: viterbi(
            options, lambda v, w: 0.0 if v == "<s>" else follows(v, w)
        ),
        "Your first word is chosen without the language model. What comes "
        "before it?",
    ),
    Mistake(
        "options-not-scored",
        lambda options, follows: viterbi(
            [dict.fromkeys(column, 0.0) for column in options], follows
        ),
        "You use only the language model's scores. Where should you add the "
        "options' own scores?",
    ),
    Mistake(
        "null-as-word",
        _null_as_word,
        "You ask the language model about `NULL` as if it were a word. After "
        "it, which word was the last to be written?",
    ),
    Mistake(
        "merged-at-null",
        _one_path_an_option,
        "You keep one path through `NULL`, but the paths that take it end in "
        "different words. Which of them may be forgotten?",
    ),
    Mistake(
        "marks-returned",
        lambda options, follows: [*viterbi(options, follows), "</s>"],
        "The path is right, but `</s>` is still on the end of it.",
    ),
]

EXERCISES = [
    Exercise(
        "eliza_reply",
        stub=my_eliza_reply,
        solution=eliza_reply,
        cases=eliza_reply_cases,
        mistakes=ELIZA_MISTAKES,
    ),
    Exercise(
        "recount",
        stub=my_recount,
        solution=recount,
        cases=recount_cases,
        mistakes=RECOUNT_MISTAKES,
    ),
    Exercise(
        "bigram_model",
        stub=my_bigram_model,
        solution=bigram_model,
        cases=bigram_model_cases,
        observe=observe_bigram_model,
        mistakes=BIGRAM_MISTAKES,
    ),
    Exercise(
        "viterbi",
        stub=my_viterbi,
        solution=viterbi,
        cases=viterbi_cases,
        observe=observe_viterbi,
        mistakes=VITERBI_MISTAKES,
    ),
]
