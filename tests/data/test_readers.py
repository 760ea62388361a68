"""Files as people really save them, against the pairs that went into them."""

import csv
import gzip
import io
import json
import random
import re
import sys

import pytest

from transformer_lab.data import phrasebook
from transformer_lab.data.lines import MAX_LINE
from transformer_lab.data.readers import read_corpus
from transformer_lab.data.text import clean
from transformer_lab.errors import LabError

PAIRS = list(dict.fromkeys(s.pair for s in phrasebook.generate(520, 5)))[:500]
FEW = [
    ("The dog sleeps.", "Der Hund schläft."),
    ("Good morning!", "Guten Morgen!"),
    ("Where is the station?", "Wo ist der Bahnhof?"),
    ("I am tired.", "Ich bin müde."),
    ("It is raining.", "Es regnet."),
]


@pytest.fixture
def save(tmp_path):
    folder = tmp_path / "My Drive" / "données, v2"
    folder.mkdir(parents=True)

    def save(content, name="pairs.txt"):
        data = content.encode() if isinstance(content, str) else content
        (folder / name).write_bytes(data)
        return folder / name

    return save


def table(rows, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def exported(rows, **dialect):
    text = io.StringIO(newline="")
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def everything(corpus):
    return sorted(corpus.train + corpus.validation)


def said(corpus):
    return "\n".join(corpus.notes)


def refusal(*files, **options):
    with pytest.raises(LabError) as caught:
        read_corpus(*files, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def two_files(save, pairs):
    return [
        save(table([[pair[side]] for pair in pairs]), name)
        for side, name in enumerate(["a.en", "a.de"])
    ]


def test_clean_changes_nothing_that_can_be_seen():
    for text in [
        "5 m²…",
        "می\u200cخواهم",
        "你好，世界！",
        "👩\u200d🔬",
        "क्\u200dष",
    ]:
        assert clean(text) == text
    assert (
        clean("\ufeff a\u00a0b\u2028c\x85d\re\tf\x1b\u3000") == "a b c d e f"
    )
    assert clean("cafe\u0301 ﬁ vio\u00adlin\u200b") == "café fi violin"


# Layouts

CREDIT = "CC-BY 2.0 (France) Attribution: #{0} (anon)"
LAYOUTS = {
    "plain": (None, lambda n, s, t: [s, t]),
    "attribution": (None, lambda n, s, t: [s, t, CREDIT.format(n)]),
    "notes": (["en", "de", "x"], lambda n, s, t: [s, t, " " * (n % 2) + t]),
    "context": (
        ["context", "English", "Wolof"],
        lambda n, s, t: [f"Said on day {n}.", s, t],
    ),
    "tatoeba": (None, lambda n, s, t: [n, s, n + 9000, t]),
    "languages": (None, lambda n, s, t: [n, "eng", s, "deu", t]),
    "identifiers": (None, lambda n, s, t: [f"doc-{n}", s, t, "2024-01-05"]),
    "topics": (None, lambda n, s, t: [["at home", "travel"][n % 2], s, t]),
    "padding": (None, lambda n, s, t: ["", s, t, "", ""]),
    "header": (["English", "German"], lambda n, s, t: [s, t]),
    "codes": (["text_en", "de-DE"], lambda n, s, t: [s, t]),
    "half known": (["English", "Kichwa"], lambda n, s, t: [s, t]),
    "pandas": (["", "en", "de"], lambda n, s, t: [n, s, t]),
    "numbered": (["Nr", "Satz", "Frase"], lambda n, s, t: [n, s, t]),
    "reversed": (["target", "source"], lambda n, s, t: [t, s]),
    "credit first": (
        ["Source", "English", "German"],
        lambda n, s, t: [f"a book, page {n}", s, t],
    ),
}


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_corpus_of_two_clean_files(
    save, layout, separator
):
    header, row = LAYOUTS[layout]
    rows = [row(n, *pair) for n, pair in enumerate(PAIRS[:120])]
    text = exported([header] * bool(header) + rows, delimiter=separator)
    corpus = read_corpus(pairs=save(text))
    expected = read_corpus(*two_files(save, PAIRS[:120]))
    assert everything(expected) == sorted(PAIRS[:120])
    assert corpus.train == expected.train
    assert corpus.validation == expected.validation
    assert ("is the header" in said(corpus)) == bool(header)


def test_it_says_what_became_of_a_third_column(save):
    rows = [[*pair, CREDIT.format(n)] for n, pair in enumerate(PAIRS)]
    corpus = read_corpus(pairs=save(table(rows)))
    assert (len(corpus.train), len(corpus.validation)) == (475, 25)
    for fact in ("Read 500 rows", "ignored column 3", "Kept 500", "out 25"):
        assert fact in said(corpus)
    assert "Warning" not in said(corpus)


def test_flags_settle_the_layout(save):
    flipped = sorted((t, s) for s, t in FEW)
    path = save(table([("Runa", "Kichwa"), *FEW]))
    assert "--header" in said(read_corpus(pairs=path))
    assert everything(read_corpus(pairs=path, header=True)) == sorted(FEW)
    by_name = read_corpus(pairs=path, columns=["kichwa", " Runa"])
    assert everything(by_name) == flipped
    by_number = read_corpus(pairs=path, columns=(2, 1), header=True)
    assert everything(by_number) == flipped
    assert "from 1 to 2" in refusal(pairs=path, columns=(0, 1))
    assert "'Runa', 'Kichwa'" in refusal(pairs=path, columns=("Runa", "x"))
    assert "same column" in refusal(pairs=path, columns=(1, 1))
    assert "two columns" in refusal(pairs=path, columns=[1])
    assert "--separator" in refusal(pairs=path, separator="comma")

    path = save(table([("English", "Englisch"), *FEW]))
    assert len(everything(read_corpus(pairs=path, header=False))) == 6
    path = save(table(FEW, " ||| "))
    assert "--separator" in refusal(pairs=path)
    assert everything(read_corpus(pairs=path, separator="|||")) == sorted(FEW)


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\r\n" + table(FEW, ";"),
        table(FEW, " ; "),
        table([[f'"{s}"', f'"{t}"'] for s, t in FEW], ", "),
        "\n\n" + table(FEW) + "\t\n \n",
        table(FEW).replace("\n", "\r"),
        table(FEW).replace("\n", "\r\r\n"),
        table(FEW[:3]).replace("\n", "\r") + table(FEW[3:]),
        table(FEW).replace("dog ", "dog\r"),
        "My phrases\n" + table(FEW),
        "Week 3,,\n,,\n"
        + table([("en", "de", "x")] + [(*p, 1) for p in FEW], ","),
        table([("id", "English", "German"), *[(7, *p) for p in FEW]], ", "),
        table([("en", "de"), *FEW[:4], ("en", "de"), *FEW[4:]], ";"),
        json.dumps([{"en": s, "de": t} for s, t in FEW], indent=1),
        json_lines({"translation": {"en": s, "de": t}} for s, t in FEW),
        json_lines({"id": 1, "en": s, "de": t} for s, t in FEW) + "\n",
        json_lines(
            {"target": {"text": t}, "source": {"text": s}} for s, t in FEW
        ),
        json_lines(FEW),
        table(FEW[:2]) + "\ufeff" + table(FEW[2:]),
        table(FEW[:2]).replace("\n", "\t\n") + table(FEW[2:]),
    ],
)
def test_habits_of_other_programs(save, text):
    assert everything(read_corpus(pairs=save(text))) == sorted(FEW)


