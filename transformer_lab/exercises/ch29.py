"""Exercises for chapter 29, Looking things up."""

import ast
import math
from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from typing import Any

import torch
from torch import Tensor

from transformer_lab.errors import LabError
from transformer_lab.exercises import Exercise, Mistake


def my_bm25_scores(
    query: list[str], documents: list[Counter[str]], k1: float, b: float
) -> list[float]:
    """The BM25 score of each document, in order.

    query: words; one that comes twice counts twice
    documents: how often each word occurs in each document
    """
    raise NotImplementedError


def bm25_scores(
    query: list[str], documents: list[Counter[str]], k1: float, b: float
) -> list[float]:
    lengths = [document.total() for document in documents]
    average = sum(lengths) / len(documents)
    scores = [0.0] * len(documents)
    for word in query:
        holders = [j for j, counts in enumerate(documents) if word in counts]
        odds = (len(documents) - len(holders) + 0.5) / (len(holders) + 0.5)
        idf = max(0.0, math.log(odds))
        for j in holders:
            count = documents[j][word]
            stretch = 1 - b + b * lengths[j] / average
            scores[j] += idf * count * (k1 + 1) / (count + k1 * stretch)
    return scores


def bm25_scores_cases() -> Iterator[tuple[Any, ...]]:
    def counted(*texts: str) -> list[Counter[str]]:
        return [Counter(text.split()) for text in texts]

    yield ["cat"], counted("cat naps", "dog runs", "hen lays"), 1.5, 0.75
    texts = (
        "cat cat cat naps",
        "a cat",
        "a dog ran a long mile",
        "a hen",
        "a dog",
    )
    yield ["cat", "dog"], counted(*texts), 1.5, 0.75
    yield ["a", "hen", "fox"], counted(*texts), 1.2, 0.5
    yield ["dog", "mile", "dog"], counted(*texts), 2.0, 1.0


def _bm25_wrongly(
    query: list[str],
    documents: list[Counter[str]],
    k1: float,
    b: float,
    *,
    fault: str,
) -> list[float]:
    size = len(documents)
    lengths = [len(d) if fault == "distinct" else d.total() for d in documents]
    scores = [0.0] * size
    for word in query:
        counts = [document[word] for document in documents]
        n = sum(counts if fault == "occurrences" else map(bool, counts))
        odds = (size - n + 0.5) / (n + 0.5)
        idf = math.log(odds if fault == "negative" else max(1, odds))
        if fault == "lucene":
            idf = math.log(1 + odds)
        for j, count in enumerate(counts):
            stretch = 1 - b + b * lengths[j] * size / sum(lengths)
            share = count * (k1 + 1) / (count + k1 * stretch)
            scores[j] += idf * (count if fault == "linear" else share)
    return scores


def my_sentence_vectors(states: Tensor, real: Tensor) -> Tensor:
    """Average each text's real tokens, and scale the result to length 1.

    states: (batch, length, width)    real: (batch, length), False at padding
    ->  (batch, width)
    """
    raise NotImplementedError


def sentence_vectors(states: Tensor, real: Tensor) -> Tensor:
    # A sum points the same way as a mean, and only the direction is kept.
    total = (states * real[:, :, None]).sum(dim=1)
    return total / total.norm(dim=-1, keepdim=True)


def sentence_vectors_cases() -> Iterator[tuple[Tensor, Tensor]]:
    states = torch.tensor([[[6.0, 0], [0, 8], [9, 9]]])
    yield states, torch.tensor([[True, True, False]])
    yield torch.randn(3, 5, 4), torch.arange(5) < torch.tensor([[5], [1], [3]])
    yield torch.randn(2, 1, 6), torch.ones(2, 1).bool()


def _mean(states: Tensor, real: Tensor) -> Tensor:
    return (states * real[..., None]).sum(1) / real.sum(1, keepdim=True)


def my_recall_at_k(scores: Tensor, gold: Tensor, k: int) -> float:
    """The share of questions whose gold passage is among the best k.

    scores: (questions, passages)    gold: (questions,), each a passage's index
    A passage that ties with the gold one counts as ahead of it.
    """
    raise NotImplementedError


def recall_at_k(scores: Tensor, gold: Tensor, k: int) -> float:
    to_beat = scores.gather(1, gold[:, None])
    ranks = (scores >= to_beat).sum(dim=1)  # counts the gold passage itself
    return (ranks <= k).float().mean().item()


