"""Chapter 31's front end and Whisper, in our blocks, equal the reference."""

import io
import math
import random
import re
import wave

import pytest
import torch

from tools.notebooks.cells import definitions
from transformer_lab import Translator
from transformer_lab.errors import LabError
from transformer_lab.pretrained import REVISIONS

NAME = "openai/whisper-tiny"
pytestmark = [pytest.mark.slow, pytest.mark.model(NAME)]


@pytest.fixture(scope="module")
def chapter():
    return definitions("31")


@pytest.fixture(scope="module")
def whisper(chapter):
    return chapter["Whisper"]()


@pytest.fixture(scope="module")
def reference():
    from transformers import WhisperForConditionalGeneration

    model = WhisperForConditionalGeneration.from_pretrained(
        NAME, revision=REVISIONS[NAME], dtype=torch.float32
    )
    return model.eval().requires_grad_(False)


@pytest.fixture(scope="module")
def speech(chapter):
    """A clip of five digits, and their names."""
    recordings = {"lucas": chapter["load_digits"]()["validation"]["lucas"]}
    clip, digits, _ = chapter["spoken"](recordings, 5, random.Random(0))
    return clip, [chapter["WORDS"][digit] for digit in digits]


def noisy_sweep():
    """Thirty seconds that reach every band, and both ends of the clip."""
    times = torch.arange(480_000, dtype=torch.float64) / 16_000
    noise = torch.randn(480_000, generator=torch.Generator().manual_seed(0))
    return 0.3 * (2 * math.pi * 130 * times**2).sin().float() + 0.01 * noise


def their_features(clip):
    from transformers import WhisperFeatureExtractor

    return WhisperFeatureExtractor()(
        clip.numpy(), sampling_rate=16_000, return_tensors="pt"
    ).input_features


def agree(ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-3)


def wav_bytes(sound, rate, size=2):
    """sound: (samples, channels), between -1 and 1"""
    levels = (sound.double() * 2 ** (8 * size - 1)).round().long()
    levels += 128 * (size == 1)
    raw = (levels[..., None] >> 8 * torch.arange(size)) & 255
    with wave.open(buffer := io.BytesIO(), "wb") as file:
        file.setparams((sound.size(1), size, rate, 0, "NONE", ""))
        file.writeframes(raw.byte().numpy().tobytes())
    return buffer.getvalue()


def test_features_agree_within_a_batch(chapter):
    clips = torch.stack([noisy_sweep(), noisy_sweep() / 300])
    clips = torch.cat([clips, torch.zeros(1, 480_000)])
    expected = torch.cat([their_features(clip) for clip in clips])
    agree(chapter["log_mel"](clips), expected.mT)


@pytest.mark.download
def test_features_memory_and_logits_agree(chapter, whisper, reference, speech):
    clip, words = speech
    features = their_features(clip)
    padded = torch.cat([clip, torch.zeros(480_000 - len(clip))])
    agree(chapter["log_mel"](padded[None]), features.mT)

    target = torch.tensor([whisper.ids(" ".join([chapter["START"], *words]))])
    expected = reference(features, decoder_input_ids=target)
    heard = whisper.hear(clip)  # from the sound, through our own features
    agree(heard[0], expected.encoder_last_hidden_state)
    states = whisper.model.decode(target, *heard)
    agree(whisper.model.logits(states), expected.logits)


@pytest.mark.download
@pytest.mark.parametrize("before", ["", "One, two, three."])
def test_transcripts_are_the_same(whisper, reference, speech, before):
    options = {"language": "en", "task": "transcribe", "max_new_tokens": 40}
    if before:
        prompt = whisper.ids(f"<|startofprev|> {before}")
        options["prompt_ids"] = torch.tensor(prompt)
    (found,) = reference.generate(their_features(speech[0]), **options)
    expected = whisper.tokenizer.decode(found.tolist()).strip()
    assert expected
    assert whisper.write(whisper.hear(speech[0]), before) == expected


@pytest.mark.parametrize(
    "rate, size, channels",
    [(8000, 1, 1), (16_000, 2, 1), (44_100, 3, 2), (48_000, 4, 2)],
)
def test_any_pcm_file_gives_the_same_tone(chapter, rate, size, channels):
    def tone(hertz, rate):
        return (2 * math.pi * hertz * torch.arange(rate // 2) / rate).sin()

    sound = 0.5 * tone(440, rate)[:, None]
    if channels == 2:  # a tone that 16 kHz cannot hold must go, not fold down
        sound = sound * torch.tensor([1.2, 0.8])
        sound += 0.2 * tone(11_000, rate)[:, None]
    found = chapter["read_wav"](wav_bytes(sound, rate, size))
    tolerance = 0.02 if size == 1 else 1e-3
    assert (found - 0.5 * tone(440, 16_000)).abs().max() < tolerance


def test_a_file_cut_short_gives_what_it_has(chapter):
    data = wav_bytes(torch.full((1000, 2), 0.25), 16_000)
    assert len(chapter["read_wav"](data[:-5])) == 998


@pytest.mark.parametrize(
    "data, advice",
    [
        (b"", "16-bit PCM"),
        (b"ID3 and the rest of an MP3 file", "16-bit PCM"),
        (wav_bytes(torch.zeros(0, 1), 16_000), "no sound"),
        (wav_bytes(torch.zeros(8000, 1), 16_000), "silent"),
    ],
    ids=["empty", "mp3", "no-samples", "silent"],
)
def test_a_bad_file_is_explained(chapter, tmp_path, data, advice):
    (path := tmp_path / "mine.wav").write_bytes(data)
    with pytest.raises(LabError, match=advice):
        chapter["interpret"](path, None, None)


@pytest.mark.download
def test_a_long_stereo_file_is_heard_to_its_end(
    chapter, whisper, speech, tmp_path
):
    clip, words = speech
    sound = torch.cat([clip, torch.zeros(960_000 - len(clip)), clip]) / 2
    path = tmp_path / "my voice.wav"
    path.write_bytes(wav_bytes(sound[:, None].expand(-1, 2), 16_000))
    pairs = chapter["interpret"](path, whisper, Translator.load(device="cpu"))
    assert len(pairs) == 2  # the silent half minute is left out
    for english, german in pairs:
        spelt = re.sub(r"\d", lambda d: chapter["WORDS"][int(d[0])], english)
        assert german and sum(word in spelt.lower() for word in words) >= 4


def test_word_errors_equal_nltks(chapter):
    from nltk import edit_distance

    chance = random.Random(0)
    for _ in range(200):
        pair = [chance.choices("abc", k=chance.randrange(8)) for _ in "12"]
        assert chapter["word_errors"](*pair) == edit_distance(*pair)
