"""What a figure asks of a sentence before it runs a model on it."""

from transformer_lab.data.typed import Sentence
from transformer_lab.errors import LabError
from transformer_lab.translator import Translator

MAX_TOKENS = 64  # a figure's numbers grow with the square of this


def short_sentence(text: str, translator: Translator, name: str) -> Sentence:
    """`text` as the model reads it. An error calls it `name`."""
    if not isinstance(translator, Translator):
        raise LabError(
            "The second argument must be a Translator, such as "
            f"Translator.load(folder), not a {type(translator).__name__}. "
            "Several sentences go in one list."
        )
    too_long = f"{name} is too long to draw: the limit is {MAX_TOKENS} tokens."
    try:
        [sentence] = translator.read(text, name, cut=False)
    except LabError:
        if isinstance(text, str):
            raise LabError(too_long) from None
        raise
    if len(translator.tokenizer.encode(sentence.text)) > MAX_TOKENS:
        raise LabError(too_long)
    if not sentence.text:
        raise LabError(f"{name} is blank, so there is nothing to draw.")
    return sentence