def test_a_word_list_has_no_header(save):
    words = [("no", "nein"), ("dog", "Hund"), ("I speak English", "Ich")]
    for rows in (words, words[::-1]):
        assert everything(read_corpus(pairs=save(table(rows)))) == sorted(rows)


def test_json_columns_go_by_key_not_by_place(save):
    records = [{"en": s, "de": t} for s, t in FEW]
    records[2] = dict(reversed(records[2].items()))
    gappy = [{"en": None, "de": "Allein."}, *records]
    assert everything(read_corpus(pairs=save(json_lines(gappy)))) == sorted(
        FEW
    )
    corpus = read_corpus(pairs=save(json_lines(records)), columns=("de", "en"))
    assert everything(corpus) == sorted((t, s) for s, t in FEW)


def test_later_tables_are_matched_by_name(save):
    first = save(table([("English", "German"), *FEW[:3]]), "a")
    turned = [(t, s) for s, t in FEW[3:]]
    second = save(table([("german", "english"), *turned]), "b")
    for columns in (None, (1, 2)):
        corpus = read_corpus(
            pairs=first, validation_pairs=second, columns=columns
        )
        assert (corpus.train, corpus.validation) == (FEW[:3], FEW[3:])
    assert everything(read_corpus(pairs=[first, second])) == sorted(FEW)
    other = save(table([("de", "en"), *turned]), "c")
    assert "--columns" in refusal(pairs=first, validation_pairs=other)


