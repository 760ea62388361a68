"""Second correct answers for chapter 15."""


def words(text):
    spaced = (c if c.isalnum() or c == "_" else " " for c in text)
    return "".join(spaced).casefold().split()


def my_early_stop(losses, patience):
    # The first loss that none of the next few improves on.
    for index, loss in enumerate(losses):
        if loss == min(losses[: index + patience + 1]):
            return index


def my_rarest_counts(sentences, training):
    seen = words(" ".join(training))
    return [sorted(map(seen.count, words(text)))[0] for text in sentences]


def my_without_leaks(training, held_out):
    kept = training
    for source, target in held_out:
        kept = [pair for pair in kept if words(pair[0]) != words(source)]
        kept = [pair for pair in kept if words(pair[1]) != words(target)]
    return kept
