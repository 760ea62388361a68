"""Whole numbers below a million millions, in English and German words."""

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve "
    "thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = "- - twenty thirty forty fifty sixty seventy eighty ninety".split()
_SCALES = {
    10**9: "billion",
    10**6: "million",
    1000: "thousand",
    100: "hundred",
}
_ORDINALS = {
    "one": "first",
    "two": "second",
    "three": "third",
    "five": "fifth",
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}
_GERMAN_SMALL = (
    "null eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf "
    "dreizehn vierzehn fünfzehn sechzehn siebzehn achtzehn neunzehn"
).split()
_GERMAN_TENS = (
    "- - zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig neunzig"
).split()
_GERMAN_NOUNS = {
    10**9: ("Milliarde", "Milliarden"),
    10**6: ("Million", "Millionen"),
}
_GERMAN_ORDINALS = {1: "erst", 3: "dritt", 7: "siebt", 8: "acht"}


def in_english(number: int, british: bool = False) -> str:
    """British English says "and" before a last part below a hundred."""
    for scale, name in _SCALES.items():
        if number >= scale:
            times, rest = divmod(number, scale)
            words = f"{in_english(times, british)} {name}"
            joint = " and " if british and rest < 100 else " "
            return words + (joint + in_english(rest, british) if rest else "")
    if number < 20:
        return _SMALL[number]
    tens, ones = divmod(number, 10)
    return _TENS[tens] + (f"-{_SMALL[ones]}" if ones else "")


def _prefix(number: int) -> str:
    """Inside a longer word, "eins" becomes "ein"."""
    return in_german(number).replace("eins", "ein")


def in_german(number: int) -> str:
    for scale, (one, many) in _GERMAN_NOUNS.items():
        if number >= scale:
            times, rest = divmod(number, scale)
            words = f"{in_german(times)} {one if times == 1 else many}"
            words = words.replace("eins ", "eine ")
            return words + (f" {in_german(rest)}" if rest else "")
    for scale, name in (1000, "tausend"), (100, "hundert"):
        if number >= scale:
            times, rest = divmod(number, scale)
            return _prefix(times) + name + (in_german(rest) if rest else "")
    if number < 20:
        return _GERMAN_SMALL[number]
    tens, ones = divmod(number, 10)
    return (f"{_prefix(ones)}und" if ones else "") + _GERMAN_TENS[tens]


def english_ordinal(number: int) -> str:
    """For 1 to 99."""
    tens, hyphen, last = in_english(number).rpartition("-")
    regular = f"{last[:-1]}ieth" if last.endswith("y") else f"{last}th"
    return tens + hyphen + _ORDINALS.get(last, regular)


def german_ordinal(number: int) -> str:
    """For 1 to 99, and without the ending that case and gender decide."""
    regular = in_german(number) + ("t" if number < 20 else "st")
    return _GERMAN_ORDINALS.get(number, regular)
