"""A SentencePiece BPE vocabulary that can spell any text."""

import codecs
import io
import random
import unicodedata
from collections import Counter
from collections.abc import Sequence

import sentencepiece

from transformer_lab.data.text import clean
from transformer_lab.errors import LabError
from transformer_lab.tokens import BOS, EOS, PAD, UNK

_SPACE = "\u2581"  # SentencePiece's mark for a space
_RESERVED = 4 + 256  # the special tokens, and one token for each byte
_SAMPLE = 500_000  # more sentences than this barely change the pieces


class Tokenizer:
    """Text to token ids and back, with one vocabulary for both languages."""

    def __init__(self, serialised: bytes) -> None:
        self.serialised = serialised
        self._pieces = sentencepiece.SentencePieceProcessor(
            model_proto=serialised
        )
        self._letters = set("".join(self.pieces(range(_RESERVED, len(self)))))

    @classmethod
    def train(
        cls, sentences: Sequence[str], size: int, split_digits: bool = False
    ) -> "Tokenizer":
        """Learn about `size` pieces: `len()` gives the real number.

        There are fewer if the text runs out of things to merge, and more if
        its characters alone would crowd the vocabulary, as in Chinese.
        With `split_digits`, each digit is a piece, which makes copying easy.
        """
        if len(sentences) > _SAMPLE:
            sentences = random.Random(0).sample(sentences, _SAMPLE)
        characters = Counter("".join(sentences))
        if not "".join(characters).strip():
            raise LabError("There is no text to learn a vocabulary from.")
        size = max(size, _RESERVED + 2 + len(characters) * 3 // 2)
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            # Change no character, and spell an unknown one in bytes.
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            byte_fallback=True,
            split_digits=split_digits,
            character_coverage=1.0,
            max_sentence_length=1 << 16,
            pad_id=PAD,
            unk_id=UNK,
            bos_id=BOS,
            eos_id=EOS,
            num_threads=1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    def __len__(self) -> int:
        return self._pieces.get_piece_size()

    def encode(self, text: str) -> list[int]:
        """The ids of the text's pieces, with no BOS or EOS."""
        text = self._in_known_letters(text)
        if _SPACE not in text:
            return self._pieces.encode(text)
        # SentencePiece would read its own mark as a space: spell it in bytes.
        return self._spell(text)

    def encode_all(self, texts: Sequence[str]) -> list[list[int]]:
        """`encode` for many texts in one call, which uses every core."""
        found = self._pieces.encode(list(map(self._in_known_letters, texts)))
        return [
            self.encode(text) if _SPACE in text else ids
            for text, ids in zip(texts, found, strict=True)
        ]

    def decode(self, ids: Sequence[int]) -> str:
        return self._pieces.decode(list(ids))

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """Each id's piece. A piece that starts a word starts with "▁"."""
        return [self._pieces.id_to_piece(int(token)) for token in ids]

    def spellings(self, ids: Sequence[int]) -> list[str]:
        """Each id's text. A letter spelt in bytes goes with its last byte."""
        parts = [
            bytes([token - 4])
            if 4 <= token < _RESERVED
            else piece.replace(_SPACE, " ").encode()
            for token, piece in zip(ids, self.pieces(ids), strict=True)
        ]
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        return [decoder.decode(part) for part in parts]

    def knows_unclean_text(self) -> bool:
        """Whether it may have come from text that `clean` would respell."""
        pieces = self.pieces(range(_RESERVED, len(self)))
        accents = map(unicodedata.combining, self._letters)
        return any(accents) or any(clean(piece) != piece for piece in pieces)

    def halves(self) -> dict[int, tuple[int, int]]:
        """For each merged piece, two more common pieces that spell it."""
        ids = {
            piece: token
            for token, piece in enumerate(self.pieces(range(len(self))))
            if token >= _RESERVED
        }
        halves = {}
        for piece, token in ids.items():
            cuts = [(piece[:at], piece[at:]) for at in range(1, len(piece))]
            known = [cut for cut in cuts if cut[0] in ids and cut[1] in ids]
            if known:
                # The cut whose parts BPE had finished earliest.
                left, right = min(
                    known,
                    key=lambda cut: max(ids[p] * (len(p) > 1) for p in cut),
                )
                halves[token] = ids[left], ids[right]
        return halves

    def _in_known_letters(self, text: str) -> str:
        """A vocabulary from decomposed text knows "é" only in two parts."""
        if not text.isascii():
            for letter in set(text) - self._letters:
                parts = unicodedata.normalize("NFD", letter)
                if len(parts) > 1 and self._letters.issuperset(parts):
                    text = text.replace(letter, parts)
        return text

    def _spell(self, text: str) -> list[int]:
        def in_bytes(part: str) -> list[int]:
            names = [f"<0x{byte:02X}>" for byte in part.encode()]
            return self._pieces.piece_to_id(names)

        first, *rest = text.split(_SPACE)
        ids = self._pieces.encode(first)
        for part in rest:
            word, space, tail = part.partition(" ")
            ids += in_bytes(_SPACE + word)
            ids += self._pieces.encode(tail) or in_bytes(space)
        return ids