@pytest.mark.parametrize(
    ("header", "order"),
    [
        ("Sentence,Translation,Source", "stc"),
        ("Source,Übersetzung,Reference", "stc"),
        ("Source,Satz,Translation", "cst"),
        ("en,de,fr", "stc"),
        ("en,id,de", "sct"),
        ("Translation,Sentence", "ts"),
        ("German,Original", "ts"),
    ],
)
def test_a_header_with_two_readings_is_refused(save, header, order):
    rows = [
        [{"s": s, "t": t, "c": f"A diary, page {n}"}[side] for side in order]
        for n, (s, t) in enumerate(FEW)
    ]
    path = save(exported([header.split(","), *rows]))
    assert "--columns" in refusal(pairs=path)
    columns = order.index("s") + 1, order.index("t") + 1
    assert everything(read_corpus(pairs=path, columns=columns)) == sorted(FEW)


def test_a_named_language_is_not_passed_over_for_being_sparse(save):
    rows = [
        (s, t if n < 3 else "", f"Asked on day {n}")
        for n, (s, t) in enumerate(PAIRS[:60])
    ]
    text = exported([("English", "German", "Bemerkung"), *rows])
    assert everything(read_corpus(pairs=save(text))) == sorted(PAIRS[:3])


def test_id_is_indonesian_only_above_sentences(save):
    pairs = [("I eat rice.", "Saya makan nasi."), ("Thanks.", "Terima kasih.")]
    corpus = read_corpus(pairs=save(exported([("en", "id"), *pairs])))
    assert (everything(corpus), corpus.languages) == (pairs, ("en", "id"))
    keyed = [("menu_" + "abcde"[n], *pair) for n, pair in enumerate(FEW)]
    for name in ("id", "sentence_id"):
        path = save(exported([(name, "English", "Wolof"), *keyed]))
        assert everything(read_corpus(pairs=path)) == sorted(FEW)


@pytest.mark.parametrize(
    ("header", "languages"),
    [
        (("English", "Deutsch"), ("en", "de")),
        (("text_fr", "de-AT"), ("fr", "de")),
        (("en-CA", "pt_BR"), ("en", "pt")),
        (("German (target)", "English (source)"), ("en", "de")),
        (("source", "target"), None),
        (("English", "Wolof"), None),
    ],
)
def test_the_languages_are_those_of_the_header(save, header, languages):
    path = save(table([header, *FEW]))
    assert read_corpus(pairs=path).languages == languages


def test_the_languages_of_two_files_are_in_their_names(save):
    source, target = two_files(save, FEW)
    assert read_corpus(target, source).languages == ("de", "en")
    assert read_corpus([source, target], [target, source]).languages is None


def test_a_spreadsheets_errors_are_no_translations(save):
    errors = "#N/A #VALUE! #DIV/0! #NAME? #NV #WERT! #¡REF! #ЗНАЧ! Err:502"
    failed = [(f"Cell {n}.", cell) for n, cell in enumerate(errors.split())]
    good = [*PAIRS[:20], ("#love", "#Liebe"), ("#1", "#1!?"), ("N/A", "k. A.")]
    rows = [*good, *failed, ("#REF!", "Weg.")]
    for corpus in (
        read_corpus(pairs=save(exported(rows))),
        read_corpus(*two_files(save, rows)),
    ):
        assert everything(corpus) == sorted(good)
        assert "Dropped 10 pairs with a spreadsheet's error" in said(corpus)


