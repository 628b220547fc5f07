"""Signs that a column was taken for what it is not, whatever the layout."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from eartune.data.example import Example, Problem
from eartune.data.request import HAVE_THEM_WRITTEN
from eartune.data.tables.columns.content import FEWEST_ROWS, has_a_class_per_row
from eartune.data.tables.formats import TABLE_SUFFIXES
from eartune.data.tables.paths import AUDIO_SUFFIXES
from eartune.data.tables.table import shown

NEARLY_ALL = 0.9

_SUFFIXES = (
    *AUDIO_SUFFIXES,
    *TABLE_SUFFIXES,
    ".lab",
    ".srt",
    ".vtt",
    ".textgrid",
    ".eaf",
    ".npy",
    ".pt",
    ".docx",
)
_FILE = rf"(?:\S+|\S*[/\\].*)\.(?i:{'|'.join(suffix[1:] for suffix in _SUFFIXES)})"
_STAMP = r"(?:\d\d?:\d\d:\d\d|\d\d?:\d\d[.,]\d\d)"  # nobody says these, unlike 10:30
_SECONDS = r"\d+\.\d+"
_LONGEST_LOOK = 2000  # characters


class _Shape(NamedTuple):
    pattern: str  # matched from a transcript's start
    looks: str
    fix: str
    may_be_said: bool = False  # so it counts only where most rows have it, and is never an error


_SHAPES = {
    "text_is_json": _Shape(
        r"""\[\s*(?:["'{\[].*["'}\]\d]|[-\d.]+,[-\d.,\s]+)\s*\]\Z|\{\s*["'][^"']*["']\s*:.*\}\Z|b['"].*['"]\Z""",
        "JSON or a program's printout",
        "Put the plain words in the cell.",
    ),
    "text_is_path": _Shape(
        rf"(?:{_FILE}|(?:[A-Za-z]:\\|\.{{0,2}}/\w[^\s/]*/|\w+://)\S+)\Z",
        "a file's path",
        "Put the words in the cell, or the path of a .txt file that holds them.",
    ),
    "text_is_times": _Shape(
        rf"(?=[^:]*:).*?(?<![\d:]){_STAMP}|(?:\S++\s++){{0,4}}?[\[(]?00?:\d\d(?:\Z|.*\d:\d\d)|[\[(]\d\d?:\d\d[\])]"
        rf"|(?:\S++\s++){{0,3}}?{_SECONDS}\s+{_SECONDS}(?!\S)|<\|{_SECONDS}\|>|\[{_SECONDS}\]"
        r"|.*?\d[.,]\d++\t",
        "times, or text with its times",
        "Give times in columns named start and end, or as subtitles.",
    ),
    "text_is_code": _Shape(
        rf"(?:{_SECONDS}|\d+:\d\d|(?=\D*\d)\w+_\w+|[0-9a-f-]{{24,}})\Z",
        "a measurement or an id",
        "If another column holds the words, name it with --text-column.",
        may_be_said=True,
    ),
    "text_names_speakers": _Shape(
        r"(?:[A-Z][A-Z0-9_]*(?: [A-Z0-9]+)?|Speaker \d+): .*[a-z]",
        "a script, with its speakers' names",
        "Remove names that are not spoken, or a model will learn to write them.",
        may_be_said=True,
    ),
}
_SHAPE = re.compile("|".join(f"(?P<{kind}>{shape.pattern})" for kind, shape in _SHAPES.items()), re.DOTALL)


def odd_transcripts(examples: Sequence[Example], is_vouched_for: bool) -> dict[int, Problem]:
    """By their place. Errors where most rows are so, of all or of one table, unless the user named the column."""
    shapes = {
        place: str(found.lastgroup)
        for place, example in enumerate(examples)
        if example.audio is not None and (found := _SHAPE.match(_ends(example.text)))
    }
    rows = Counter(example.file for example in examples if example.text) if shapes else Counter()
    in_file, in_all = (
        Counter((examples[p].file, kind) for p, kind in shapes.items()),
        Counter(shapes.values()),
    )
    half, problems = rows.total() / 2, {}
    for place, kind in shapes.items():
        example, shape = examples[place], _SHAPES[kind]
        message = f"The transcript looks like {shape.looks}: {shown(example.text)}."
        is_usual = in_all[kind] > half or in_file[example.file, kind] > max(rows[example.file] / 2, 1)
        if is_usual and not is_vouched_for and not shape.may_be_said:
            fix = f"{shape.fix} If it is what was said, or another column holds that, give --text-column."
            problems[place] = Problem.error(example, kind, message, fix)
        elif is_usual or not shape.may_be_said:
            problems[place] = Problem.warning(example, kind, message, shape.fix)
    return problems


def _ends(text: str) -> str:
    return text if len(text) <= _LONGEST_LOOK else text[: _LONGEST_LOOK - 100] + text[-100:]


def constant_transcript(examples: Sequence[Example]) -> Iterator[Problem]:
    for text, count in Counter(example.text for example in examples if example.text).most_common(1):
        if count >= max(FEWEST_ROWS, NEARLY_ALL * len(examples)):
            yield Problem.warning(
                next(example for example in examples if example.text == text),
                "constant_transcript",
                f"{count:,} of the {len(examples):,} rows have one and the same transcript, {shown(text)}.",
                "A model would learn to write it whatever it hears. Name the right column with --text-column.",
            )


def channels_from_one(examples: Sequence[Example], problems: Sequence[Problem]) -> Iterator[Problem]:
    """A table that counts 1 and 2 fails on its second side, and would give its first the other one's sound."""
    named: dict[str, dict[int, Example]] = {each.file: {} for each in problems if each.kind == "bad_channel"}
    for example in examples if named else ():
        if example.file in named and example.audio and example.audio.channel is not None:
            named[example.file].setdefault(example.audio.channel, example)
    for rows in named.values():
        if rows.keys() == {1, 2}:
            yield Problem.warning(
                rows[1],
                "channels_from_one",
                "The rows name the channels 1 and 2, and those with 1 are given the right one, not the left.",
                "Write 0 and 1, or A and B.",
            )


def nothing_to_learn(examples: Sequence[Example]) -> Iterator[Problem]:
    """Of training rows: a test set may well hold only silence, or each class once."""
    if examples and not any(row.text or row.label_ids or row.audio is None for row in examples):
        yield Problem.warning(examples[0], "no_transcripts", "Every transcript is empty.", HAVE_THEM_WRITTEN)
    if has_a_class_per_row(labels := [example.label for example in examples if example.audio is None]):
        yield Problem.warning(
            examples[0],
            "class_per_row",
            f"The {len(labels):,} rows have {len(set(labels)):,} classes, nearly one each, such as {shown(labels[0])}.",
            "A classifier needs several rows of each class. Name the right column with --label-column.",
        )
