"""Exercises for chapter 31, Speech as tokens."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake

Step = Callable[[Tensor], Tensor]


def my_power_spectrogram(sound: Tensor, window: Tensor, hop: int) -> Tensor:
    """The power at each frequency, in each frame of a sound.

    Frames start at samples 0, hop, 2 * hop and so on, for as long as a
    whole frame fits. Each is multiplied by the window. Add no padding.

    sound: (..., samples)    window: (size,)
    ->  (..., frames, size // 2 + 1)
    """
    raise NotImplementedError


def power_spectrogram(sound: Tensor, window: Tensor, hop: int) -> Tensor:
    frames = sound.unfold(-1, len(window), hop)
    spectrum = torch.fft.rfft(frames * window)
    return spectrum.real**2 + spectrum.imag**2


def spectrogram_cases() -> Iterator[tuple[Tensor, Tensor, int]]:
    sound = torch.tensor([1.0, 2, 0, -1, 3, 1, 0, 2, -2, 1])
    yield sound, torch.tensor([0.0, 0.5, 1, 0.5]), 2
    yield torch.randn(2, 31), torch.hann_window(8), 3
    yield torch.randn(2, 3, 24), torch.rand(7), 4
    yield torch.randn(1, 6), torch.rand(6), 5


def _spectrogram(
    sound: Tensor,
    window: Tensor,
    hop: int,
    *,
    transform: Step = torch.fft.rfft,
    power: Step = lambda spectrum: spectrum.abs() ** 2,
) -> Tensor:
    return power(transform(sound.unfold(-1, len(window), hop) * window))


SPECTROGRAM_MISTAKES = [
    Mistake(
        "magnitude-not-power",
        partial(_spectrogram, power=torch.abs),
        "Your numbers are the square roots of ours. `abs` gives the length "
        "of a complex number. What is its power?",
    ),
    Mistake(
        "sine-part-dropped",
        partial(_spectrogram, power=lambda spectrum: spectrum.real**2),
        "You keep only the match with the cosine, so a tone would vanish "
        "when it starts a quarter of a cycle later. Where is the match with "
        "the sine?",
    ),
    Mistake(
        "window-unused",
        lambda sound, window, hop: _spectrogram(sound, window * 0 + 1, hop),
        "Your frames keep their sharp ends: only the length of the window "
        "has any effect. What should happen to a frame before its transform?",
    ),
    Mistake(
        "hop-unused",
        lambda sound, window, hop: _spectrogram(sound, window, len(window)),
        "Each of your frames starts where the last one ended. How far apart "
        "should their starts be?",
    ),
    Mistake(
        "mirror-kept",
        partial(_spectrogram, transform=torch.fft.fft),
        "You have a frequency for every sample of the frame, and the upper "
        "half mirrors the lower. Which transform leaves that half out?",
    ),
    Mistake(
        "frames-last",
        lambda *arguments: _spectrogram(*arguments).mT,
        "You have a row for each frequency, as `torch.stft` does. Frames "
        "are our tokens. Which axis do tokens take?",
    ),
]


def my_triangular_filters(corners: Tensor, frequencies: Tensor) -> Tensor:
    """How much of each frequency goes into each band.

    Band b is a triangle of area 1. It rises from 0 at corners[b] to a peak
    at corners[b + 1], falls to 0 at corners[b + 2], and is 0 elsewhere.

    corners: (bands + 2,), rising    frequencies: (count,)
    ->  (count, bands)
    """
    raise NotImplementedError


def triangular_filters(corners: Tensor, frequencies: Tensor) -> Tensor:
    low, peak, high = corners[:-2], corners[1:-1], corners[2:]
    rising = (frequencies[:, None] - low) / (peak - low)
    falling = (high - frequencies[:, None]) / (high - peak)
    height = 2 / (high - low)
    return height * torch.minimum(rising, falling).clamp(min=0)


def filter_cases() -> Iterator[tuple[Tensor, Tensor]]:
    yield torch.tensor([0.0, 2, 4, 8]), torch.arange(9.0)
    yield (0.3 + torch.rand(7)).cumsum(0), 7 * torch.rand(11)
    yield torch.tensor([1.0, 1.25, 2]), torch.tensor([0.5, 1.1, 1.5, 3])


def _filters(
    corners: Tensor, frequencies: Tensor, *, area: float = 1, fault: str = ""
) -> Tensor:
    low, peak, high = corners.unfold(0, 3, 1).T
    if fault == "centred":
        peak = (low + high) / 2
    rising = (frequencies[:, None] - low) / (peak - low)
    shape = rising.minimum((high - frequencies[:, None]) / (high - peak))
    if fault != "negative":
        shape = shape.relu()
    return shape if fault == "height" else shape * 2 * area / (high - low)


FILTER_MISTAKES = [
    Mistake(
        "peak-of-one",
        partial(_filters, fault="height"),
        "Your triangles all have a height of 1, so a wide band collects more "
        "than a narrow one. What height gives an area of 1?",
    ),
    Mistake(
        "columns-sum-to-one",
        lambda *case: (bank := _filters(*case)) / bank.sum(dim=0),
        "Your columns sum to 1, which depends on where the frequencies fall. "
        "The area is the whole triangle's. What are its base and its height?",
    ),
    Mistake(
        "half-the-area",
        partial(_filters, area=0.5),
        "Your triangles have an area of one half. Base times height is the "
        "area of a rectangle. What is that of a triangle?",
    ),
    Mistake(
        "negative-weights",
        partial(_filters, fault="negative"),
        "Your slopes continue below zero, so a distant tone takes power away "
        "from a band. What should a weight be outside the triangle?",
    ),
    Mistake(
        "peak-centred",
        partial(_filters, fault="centred"),
        "Each of your peaks is halfway between the outer corners. Corners "
        "are not evenly spaced. Which of them is the peak?",
    ),
    Mistake(
        "bands-first",
        lambda *arguments: _filters(*arguments).T,
        "You have a row for each band. The matrix multiplies a frame from "
        "the right. Which axis must come first?",
    ),
]


def my_log_compress(power: Tensor) -> Tensor:
    """Put each clip's powers on Whisper's logarithmic scale.

    power: (..., frames, bands), in which each (frames, bands) is a clip
    ->  the same shape
    """
    raise NotImplementedError


def log_compress(power: Tensor) -> Tensor:
    level = power.clamp(min=1e-10).log10()
    loudest = level.amax(dim=(-2, -1), keepdim=True)
    return (torch.maximum(level, loudest - 8) + 4) / 4


def compress_cases() -> Iterator[tuple[Tensor]]:
    yield (torch.tensor([[100.0, 1, 1e-9], [0.01, 1e-4, 1e-7]]),)
    gains = torch.tensor([1e4, 1.0])[:, None, None]
    yield (gains * 10 ** (-12 * torch.rand(2, 5, 3)),)
    yield (10 ** (2 - 13 * torch.rand(2, 3, 4, 5)),)
    yield (torch.tensor([[1e-5, 0, 1e-11], [0, 3e-10, 1e-7]]),)
    yield (torch.zeros(1, 2, 3),)


def _compress(
    power: Tensor,
    *,
    least: float = 1e-10,
    log: Step = torch.log10,
    loudest: Step = lambda level: level.amax((-2, -1), keepdim=True),
) -> Tensor:
    level = log(power.clamp(min=least))
    return level.maximum(loudest(level) - 8) / 4 + 1


COMPRESS_MISTAKES = [
    Mistake(
        "natural-log",
        partial(_compress, log=torch.log),
        "Your levels are too far apart: `log` is the natural logarithm. "
        "Which base does the equation use?",
    ),
    Mistake(
        "floor-shared",
        partial(_compress, loudest=torch.max),
        "This works for one clip, but in a batch a loud clip raises the "
        "floor of a quiet one. Over which axes should the maximum run?",
    ),
    Mistake(
        "floor-for-each-frame",
        partial(_compress, loudest=lambda level: level.amax(-1, True)),
        "Each frame has its own floor, so the quietest noise in a pause is "
        "kept. The floor belongs to the whole clip. Which axes make a clip?",
    ),
    Mistake(
        "floor-missing",
        partial(_compress, loudest=lambda level: level),
        "Your quietest levels lie more than 8 below the loudest. What does "
        "the second line of the equation do to them?",
    ),
    Mistake(
        "log-of-zero",
        partial(_compress, least=0),
        "This works until a clip is very quiet, and silence gives minus "
        "infinity. What is the least power that the logarithm should see?",
    ),
]


def my_word_errors(reference: list[str], hypothesis: list[str]) -> int:
    """The fewest edits that turn the reference into the hypothesis.

    An edit substitutes, deletes or inserts one word. A list may be empty.
    """
    raise NotImplementedError


def word_errors(reference: list[str], hypothesis: list[str]) -> int:
    above = list(range(len(hypothesis) + 1))
    for i, said in enumerate(reference, start=1):
        row = [i]
        for j, heard in enumerate(hypothesis):
            paired = above[j] + (said != heard)
            row.append(min(paired, above[j + 1] + 1, row[j] + 1))
        above = row
    return above[-1]


def error_cases() -> Iterator[tuple[list[str], list[str]]]:
    for reference, hypothesis in [
        ("four one nine two", "one five two"),
        ("one two", "six one two two"),
        ("one two three", "three two one"),
        ("one two three four", "one two three four"),
        ("one two three four five", "one three four six five"),
        ("one two three", ""),
        ("", "you you"),
        ("", ""),
    ]:
        yield reference.split(), hypothesis.split()
    words = ["one", "two", "three"]
    for lengths in [(7, 4), (5, 9), (8, 8), (1, 6), (6, 1)]:
        first, second = (torch.randint(3, (n,)).tolist() for n in lengths)
        yield [words[i] for i in first], [words[i] for i in second]


def _errors(
    reference: list[str], hypothesis: list[str], swap: int = 1, edge: int = 1
) -> int:
    above = [edge * j for j in range(len(hypothesis) + 1)]
    for i, said in enumerate(reference, start=1):
        row = [edge * i]
        for j, heard in enumerate(hypothesis):
            paired = above[j] + swap * (said != heard)
            row.append(min(paired, above[j + 1] + 1, row[j] + 1))
        above = row
    return above[-1]


def _by_place(reference: list[str], hypothesis: list[str]) -> int:
    return sum(a != b for a, b in zip(reference, hypothesis, strict=False))


ERROR_MISTAKES = [
    *(
        Mistake(
            "compared-by-place",
            answer,
            "You compare the words place by place, so one dropped word makes "
            "all the later ones wrong. How can the two lists get back in "
            "step?",
        )
        for answer in (
            _by_place,
            lambda a, b: _by_place(a, b) + abs(len(a) - len(b)),
        )
    ),
    Mistake(
        "substitution-counted-twice",
        partial(_errors, swap=2),
        "A wrong word costs you 2: a deletion and an insertion. Which step "
        "through the table uses up a word of each list at once?",
    ),
    Mistake(
        "edges-free",
        partial(_errors, edge=0),
        "Words dropped or added at the start cost you nothing. How many "
        "edits lie between three words and none?",
    ),
]

EXERCISES = [
    Exercise(
        "power_spectrogram",
        stub=my_power_spectrogram,
        solution=power_spectrogram,
        cases=spectrogram_cases,
        mistakes=SPECTROGRAM_MISTAKES,
        gradients=False,
    ),
    Exercise(
        "triangular_filters",
        stub=my_triangular_filters,
        solution=triangular_filters,
        cases=filter_cases,
        mistakes=FILTER_MISTAKES,
        gradients=False,
    ),
    Exercise(
        "log_compress",
        stub=my_log_compress,
        solution=log_compress,
        cases=compress_cases,
        mistakes=COMPRESS_MISTAKES,
        gradients=False,
    ),
    Exercise(
        "word_errors",
        stub=my_word_errors,
        solution=word_errors,
        cases=error_cases,
        mistakes=ERROR_MISTAKES,
        gradients=False,
    ),
]
