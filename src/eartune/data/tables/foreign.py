"""Files that are no table, although any text can be split into cells."""

import re
from pathlib import Path

_AS_TABLE = "Save its rows as CSV, with the columns audio, start, end and text, or text and label."
_BESIDE = "Give it beside a recording of the same name, under its own extension."

# What it is, its extensions, how it begins, and what to do with it.
_KINDS = (
    ("a PDF", (".pdf",), rb"%PDF-", "Save its text as a .txt file."),
    ("rich text", (".rtf",), rb"\{\\rtf", "Save it as plain text."),
    ("subtitles", (), rb"WEBVTT|\d+\s+\d+:\d\d:\d\d[.,]\d+ *-->|\[Script Info\]", _BESIDE),
    ("a TextGrid", (), rb'File type = "oo', _BESIDE),
    ("XML or HTML", (".xml", ".html", ".htm", ".trs", ".exb"), rb"(?i:<\?xml|<!doctype|<html)", _AS_TABLE),
    ("a CHAT transcript", (".cha",), rb"@UTF8|@Begin", "Import it into ELAN, and give the .eaf file."),
    (
        "RTTM, which says who speaks and not what",
        (".rttm",),
        rb"(SPEAKER|SPKR-INFO) \S+ \d+ [\d<]",
        _AS_TABLE,
    ),
    (
        "CTM, a list of single words",
        (".ctm",),
        rb"[^\s,;|]+ [012AB] \d+\.\d+ \d+\.\d+ \S+( [\d.]+)?\r?\n",
        _AS_TABLE,
    ),
    ("an n-gram model", (".arpa",), rb"\\data\\", "Give it to `transcribe` or `evaluate` with --lm."),
    (
        "a file of settings",
        (".yaml", ".yml", ".toml", ".ini", ".cfg"),
        rb"(?!)",
        "For a run's, use --config.",
    ),
    ("a program or a document", (".py", ".sh", ".js", ".ipynb", ".rst", ".tex"), rb"#!/", _AS_TABLE),
)


def advice_on_foreign(path: Path, head: bytes) -> str | None:
    """The rest of a sentence that begins with the path."""
    start = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    for kind, suffixes, beginning, advice in _KINDS:
        if path.suffix.lower() in suffixes or re.match(beginning, start):
            return f"is {kind}, and not a table of rows. {advice}"
    return None