def recall_at_k_cases() -> Iterator[tuple[Tensor, Tensor, int]]:
    scores = torch.tensor([[9.0, 5, 1], [2, 7, 4], [3, 8, 6], [1, 2, 3]])
    for k in (1, 2):
        yield scores, torch.tensor([0, 2, 0, 2]), k
    ties = torch.tensor([[0.0, 0, 0, 0], [5, 5, 1, 0], [1, 2, 3, 4]])
    for k in (1, 2, 4):
        yield ties, torch.tensor([0, 1, 3]), k
    yield torch.randn(11, 7), torch.randint(7, (11,)), 3


def _ahead(scores: Tensor, gold: Tensor) -> Tensor:
    return (scores > scores.gather(1, gold[:, None])).sum(dim=1)


def my_evaluate_tree(node: ast.expr) -> Fraction:
    """The exact value of a syntax tree.

    Allow whole numbers, + - * / between two parts, and - before one.
    Raise ValueError for anything else, even True, wherever it is in the tree.
    """
    raise NotImplementedError


def evaluate_tree(node: ast.expr) -> Fraction:
    match node:
        case ast.Constant(value) if type(value) is int:
            return Fraction(value)
        case ast.UnaryOp(ast.USub(), operand):
            return -evaluate_tree(operand)
        case ast.BinOp(left, ast.Add(), right):
            return evaluate_tree(left) + evaluate_tree(right)
        case ast.BinOp(left, ast.Sub(), right):
            return evaluate_tree(left) - evaluate_tree(right)
        case ast.BinOp(left, ast.Mult(), right):
            return evaluate_tree(left) * evaluate_tree(right)
        case ast.BinOp(left, ast.Div(), right):
            return evaluate_tree(left) / evaluate_tree(right)
    raise ValueError("not allowed")


def evaluate_tree_cases() -> Iterator[tuple[str]]:
    allowed = ["2 + 3", "7 - 2 * 3", "-(8 - 3) * 4", "1 / 3 + 1 / 7"]
    refused = ["2 ** 3", "1 + abs(2)", "x", "'7' * 2", "2.5", "7 // 2", "~5"]
    refused += ["True + 1"]  # a bool is an int to isinstance
    for text in allowed + refused:
        yield (text,)


def observe_tree(answer: Callable[[ast.expr], Any], text: str) -> str:
    try:
        value = answer(ast.parse(text, mode="eval").body)
    except ValueError:
        return "ValueError"
    if not isinstance(value, Fraction | int | float):
        raise LabError(
            f"For `{text}` your code returned {value!r}. It should return a "
            "number or raise ValueError. What happens when no branch fits?"
        )
    return str(Fraction(value))


def _evaluate_wrongly(node: ast.expr, *, fault: str) -> Any:
    inner = partial(_evaluate_wrongly, fault=fault)
    match node:
        case ast.Constant(int() as value):
            return value if fault == "floats" else Fraction(value)
        case ast.Constant(str() | float() as value) if fault == "constants":
            return Fraction(value)
        case ast.UnaryOp(op, operand):
            if isinstance(op, ast.USub) or fault == "unary":
                return -inner(operand)
        case ast.BinOp(left, op, right):
            x, y = inner(left), inner(right)
            results: dict[type, Any] = {ast.Add: x + y, ast.Sub: x - y}
            results |= {ast.Mult: x * y, ast.Div: x / y}
            if fault == "powers":
                results[ast.Pow] = x**y
            if type(op) in results:
                return results[type(op)]
    raise ValueError("not allowed")