def test_json_as_python_dumps_it(save):
    pairs = [
        (f"{s} {'so ' * 400}so", f"{t} {'ja ' * 400}ja") for s, t in PAIRS
    ]
    records = [{"en": s, "de": t} for s, t in pairs]
    records.append({"en": "Not done.", "de": float("nan")})
    text = json.dumps(records)
    assert len(text) > MAX_LINE
    assert everything(read_corpus(pairs=save(text))) == sorted(pairs)
    for indent in (None, 2):
        path = save(json.dumps(dict(FEW), indent=indent))
        assert "an object of its own" in refusal(pairs=path)


# Translators' files


def tmx(units, source="en-US", encoding="UTF-8"):
    body = "".join(
        "<tu>"
        + "".join(
            f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>'
            for code, text in unit.items()
        )
        + "</tu>\n"
        for unit in units
    )
    return (
        f'<?xml version="1.0" encoding="{encoding}"?>\n<tmx version="1.4">'
        f'<header srclang="{source}"/><body>\n{body}</body></tmx>'
    ).encode(encoding)


UNITS = [{"de-AT": t, "EN-US": s} for s, t in FEW[:3]]
UNITS += [{"en-US": s, "de-AT": t} for s, t in FEW[3:]] + [{"en-US": "Later."}]
XLIFF_1 = (
    '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">'
    '<file source-language="en" target-language="de"><body>\n{}<trans-unit '
    'id="x"><source>Later.</source><target state="needs-translation">Later.'
    "</target></trans-unit></body></file></xliff>"
).format(
    "".join(
        f'<trans-unit id="{n}"><source><g id="1">{s}</g></source>'
        f"<target>{t}</target><note>A note.</note></trans-unit>\n"
        for n, (s, t) in enumerate(FEW)
    )
)
XLIFF_2 = (
    '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" '
    'srcLang="en" trgLang="de"><file id="f"><unit id="u">\n{}<segment>'
    "<source>Later.</source></segment></unit></file></xliff>"
).format(
    "".join(
        f"<segment><source>{s}</source><target>{t}</target></segment>\n"
        for s, t in FEW
    )
)
GETTEXT = (
    'msgid ""\nmsgstr ""\n"Content-Type: text/plain; charset={}\\n"\n'
    '"Language: de\\n"\n\n'
    + "".join(f'msgid ""\n"{s}"\nmsgstr "{t}"\n\n' for s, t in FEW[1:])
    + 'msgid "The dog sleeps."\nmsgid_plural "The dogs sleep."\n'
    'msgstr[0] "Der Hund schläft."\nmsgstr[1] "Die Hunde schlafen."\n\n'
    '#, fuzzy\nmsgid "Later."\nmsgstr "Früher."\n\n'
    '#~ msgid "Old."\n#~ msgstr "Alt."\n'
)


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("a.tmx", tmx(UNITS), 8),
        ("A.TMX", tmx(UNITS, encoding="UTF-16"), 8),
        ("a.tmx.gz", gzip.compress(tmx(UNITS)), 8),
        ("a.xlf", XLIFF_1, 7),
        ("a.xliff", XLIFF_2, 7),
        ("de.po", GETTEXT.format("UTF-8").encode("utf-8-sig"), 27),
    ],
    ids=lambda value: str(value)[:9],
)
def test_translators_files(save, name, content, line):
    corpus = read_corpus(pairs=save(content, name))
    assert everything(corpus) == sorted(FEW)
    assert f"1 pair with no target (line {line})" in said(corpus)
    # gettext does not record its source language.
    assert corpus.languages == (None if name == "de.po" else ("en", "de"))


def test_a_memory_of_three_languages_needs_two_named(save):
    units = [
        {"en": s, "fr": f"Le {n}.", "de": t} for n, (s, t) in enumerate(FEW)
    ]
    path = save(tmx(units, "en"), "a.tmx")
    assert re.search("'en', 'fr', 'de'.*--columns", refusal(pairs=path))
    corpus = read_corpus(pairs=path, columns=("en", "de"))
    assert everything(corpus) == sorted(FEW)


