"""The tokenizer and the batcher lose nothing."""

import random
from collections import Counter

import pytest

from transformer_lab.data import phrasebook
from transformer_lab.data.batches import make_batch, token_batches
from transformer_lab.data.tokenizer import Tokenizer
from transformer_lab.tokens import BOS, EOS, PAD, UNK
from transformer_lab.training.epochs import VariedEpochs

PAIRS = [sentence.pair for sentence in phrasebook.generate(300)]
TEXT = [side for pair in PAIRS for side in pair]


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer.train(TEXT, 600)


@pytest.mark.parametrize(
    "text",
    [
        "5 m²…",
        "می\u200cخواهم",
        "你好，世界！",
        "👩\u200d🚀 ﬁn",
        "e\u0301 é",
        "<s> </s> <unk> <pad> <0x41>",
        "▁a ▁ b▁ c▁▁ ",
        "  two  spaces ",
        "",
    ],
)
def test_unseen_text_comes_back_unchanged(tokenizer, text):
    ids = tokenizer.encode(text)
    assert not {PAD, UNK, BOS, EOS} & set(ids)
    assert tokenizer.decode(ids) == text


def test_random_text_comes_back_unchanged(tokenizer):
    generator = random.Random(0)
    points = [*range(1, 0xD800), *range(0xE000, 0x20000)]
    for _ in range(500):
        parts = [chr(p) for p in generator.sample(points, 6)]
        parts += [" ", " ", "▁", "dog", "the"]
        text = "".join(generator.choices(parts, k=generator.randint(1, 12)))
        assert tokenizer.decode(tokenizer.encode(text)) == text


def test_the_vocabulary_shrinks_to_a_small_corpus():
    assert 260 < len(Tokenizer.train(TEXT[:20], 8000)) < 2000


def test_the_vocabulary_grows_to_hold_chinese():
    characters = [chr(0x4E00 + i) for i in range(600)]
    lines = ["".join(characters[i : i + 20]) for i in range(0, 600, 10)]
    tokenizer = Tokenizer.train(lines, 500)
    assert set(characters) <= set(tokenizer.pieces(range(len(tokenizer))))


def test_every_pair_is_batched_once_and_still_aligned():
    generator = random.Random(0)
    for seed in range(20):
        examples = [
            ([i] * generator.randint(0, 30), [i] * generator.randint(1, 30))
            for i in range(4, generator.randint(5, 200))
        ]
        budget, seen = generator.randint(8, 300), []
        for group in token_batches(examples, budget, seed):
            batch = make_batch(group)
            assert len(group) == 1 or max(x.numel() for x in batch) <= budget
            for rows in zip(*(x.tolist() for x in batch), strict=True):
                source, target, labels = ([t for t in r if t] for r in rows)
                assert [BOS, *labels] == [*target, EOS]
                seen.append((source[:-1], labels[:-1]))
        assert sorted(seen) == sorted(examples)


def test_varied_epochs_spell_the_same_pairs_in_other_ways(tokenizer):
    examples = [tuple(map(tokenizer.encode, pair)) for pair in PAIRS]
    epochs = VariedEpochs(examples, tokenizer.halves(), 256, 0, 0.2, 1)
    first, second = (
        [example for group in epochs(n) for example in group] for n in (0, 1)
    )

    def texts(examples):
        return [tuple(map(tokenizer.decode, e)) for e in examples]

    assert Counter(texts(second)) == Counter(PAIRS)
    assert sum(example not in examples for example in second) > 150
    turned = [p if p in PAIRS else p[::-1] for p in texts(first)]
    assert Counter(turned) == Counter(PAIRS)
    assert 100 < sum(pair in PAIRS for pair in texts(first)) < 200