EXERCISES = [
    Exercise(
        "bm25_scores",
        stub=my_bm25_scores,
        solution=bm25_scores,
        cases=bm25_scores_cases,
        gradients=False,
        mistakes=[
            Mistake(
                "occurrences-counted",
                partial(_bm25_wrongly, fault="occurrences"),
                "A word that one document repeats loses its weight, because "
                "your n counts every occurrence. What should it count?",
            ),
            Mistake(
                "negative-idf",
                partial(_bm25_wrongly, fault="negative"),
                "A word that most documents hold lowers their scores. What "
                "is the least that the equation lets a word's weight be?",
            ),
            Mistake(
                "another-idf",
                partial(_bm25_wrongly, fault="lucene"),
                "You add 1 inside the logarithm, as some search engines do. "
                "It is a valid BM25, but here we need the chapter's.",
            ),
            Mistake(
                "distinct-words",
                partial(_bm25_wrongly, fault="distinct"),
                "Your lengths count different words, as `len` of a `Counter` "
                "does. How long is 'cat cat cat naps'?",
            ),
            Mistake(
                "no-diminishing-returns",
                partial(_bm25_wrongly, fault="linear"),
                "Three occurrences score three times as much as one. Where "
                "does the equation use `k1` and `b`?",
            ),
            Mistake(
                "length-ignored",
                lambda query, documents, k1, b: bm25_scores(
                    query, documents, k1, 0
                ),
                "A word scores as much in a long document as in a short "
                "one. What multiplies `k1` in the denominator?",
            ),
            Mistake(
                "repeats-dropped",
                lambda query, *rest: bm25_scores(sorted(set(query)), *rest),
                "A word that the query repeats counts only once. See the "
                "docstring.",
            ),
        ],
    ),
    Exercise(
        "sentence_vectors",
        stub=my_sentence_vectors,
        solution=sentence_vectors,
        cases=sentence_vectors_cases,
        mistakes=[
            Mistake(
                "padding-averaged",
                lambda states, real: sentence_vectors(states, real | True),
                "The padding is in your average, so a text's vector would "
                "depend on its neighbours in the batch. What is `real` for?",
            ),
            Mistake(
                "not-normalised",
                _mean,
                "That is the right mean, but a long vector would win every "
                "search. What length should each have?",
            ),
            Mistake(
                "norm-of-the-batch",
                lambda *case: _mean(*case) / _mean(*case).norm(),
                "This works for one text, but you divide a whole batch by "
                "one number. Along which axis should the norm run?",
            ),
            Mistake(
                "first-token",
                lambda states, real: sentence_vectors(
                    states[:, :1], real[:, :1]
                ),
                "You keep the first token alone, as BERT's classifier does. "
                "This model was trained to be averaged.",
            ),
        ],
    ),
    Exercise(
        "recall_at_k",
        stub=my_recall_at_k,
        solution=recall_at_k,
        cases=recall_at_k_cases,
        gradients=False,
        mistakes=[
            Mistake(
                "ties-forgiven",
                lambda scores, gold, k: (
                    (_ahead(scores, gold) < k).float().mean().item()
                ),
                "A retriever that gives every passage 0 gets a recall of 1 "
                "from you. Does a tie count for or against the gold passage?",
            ),
            Mistake(
                "off-by-one",
                lambda scores, gold, k: recall_at_k(scores, gold, k - 1),
                "With k = 1 nothing ever counts. Is the gold passage among "
                "those that you count as ahead of it?",
            ),
            Mistake(
                "lowest-first",
                lambda scores, gold, k: recall_at_k(-scores, gold, k),
                "You treat the lowest scores as the best. Which way does "
                "your sort or comparison run?",
            ),
            Mistake(
                "count-not-share",
                lambda scores, gold, k: (
                    recall_at_k(scores, gold, k) * len(gold)
                ),
                "That is the number of questions. What share of them is it?",
            ),
        ],
    ),
    Exercise(
        "evaluate_tree",
        stub=my_evaluate_tree,
        solution=evaluate_tree,
        cases=evaluate_tree_cases,
        observe=observe_tree,
        gradients=False,
        mistakes=[
            Mistake(
                "rounded",
                partial(_evaluate_wrongly, fault="floats"),
                "Your thirds are rounded, since dividing two ints gives a "
                "float. What should a leaf of the tree return?",
            ),
            Mistake(
                "powers-allowed",
                partial(_evaluate_wrongly, fault="powers"),
                "You evaluate powers, so seven characters, `9**9**9`, could "
                "keep your calculator busy for hours. Allow only the list.",
            ),
            Mistake(
                "any-constant",
                partial(_evaluate_wrongly, fault="constants"),
                "A string or a decimal is accepted, because each is an "
                "`ast.Constant` too. What type must its `value` have?",
            ),
            Mistake(
                "any-sign",
                partial(_evaluate_wrongly, fault="unary"),
                "You treat `~5` as `-5`. Minus is not the only `UnaryOp`: "
                "look at its `op`.",
            ),
        ],
    ),
]
