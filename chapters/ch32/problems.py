"""The graded problem for chapter 32, A better translator."""

import random
from collections import Counter
from collections.abc import Iterator
from functools import partial

from transformer_lab.exercises import Exercise, Mistake

SWAP_NAMES = """
Augment a corpus so that a model must copy names, and cannot memorise them.
Each pair is a source and a target, whose words are separated by single spaces.
Capitals matter.

First find the names. A word is a *name* if it starts with a capital letter,
occurs in the source of at least two pairs, and occurs in the target of **more
than half** of those pairs. Count pairs, and not occurrences.

Then go through the pairs in order. Each name that is on both sides of a pair
takes the next unused word of `fresh`, which replaces it everywhere in that
pair. Within a pair, take the names in the order in which they first appear in
the source. A name on one side only stays, or the pair would no longer be a
translation.

With `fresh = ["Ida", "Kai"]`, the pairs `("Tom runs", "Tom rennt")` and
`("I see Tom", "Ich sehe Tom")` become `("Ida runs", "Ida rennt")` and
`("I see Kai", "Ich sehe Kai")`.

Return all the pairs, changed or not. There are enough fresh words, and some of
them may be names in the corpus too. Leave both lists as they are.
"""

Pairs = list[tuple[str, str]]


def my_swap_names(
    pairs: list[tuple[str, str]], fresh: list[str]
) -> list[tuple[str, str]]:
    """The pairs, with a fresh name wherever one is copied."""
    raise NotImplementedError


def swap_names(pairs: Pairs, fresh: list[str]) -> Pairs:
    split = [(source.split(), target.split()) for source, target in pairs]
    seen = Counter(word for source, _ in split for word in set(source))
    copied = Counter(word for s, t in split for word in set(s) if word in t)
    names = {
        word
        for word, count in seen.items()
        if word[0].isupper() and count >= 2 and copied[word] > count / 2
    }
    unused, result = iter(fresh), []
    for source, target in split:
        new = {
            word: next(unused)
            for word in dict.fromkeys(source)
            if word in names and word in target
        }
        first, second = (
            " ".join(new.get(word, word) for word in side)
            for side in (source, target)
        )
        result.append((first, second))
    return result


def second_swap_names(pairs: Pairs, fresh: list[str]) -> Pairs:
    return by_votes(pairs, fresh)


def swap_names_cases() -> Iterator[tuple[Pairs, list[str]]]:
    fresh = ["Ida", "Kai", "Lea", "Max", "Ole", "Pia"]
    runs = "Tom runs", "Tom rennt"
    yield [runs, ("I see Tom", "Ich sehe Tom")], fresh
    yield [runs, ("Tom sits", "Er sitzt"), runs, ("He is", "Tom ist")], fresh
    # Not names: a word in one pair, and words copied just half of the time.
    yield [("Bo is Bo", "Bo ist Bo"), runs, ("Tom sits", "Er sitzt")], fresh
    yield [("Tom is Tom", "Tom ist Tom"), ("Tom is", "Er ist")], fresh
    yield [("Tom , Tom , Tom", "Tom"), runs, ("Tomatoes", "Tomaten")], fresh
    both = [
        ("Tom likes Ann", "Ann gefällt Tom"),
        ("Ann is in Tom 's Annex", "Ann ist in Toms Annex , Tom"),
        ("Ann is in", "Ann ist in"),
    ]
    yield both, ["Ann", "Tom", *fresh]
    yield [], fresh
    people = ["Tom", "Ann", "Bo", "Eva"]
    for size in (5, 7, 9):
        pairs = [runs, runs, runs]
        for _ in range(size):
            a, b = random.choices(people, k=2)
            subject = random.choice([a, a, a, "Jemand"])
            pairs.append((f"{a} likes {b}", f"{b} gefällt {subject}"))
        made_up = [a + b for a in "BDKLMNRS" for b in ("ana", "ilo", "umi")]
        yield pairs, random.sample(made_up, len(made_up))


def by_votes(pairs: Pairs, fresh: list[str], *, fault: str = "") -> Pairs:
    def is_name(word: str) -> bool:
        votes = [word in t.split() for s, t in pairs if word in s.split()]
        lead = votes.count(True) - votes.count(False)
        enough = lead >= 0 if fault == "half" else lead > 0
        return word[0].isupper() and len(votes) > 1 and enough

    result, used = [], 0
    for source, target in pairs:
        old = [source.split(), target.split()]
        new = [list(side) for side in old]
        used = 0 if fault == "restart" else used
        for word in sorted(set(old[0]), key=old[0].index):
            if is_name(word) and (word in old[1] or fault == "one side"):
                read = new if fault == "chained" else old
                for before, after in zip(read, new, strict=True):
                    for i, each in enumerate(before):
                        after[i] = fresh[used] if each == word else after[i]
                used += 1
        result.append((" ".join(new[0]), " ".join(new[1])))
    return result


EXERCISES = [
    Exercise(
        "swap_names",
        statement=SWAP_NAMES.strip(),
        stub=my_swap_names,
        solution=swap_names,
        cases=swap_names_cases,
        mistakes=[
            Mistake(
                "one-side-changed",
                partial(by_votes, fault="one side"),
                "You replace a name that its target does not have. Is the "
                "pair then known to be right?",
            ),
            Mistake(
                "fresh-names-reused",
                partial(by_votes, fault="restart"),
                "Every pair starts again from the first fresh word, which "
                "the model could memorise, like Tom. Which words are "
                "still unused?",
            ),
            Mistake(
                "replaced-twice",
                partial(by_votes, fault="chained"),
                "Two people end up with one name, because you replace a word "
                "that you have just put in. Can all of a pair's names change "
                "at once?",
            ),
            Mistake(
                "threshold-off-by-one",
                partial(by_votes, fault="half"),
                "You take a word for a name when exactly half of its pairs "
                "copy it.",
            ),
        ],
    ),
]
