"""Second correct answers for chapter 21."""

import torch


def my_both_ways(pairs, first_tag, second_tag):
    examples = []
    for first, second in pairs:
        examples.append(([first_tag] + second, first))
        examples.append(([second_tag] + first, second))
    return examples


def my_spot_language(words, counts):
    def signals(word, language):
        others = [counts[name][word] for name in counts if name != language]
        return counts[language][word] / (1 + sum(others)) > 10

    found = [name for name in counts if any(signals(w, name) for w in words)]
    return "mixed" if found[1:] else (found or ["unknown"])[0]


def my_rms_norm(x, gain, eps=1e-6):
    return torch.nn.functional.rms_norm(x, gain.shape, gain, eps)


def my_position_bias(by_offset, queries, keys):
    last = by_offset.size(1) - 1
    rows = []
    for i in range(keys - queries, keys):
        columns = [min(max(last // 2 + j - i, 0), last) for j in range(keys)]
        rows.append(by_offset[:, columns])
    return torch.stack(rows, dim=1)