def test_an_xliff_files_languages_are_not_mixed(save):
    part = XLIFF_1[XLIFF_1.index("<file") : XLIFF_1.index("</xliff>")]
    other = part.replace('"de"', '"fr"').replace("<target>", "<target>Le ")
    path = save(XLIFF_1.replace(part, other + part), "a.xlf")
    assert "--columns" in refusal(pairs=path)
    corpus = read_corpus(pairs=path, columns=("en", "de"))
    assert everything(corpus) == sorted(FEW)


def test_translators_files_are_refused_by_name(save, monkeypatch):
    path = save(tmx(UNITS), "a.tmx")
    assert "--pairs" in refusal(path, path)
    for content in (tmx(UNITS), XLIFF_1, GETTEXT):
        assert ".tmx, .xlf or .po" in refusal(pairs=save(content, "a.txt"))
    for name, content in [
        ("b.tmx", tmx(UNITS)[:-30]),
        ("b.tmx", XLIFF_1),
        ("b.xlf", b""),
        ("b.po", 'msgid "Open\n'),
    ]:
        assert f"{name} is not valid" in refusal(pairs=save(content, name))
    latin = save(GETTEXT.format("ISO-8859-1").encode("latin-1"), "b.po")
    assert "line 16: the text is not UTF-8" in refusal(pairs=latin)
    assert "no text" in refusal(pairs=save(tmx([]), "b.tmx"))
    monkeypatch.setitem(sys.modules, "translate.storage", None)
    assert "pip install translate-toolkit" in refusal(pairs=path)


def test_a_memory_cannot_read_other_files(save):
    private = save("private words", "private")
    entity = f'<!DOCTYPE tmx [<!ENTITY x SYSTEM "{private.as_uri()}">]><tmx '
    units = [*UNITS, {"en-US": "See &x;", "de-AT": "Siehe &x;"}]
    path = save(tmx(units).replace(b"<tmx ", entity.encode()), "a.tmx")
    assert "private" not in str(everything(read_corpus(pairs=path)))


# Quotation marks


def test_marks_that_may_enclose_rows(save):
    rows = [('"One.', "Eins."), ("Two.", "Zwei."), ('Three."', "Drei.")]
    assert everything(read_corpus(pairs=save(table(rows)))) == sorted(rows)
    message = refusal(pairs=save(table(rows, ",")))
    assert "line 1: a quotation mark opens" in message


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize(
    "marks",
    [
        {(1, 0): '"{}'},
        {(1, 1): '"{}'},
        {(1, 0): '"{}', (1, 1): '{}"'},
        {(1, 1): '"{}', (2, 0): '{}"'},
        {(0, 0): '"{}', (4, 1): '{}"'},
        {(2, 0): '"Oh" {}', (2, 1): '{} 5"'},
    ],
)
def test_stray_marks_swallow_no_row(save, separator, marks):
    pairs = [
        tuple(marks.get((n, side), "{}").format(pair[side]) for side in (0, 1))
        for n, pair in enumerate(FEW)
    ]
    corpus = read_corpus(pairs=save(table(pairs, separator)))
    assert everything(corpus) == sorted(pairs)


def test_speech_between_tabs_keeps_its_marks(save):
    pairs = [
        *FEW,
        ('"Stop."', '"Halt."'),
        ('"Hi," he said.', '"Tag", rief er.'),
    ]
    for some in (pairs, pairs[:-1]):
        assert everything(read_corpus(pairs=save(table(some)))) == sorted(some)


def test_excel_quotes_commas_between_tabs(save):
    corpus = read_corpus(pairs=save(table([*FEW, ('"Yes, sir."', "Jawohl.")])))
    assert ("Yes, sir.", "Jawohl.") in everything(corpus)


def test_lines_are_counted_past_a_cell_with_a_break(save):
    rows = [("One\ntwo, three", "Eins"), *FEW, ("Alone.", "")]
    corpus = read_corpus(pairs=save(exported(rows)))
    assert everything(corpus) == sorted([("One two, three", "Eins"), *FEW])
    assert "no target (line 8)" in said(corpus)


# Two files


def test_hidden_line_breaks_do_not_shift_a_side(save):
    source = save("a\rb\nc\u2028d\ne\x85f\x0cg\n", "a.en")
    corpus = read_corpus(source, save("x\ny\nz", "a.de"))
    assert everything(corpus) == [("a b", "x"), ("c d", "y"), ("e f g", "z")]


