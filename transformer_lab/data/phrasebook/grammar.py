"""Write one phrasebook sentence of an exact length, in both languages."""

from random import Random

from transformer_lab.data.phrasebook import lexicon
from transformer_lab.data.phrasebook.lexicon import Frame, Noun, Slot

# German words, each with the positions of the English words behind it.
Phrase = list[tuple[str, tuple[int, ...]]]

SHORTEST_CLAUSE, LONGEST_CLAUSE = 3, 9
PRONOUN_CHANCE = 0.6  # where the clause before offers a fitting noun


class Writer:
    """Writes the English from left to right and returns the German for it."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.english: list[str] = []
        self.antecedents: list[Noun] = []  # what a pronoun could mean now

    def sentence(self, length: int) -> Phrase:
        """Write `length` English words, counting commas and the full stop."""
        shapes, sizes = self._plan(length - 1)
        german: Phrase = []
        for shape in shapes:
            if german:
                german += self._say(",", ",")
                german += self._pick(lexicon.COORDINATORS)
            if shape == "fronted":
                # The whole first clause counts as position one, so the main
                # verb comes straight after it, ahead of its own subject.
                german += self._subordinate(sizes.pop()) + self._say(",", ",")
                subject, verb, rest = self._clause(sizes.pop())
                german += verb + subject + rest
                continue
            subject, verb, rest = self._clause(sizes.pop())
            german += subject + verb + rest
            if shape == "trailing":
                clause = self._subordinate(sizes.pop())
                # English has no comma here: the conjunction calls for it.
                german += [(",", clause[0][1]), *clause]
        return german + self._say(".", ".")

    def _plan(self, words: int) -> tuple[list[str], list[int]]:
        """Choose how clauses are joined, and share the words among them."""
        while True:
            clauses = max(1, round(words / self.random.uniform(4.5, 9)))
            shapes, left = [], clauses
            while left:
                options = ("simple", "trailing", "trailing", "fronted")
                shape = self.random.choice(options) if left > 1 else "simple"
                shapes.append(shape)
                left -= 1 if shape == "simple" else 2
            joints = 2 * (len(shapes) - 1) + 2 * shapes.count("fronted")
            joints += shapes.count("trailing")
            spare = words - joints - SHORTEST_CLAUSE * clauses
            room = list(range(clauses)) * (LONGEST_CLAUSE - SHORTEST_CLAUSE)
            if 0 <= spare <= len(room):
                sizes = [SHORTEST_CLAUSE] * clauses
                for clause in self.random.sample(room, spare):
                    sizes[clause] += 1
                return shapes, sizes

    def _subordinate(self, size: int) -> Phrase:
        conjunction = self._pick(lexicon.SUBORDINATORS)
        subject, verb, rest = self._clause(size)
        return conjunction + subject + rest + verb

    def _clause(self, size: int) -> tuple[Phrase, Phrase, Phrase]:
        """Write `size` words; return the German subject, verb and the rest."""
        frame, nouns, replaced, extras = self._cast(size)

        def fill(index: int) -> Phrase:
            slot, noun = frame.slots[index], nouns[index]
            if index == replaced:
                return self._pronoun(slot, noun)
            return self._noun_phrase(slot, noun, described=index in extras)

        start = len(self.english)
        subject = fill(0)
        name = self.random.choice(frame.verbs)
        rest: Phrase = []
        if "adverb" in extras and name != "is":
            rest += self._pick(lexicon.ADVERBS)
        verb = self._say(name, lexicon.VERBS[name])
        if name == "is":
            if "adverb" in extras:
                rest += self._pick(lexicon.DEGREES)
            said = {lexicon.SCALES.get(w, w) for w in self.english[start:]}
            quality = self.random.choice(
                [
                    word
                    for word in nouns[0].adjectives
                    if lexicon.SCALES.get(word, word) not in said
                ]
            )
            rest += self._say(quality, lexicon.ADJECTIVES[quality])
        for index in range(1, len(nouns)):
            rest += fill(index)

        # A pronoun must be able to mean just one thing.
        pronouns = [noun.pronoun for noun in nouns]
        self.antecedents = [
            noun
            for index, noun in enumerate(nouns)
            if index != replaced and pronouns.count(noun.pronoun) == 1
        ]
        return subject, verb, rest

    def _cast(
        self, size: int
    ) -> tuple[Frame, list[Noun], int | None, list[int | str]]:
        """Draw clauses until one can be filled out to exactly `size` words.

        Returns its frame, a noun for each slot, the slot that a pronoun
        fills, and the extras: "adverb", and slots that take an adjective.
        """
        random = self.random
        # Some sizes leave no room for a pronoun, so the search for one ends.
        wanted = self.antecedents and random.random() < PRONOUN_CHANCE
        tries_for_pronoun = 20 if wanted else 0
        while True:
            tries_for_pronoun -= 1
            frame = random.choice(lexicon.FRAMES)
            spare = size - (2 if frame.verbs == ("is",) else 1)
            for slot in frame.slots:
                spare -= 3 if slot.preposition else 2
            if not -1 <= spare <= len(frame.slots) + frame.adverb:
                continue
            nouns = [random.choice(slot.nouns) for slot in frame.slots]
            replaced = None
            fitting = [
                (index, noun)
                for index, slot in enumerate(frame.slots)
                for noun in self.antecedents
                if slot.pronoun and noun in slot.nouns
            ]
            if tries_for_pronoun >= 0:
                if not fitting:
                    continue
                replaced, noun = random.choice(fitting)
                nouns[replaced] = noun
                spare += 1
            openings: list[int | str] = [
                index
                for index, noun in enumerate(nouns)
                if noun.adjectives and index != replaced
            ]
            openings += ["adverb"] * frame.adverb
            if 0 <= spare <= len(openings) and len(set(nouns)) == len(nouns):
                return frame, nouns, replaced, random.sample(openings, spare)

    def _pronoun(self, slot: Slot, noun: Noun) -> Phrase:
        english = noun.pronoun
        if slot.case != lexicon.NOMINATIVE:
            english = lexicon.OBJECT_PRONOUNS[english]
        return self._say(english, lexicon.PRONOUNS[slot.case][noun.gender])

    def _noun_phrase(self, slot: Slot, noun: Noun, described: bool) -> Phrase:
        determiner = self.random.choice(noun.determiners)
        adjective = self.random.choice(noun.adjectives) if described else ""
        article = lexicon.DETERMINERS[determiner][slot.case][noun.gender]
        vowel = (adjective or noun.english)[0] in "aeiou"

        german: Phrase = []
        preposition = lexicon.PREPOSITIONS.get(slot.preposition, "")
        if preposition:
            german += self._say(slot.preposition, preposition)
        german += self._say(
            "an" if determiner == "a" and vowel else determiner, article
        )
        if contraction := lexicon.CONTRACTIONS.get((preposition, article)):
            german = [(contraction, german[0][1] + german[1][1])]
        if adjective:
            endings = (
                lexicon.ENDINGS_AFTER_THE
                if determiner == "the"
                else lexicon.ENDINGS_AFTER_A
            )
            ending = endings[slot.case][noun.gender]
            german += self._say(adjective, lexicon.inflect(adjective, ending))
        return german + self._say(noun.english, noun.german)

    def _pick(self, words: dict[str, str]) -> Phrase:
        return self._say(*self.random.choice(list(words.items())))

    def _say(self, english: str, german: str) -> Phrase:
        self.english.append(english)
        return [(german, (len(self.english) - 1,))]
