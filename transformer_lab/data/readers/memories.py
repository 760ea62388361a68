"""Translators' files (TMX, XLIFF, gettext), by the Translate Toolkit."""

from pathlib import Path
from typing import Any

from transformer_lab.data.lines import read_bytes, read_text
from transformer_lab.errors import LabError

Record = tuple[int, dict[str, str]]  # a line number, and text by language

FORMATS = {
    ".tmx": "TMX",
    ".xlf": "XLIFF",
    ".xliff": "XLIFF",
    ".sdlxliff": "XLIFF",
    ".po": "gettext",
}


def read_memory(path: Path, kind: str) -> list[Record]:
    """Every unit, source first. One that is not yet translated has no more."""
    try:
        from translate.storage import po, tmx, xliff, xliff2
    except ImportError:
        raise LabError(
            f"{path} is a {kind} file, which needs one more library. Install "
            "it with: pip install translate-toolkit"
        ) from None
    # XML declares its encoding. The library reads gettext as UTF-8 only.
    is_po = kind == "gettext"
    content = read_text(path).encode() if is_po else read_bytes(path)
    second = b"urn:oasis:names:tc:xliff:document:2" in content
    parser: Any = {
        "TMX": tmx.tmxfile,
        "XLIFF": xliff2.Xliff2File if second else xliff.xlifffile,
        "gettext": po.pofile,
    }[kind]
    try:
        store = parser.parsestring(content)
        units = [unit for unit in store.units if unit.istranslatable()]
        return [_record(unit, store, kind) for unit in units]
    except Exception as error:  # each parser has its own kinds
        reason = " ".join(str(error).split()) or "it has another format"
        raise LabError(
            f"{path} is not valid {kind} ({reason}). Export it again."
        ) from error


def _record(unit: Any, store: Any, kind: str) -> Record:
    source, target = str(unit.source), str(unit.target or "")
    if kind == "gettext":  # it does not name its source language
        name = store.gettargetlanguage() or "target"
        target = "" if unit.isfuzzy() else target
        return unit.line_number, {"source": source, name: target}
    find, line = unit.xmlelement.xpath, unit.xmlelement.sourceline
    if kind == "TMX":  # a unit names its own languages, in any order
        texts = [
            (node.xpath("string(@xml:lang | @lang)"), unit.getNodeText(node))
            for node in unit.getlanguageNodes()
        ]
        first = (store.getsourcelanguage() or "").lower()
        texts.sort(key=lambda text: text[0].lower() != first)
        return line, {name.lower(): text or "" for name, text in texts}
    # Some programs fill an untranslated XLIFF target with the source.
    state = find("string(@state | *[local-name()='target']/@state)")
    target = "" if state in ("initial", "new", "needs-translation") else target
    # Each <file> in it may have other languages.
    names = (
        find("string(ancestor::*/@source-language | /*/@srcLang)"),
        find("string(ancestor::*/@target-language | /*/@trgLang)"),
    )
    if not all(names) or names[0] == names[1]:
        names = "source", "target"
    return line, dict(zip(names, (source, target), strict=True))