def test_one_sided_blanks_are_dropped_in_place(save):
    source = save("a\n\nc\nd\ne\n", "a.en")
    corpus = read_corpus(source, save("A\nB\nC\n \nE\n", "a.de"))
    assert everything(corpus) == [("a", "A"), ("c", "C"), ("e", "E")]
    assert "1 pair with no source (line 2)" in said(corpus)
    assert "1 pair with no target (line 4)" in said(corpus)
    message = refusal(source, save("A\nB\nC\nE\n", "a.de"))
    assert re.search(r"a\.en has 5 lines but .*a\.de has 4\.", message)


def test_blank_lines_at_the_end_do_not_count(save):
    source = save("a\nb\nc\n\n\n", "a.en")
    assert len(everything(read_corpus(source, save("A\nB\nC", "a.de")))) == 3
    assert "has 5 lines" in refusal(source, save("A\nB\nC\nD\n", "a.de"))


def test_a_shift_is_located(save):
    sources, targets = map(list, zip(*PAIRS, strict=True))
    source = save("\n".join(sources), "a.en")
    del targets[200]
    message = refusal(source, save("\n".join(targets), "a.de"))
    assert 150 <= int(re.search(r"near line (\d+)", message)[1]) <= 230
    targets.insert(400, "Noch eine Zeile.")  # now the counts agree
    notes = said(read_corpus(source, save("\n".join(targets), "a.de")))
    assert 150 <= int(re.search(r"Warning: .* line (\d+)", notes)[1]) <= 230


@pytest.mark.parametrize("slip", [1, -4, 10])
def test_a_long_slip_is_noticed(save, slip):
    sources, targets = zip(*PAIRS, strict=True)
    moved = zip(sources, targets[slip:] + targets[:slip], strict=True)
    assert "look shifted" in said(read_corpus(*two_files(save, list(moved))))


def test_two_files_with_mixed_line_endings(save):
    source, target = save("a\rb\rc\nd\n", "a.en"), save("A\rB\rC\nD", "a.de")
    assert everything(read_corpus(source, target)) == [
        *zip("abcd", "ABCD", strict=True)
    ]


def test_the_same_file_twice_is_noticed(save):
    source, _ = two_files(save, FEW)
    assert "copy of its source" in said(read_corpus(source, source))


# Refusals

