"""Typed lines and what should become of them, for Python and the browser."""

import random

SENTENCES = [
    ["A dog runs.", "A cat sleeps!", "Why?"],
    ["Mr. Li met Dr. J. Smith at 5 p.m. today."],
    ["Come at 5 p.m.", "We wait."],
    ["Come at 5 p.m.", "Tom waits until 6 p.m. Monday."],
    ["So am I.", "It is on TV.", "It is a spy.", "Go."],
    ['"Why?" he asked.', 'She said, "Go. Now."', "He went."],
    ["Well... no.", "See No. 5.", "I said no.", "Go."],
    ["Prof. Lang is waiting for you."],
    ["Gen. Lee met Sen. Ito, Rev. King and Capt. Cook in St. Louis."],
    ["We need plan B.", "The first plan failed."],
    ["Take vitamin C.", "Oranges have it."],
    ["J. R. R. Tolkien and J. A. Smith wrote it."],
    ["He left the U.S. Army.", "He lives in the U.S.", "It is big."],
    ["She works at Acme Inc. in Oslo.", "He is at Acme Inc.", "They met."],
    ["Bring fruit, e.g. Mangoes, etc.", "Anna has plates."],
    ["It opens on Jan. 5 (see Fig. 2).", "I met Jan.", "She is kind."],
    ["He lives on Main St.", "His house is old."],
    ["It weighs 5 kg.", "Tom lifts it.", "It is Tom's.", "Anna knows."],
    ["My brother (a cook. Really) is here."],
    ['Is it "new"? asks Tom.', "It sold for... 5 euros."],
    ["It costs 5.", "10 is too much."],
]

# A line, and the text that the model gets for each sentence.
READ = [
    ("A DOG RUNS. IT IS FAST.", ["A dog runs.", "It is fast."]),
    ("hi. it’s “me”", ["Hi.", 'It\'s "me"']),
    ("Don`t go, don&#39;t stay.", ["Don't go, don't stay."]),
    ("Mail a@example.org $5 (or €6).", ["Mail ① ② (or ③)."]),
    ("• A dog 🐶 runs. 🙂", ["A dog ① runs."]),
    ("Łukasz's café", ["①'s café"]),
    ("1. Buy milk", ["Buy milk"]),
    ("2) Wash your hands.", ["Wash your hands."]),
    ("    - [x] Buy **fresh** milk", ["Buy fresh milk"]),
    ("## 2.1 The plan", ["The plan"]),
    ("> - Hi. - Hello.", ["Hi.", "Hello."]),
    ("[00:00:04.200 --> 00:00:06.900] Where?", ["Where?"]),
    ("[00:12] JOHN: Go.", ["Go."]),
    ("Anna: Where is it?", ["Anna:", "Where is it?"]),
    ("WARNING: It is hot.", ["WARNING: It is hot."]),
    ("{\\an8}<i>Go away.</i>", ["Go away."]),
    ("[door closes]", ["Door closes"]),
    ("<p>It is shut.</p><p>Go<br>Now</p>", ["It is shut.", "Go", "Now"]),
    ('<a href="a>b" class="c">The door</a> is open.', ["The door is open."]),
    ("| Name | The price |", ["Name", "The price"]),
    ("It is late.\\nGo home.", ["It is late.", "Go home."]),
    ("Hello {name}, it is {{ day.name }}.", ["Hello ①, it is ②."]),
    ("Add %d, %1$s, %(n).2f, ${x} and %2.", ["Add ①, ②, ③, ④ and ①."]),
    (
        "Hello <name>, page {n}/{all} is 50% done.",
        ["Hello ①, page ② is 50% done."],
    ),
    ("Run `a = 'B. C'` or go() with --force.", ["Run ① or ② with ③."]),
    ("Open my_file in ~/docs or C:\\new.", ["Open ① in ② or ③."]),
    ("Read [it](https://example.org/a_(b)) now.", ["Read it now."]),
    ("See **https://example.org/a_b**, _now_.", ["See ①, now."]),
    ("So 2 + 2 = 4 in H<sub>2</sub>O[1] too.", ["So ① in ② too."]),
    ("He said, 'It's here.'", ['He said, "It\'s here."']),
    ("The dogs' 5\" bone.", ["The dogs' ① bone."]),
    ("**One. Two.** Three.", ["One.", "Two.", "Three."]),
]