GOOD = table(FEW).encode()
HEADED = table([("English", "German"), *FEW], ",")
TWO_COMMAS = [(f"Yes, {s}", f"Ja, {t}") for s, t in FEW]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (table(FEW[1:] + FEW[:1]).encode("latin-1"), "line 3: .*not UTF-8"),
        (table(FEW).encode("utf-16"), "line 1: .*Save it as UTF-8"),
        (table(FEW).encode("utf-16-le"), "line 1: .*not UTF-8"),
        (b"PK\x03\x04\x14\x00", "CSV UTF-8.*unpack"),
        (gzip.compress(GOOD, mtime=0)[:-12], "truncated or damaged gzip"),
        (b"", "no text"),
        (b"\xef\xbb\xbf\r\n", "no text"),
        (b"en,de\n", "no rows"),
        (b"a\t\n\tb\n", "both a source and a target"),
        (b"a\tA\nA!\tB\n", "one distinct source"),
        (GOOD + b"x" * (MAX_LINE + 1), "line 6: .*limit"),
        (table([("id", "German"), *enumerate("ab")]), "1 of the 2.*--columns"),
        (
            table((*p, f"by {n}") for n, p in enumerate(FEW)),
            "3 of .*--columns",
        ),
        (json_lines(FEW) + '["Cut', "line 6: .*not valid JSON"),
        ("A title\n" + json_lines(FEW), "line 1: .*not valid JSON"),
        (json_lines([*FEW, ("\ud83d", "a")]), "line 6: .*half a character"),
        ("My phrases,second draft\n" + HEADED, "line 1: .*title"),
        ("a,b;c\nd,e;f\ng,h;i\n", "line 1: .*unclear.*--separator"),
        ("One sentence.\nAnd another.\n", "line 1: .*--source and --target"),
        ("Well, yes.\nOh, no.\nHello, you.\n", "line 1: .*--separator"),
        ("1\teng\tHello.\n2\teng\tGo away.\n3\teng\tRun!\n", "--columns"),
        (HEADED + "Yes, sir.,Jawohl.\n", "line 7: .*quotation marks"),
        (table(TWO_COMMAS, ","), "line 1: .*quotation marks"),
        (table(FEW[:1] + TWO_COMMAS, ","), "line 1: .*quotation marks"),
        (GOOD + b"a\tb\tc\n", "line 6: .*--columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(save, content, words):
    path = save(content)
    message = refusal(pairs=path)
    assert str(path) in message
    assert re.search(words, message)


def test_files_that_are_not_there(tmp_path):
    assert "No such file" in refusal(pairs=tmp_path / "absent.tsv")
    assert "directory" in refusal(pairs=tmp_path)
    assert "--source and --target" in refusal(tmp_path)
    assert "--source and --target" in refusal()
    assert "--validation-target" in refusal(pairs="a", validation_source="b")
    assert "go with --pairs" in refusal("a", "b", header=False)


def test_a_rare_extra_separator_costs_only_its_row(save):
    rows = [*PAIRS[:99], ("A tab", "inside.", "Ein Tabulator."), ("Alone.",)]
    corpus = read_corpus(pairs=save(table(rows)))
    assert everything(corpus) == sorted(PAIRS[:99])
    assert re.search(r"Dropped 1 row .*\(line 100\)", said(corpus))
    assert "no target (line 101)" in said(corpus)


@pytest.mark.parametrize(
    ("separator", "row"),
    [
        (",", "Yes, sir.,Jawohl.,"),
        (",", "1,5 litres.,Anderthalb Liter.,"),
        ("\t", "A tab\tinside.\tEin Tabulator.\t"),
    ],
)
def test_an_empty_column_hides_no_extra_separator(save, separator, row):
    rows = [("en", "de", "note"), *[(*pair, "") for pair in PAIRS[:50]]]
    corpus = read_corpus(pairs=save(exported(rows, delimiter=separator) + row))
    assert everything(corpus) == sorted(PAIRS[:50])
    assert re.search(r"Dropped 1 row .*\(line 52\)", said(corpus))


def test_notes_on_some_rows_only(save):
    path = save(table([*FEW[:3], *[(*pair, "check") for pair in FEW[3:]]]))
    assert everything(read_corpus(pairs=path, columns=(1, 2))) == sorted(FEW)


# Splits


def letters(text):
    return "".join(filter(str.isalpha, text.lower()))


def test_the_split_does_not_leak(save):
    rows = PAIRS[:200] * 5
    rows += [(s.upper().rstrip("."), f"Also {t}") for s, t in PAIRS[:100]]
    rows += [(f"So {s}", t) for s, t in PAIRS[50:150]]
    corpus = read_corpus(pairs=save(table(rows)))
    assert everything(corpus) == sorted(set(rows))
    assert len(corpus.validation) == 20
    for side in (0, 1):
        held = {letters(pair[side]) for pair in corpus.validation}
        assert not held & {letters(pair[side]) for pair in corpus.train}
    assert "Dropped 800 pairs seen earlier" in said(corpus)


def test_one_target_for_every_source_can_still_be_split(save):
    corpus = read_corpus(*two_files(save, [(s, "Ja.") for s, _ in FEW]))
    assert (len(corpus.train), len(corpus.validation)) == (4, 1)


def test_own_validation_files_and_their_overlap(save):
    train = save(table(PAIRS[:100]))
    for start, warned in ((97, True), (100, False)):
        held = PAIRS[start:110]
        source, target = two_files(save, held)
        corpus = read_corpus(
            pairs=train, validation_source=source, validation_target=target
        )
        assert (corpus.train, corpus.validation) == (PAIRS[:100], held)
        assert ("has 3 of the 13 validation" in said(corpus)) == warned
        assert ("Warning" in said(corpus)) == warned


# Seeded properties

WORDS = (
    "dog Straße 猫が سلام ไทย 👩\u200d🔬 m² l'eau <b> $x$ \\n # = 3,5".split()
)
WORDS += ["yes,", "so;", '"quoted"', '"open', 'shut"']
SPACES = [" "] * 6 + ["  ", "\u00a0", "\u2028", "\u2029", "\x85", "\x0c", "\r"]


def random_pairs(rng, spaces):
    """Pairs as they should be read, and the same with untidy spacing."""
    tidy, untidy = [], []
    for number in range(rng.randint(8, 40)):
        sides = [
            [*rng.choices(WORDS, k=rng.randint(1, 6)), f"{side}{number}."]
            for side in "st"
        ]
        for words in sides:
            rng.shuffle(words)
        tidy.append(tuple(" ".join(words) for words in sides))
        untidy.append(
            [
                words[0] + "".join(rng.choice(spaces) + w for w in words[1:])
                for words in sides
            ]
        )
    return tidy, untidy


def as_saved(rng, text):
    text = text.replace("\n", rng.choice(["\n", "\r\n"]))
    text = text.rstrip("\r\n") if rng.random() < 0.5 else text
    data = text.encode(rng.choice(["utf-8", "utf-8-sig"]))
    return gzip.compress(data) if rng.random() < 0.3 else data


@pytest.mark.parametrize("form", ["two files", "tabs", "export"])
def test_every_pair_comes_back_once_and_aligned(save, form):
    refused = 0
    for seed in range(150):
        rng = random.Random(seed)
        breaks = rng.choice([["\n"], ["\t"], []]) if form == "export" else []
        tidy, rows = random_pairs(rng, SPACES * 3 + breaks)
        for blank in (["", ""], ["alone.", ""], ["", "allein."]):
            rows.insert(rng.randint(1, len(rows) - 1), blank)
        if form == "two files":
            sides = [table([[row[i]] for row in rows]) for i in (0, 1)]
            corpus = read_corpus(
                save(as_saved(rng, sides[0]), "a"),
                save(as_saved(rng, sides[1]), "b"),
            )
        else:
            rows = [["en", "de"]] * rng.randint(0, 1) + rows
            text = table(rows)
            if form == "export":
                text = exported(
                    rows,
                    delimiter=rng.choice("\t,;"),
                    quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
                    lineterminator="\n",
                )
            try:
                corpus = read_corpus(pairs=save(as_saved(rng, text)))
            except LabError as error:
                # Only a cell of several lines may be refused as ambiguous.
                assert breaks == ["\n"] and "closes on a" in str(error), seed
                refused += 1
                continue
        assert everything(corpus) == sorted(tidy), seed
        assert corpus.validation
    assert refused < 10


@pytest.mark.parametrize("separator", "\t,;")
def test_whatever_csv_writes_is_read_back(save, separator):
    parts = [*'ab é,,;;\t""\n\n\r\'', "1,000.", ", "]
    for seed in range(400):
        rng = random.Random(seed)
        rows = [
            [
                "{}{}{}".format(
                    "".join(rng.choices(parts, k=rng.randint(0, 3))),
                    f"{side} {number} x",
                    "".join(rng.choices(parts, k=rng.randint(0, 3))),
                )
                for side in ("one", "eins")
            ]
            for number in range(rng.randint(2, 8))
        ]
        text = exported(
            [["English", "German"], *rows],
            delimiter=separator,
            quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        )
        expected = sorted(tuple(map(clean, row)) for row in rows)
        assert everything(read_corpus(pairs=save(text))) == expected, seed


def test_any_bytes_are_read_or_refused(save):
    parts = [b"\t", b",", b";", b'"', b"\n", b"\n", b"\r", b" ", b"en", b"1"]
    parts += [b"a b", b"source", b"\xc3\xa4", b"\xef\xbb\xbf"]
    outcomes = []
    for seed in range(1500):
        rng = random.Random(seed)
        path = save(b"".join(rng.choices(parts, k=rng.randint(0, 40))))
        flags = {
            "header": rng.choice([None, None, True, False]),
            "separator": rng.choice([None, "tab", "comma"]),
            "columns": rng.choice([None, None, (2, 1), ("en", 3)]),
        }
        try:
            corpus = read_corpus(pairs=path, **flags)
        except LabError:
            outcomes.append("refused")
        else:
            outcomes.append("read")
            assert all(s and t for s, t in everything(corpus))
    assert outcomes.count("read") > 20