# A line, and the same with its numbers as German writes them.
NUMBERS = [
    ("Pay 1,250.50 or 19.50.", "Pay 1.250,50 or 19,50."),
    ("-12 is cold, -1.500 is not.", "-12 is cold, -1,500 is not."),
    ("Give Tom 1.500 kg of flour.", "Give Tom 1,500 kg of flour."),
    ("Give Tom 2.5 kg.", "Give Tom 2,5 kg."),
    ("Add 2.5 eggs.", "Add 2,5 eggs."),
    ("It is 1.5-2.5 m or 3.5%.", "It is 1,5-2,5 m or 3,5%."),
    ("It is $1,250.50 at -1.5°C.", "It is $1.250,50 at -1,5°C."),
    ("It sells at 10.30 dollars.", "It sells at 10,30 dollars."),
    ("| Rent | 1,500 |", "| Rent | 1.500 |"),
    *(
        (line, line)
        for line in [
            "Python 3.11 is fast.",
            "**Python** 3.9, 3.10 or 3.11 is fast.",
            "Use iOS 17.2, GPT-3.5 or v1.5 on 10.0.0.1.",
            "See section 2.100 and upgrade to 4.2.",
            "The train leaves at 10.30.",
            "It is open from 9.00 to 17.30 on 12.05.2020.",
            "Take the 7.45 train.",
            "Set `rate = 1.5` in https://example.org/1,000.",
            "00:00:04,200 --> 00:00:06,900",
        ]
    ),
]

UNCHANGED = [
    *"🙂 . ... 3.14 www.example.org ① {name} <br> --- ```python".split(),
    *["Привет мир", "%d %s", "|---|:-:|", "[1]: https://example.org"],
]

# A line; a translation, with the source word that each of its words attends
# to (or none, for the first); and the result.
WRAPPED = [
    (
        "This is **very** good.",
        "Das ist sehr gut.",
        "0123",
        "Das ist **sehr** gut.",
    ),
    (
        "Read [the book](https://example.org) first.",
        "Lies zuerst das Buch.",
        "0312",
        "Lies zuerst [das Buch](https://example.org).",
    ),
    (
        "I have *seen* the <i>old <b>dog</b></i>.",
        "Ich habe den alten Hund gesehen.",
        "013452",
        "Ich habe den <i>alten <b>Hund</b></i> *gesehen*.",
    ),
    ("Say **stop!** now", "Sag jetzt halt!", "021", "Sag jetzt **halt!**"),
    (
        "Ask **{a}** or {b}.",
        "Frag ② oder ①.",
        "0020",
        "Frag {b} oder **{a}**.",
    ),
    (
        "It is **-5%** now.",
        "Es ist -5% jetzt.",
        "0103",
        "Es ist **-5%** jetzt.",
    ),
    ("Go <b>home. Now.</b>", "Geh heim.", "01", "Geh <b>heim."),
    # The model's own marks count for more than its attention.
    ('"Go," he said.', '"Geh", sagte er.', "210", "„Geh“, sagte er."),
    ("Tom (a cook) eats.", "Tom (Koch) isst.", "000", "Tom (Koch) isst."),
    # Unless it lost one, or made one up.
    (
        'He said, "Go home."',
        'Er sagte: "Geh heim!',
        "0123",
        "Er sagte: „Geh heim!“",
    ),
    ("Tom (a cook) eats.", 'Tom Koch" isst.', "023", "Tom (Koch) isst."),
    ("Tom eats.", 'Tom ("isst.', "01", "Tom isst."),
    (
        "He said 'go' twice.",
        'Er sagte "geh" oft.',
        "0123",
        "Er sagte 'geh' oft.",
    ),
]

LINES = [
    *map(" ".join, SENTENCES),
    *(case[0] for case in [*READ, *NUMBERS, *WRAPPED]),
    *UNCHANGED,
]
MARKS = [("**", "**"), ("<b>", "</b>"), ("[", "](u)"), ("(", ")"), ("“", "”")]


def marked_line(rng: random.Random, depth: int = 0) -> str:
    """Words, items, stops and nested marks. Every item is different."""
    parts = []
    for _ in range(rng.randint(1, 4)):
        if depth < len(MARKS) and rng.random() < 0.35:
            kind = rng.randrange(depth, len(MARKS))
            parts.append(marked_line(rng, kind + 1).join(MARKS[kind]))
        elif rng.random() < 0.4:
            parts.append(f"{{x{rng.randrange(10**9)}}}")
        else:
            parts.append(rng.choice("dog sees Tom old, runs. Why?".split()))
    return " ".join(parts)
