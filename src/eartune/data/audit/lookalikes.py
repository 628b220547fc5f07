"""Signs that a column was taken for what it is not, whatever the layout."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from eartune.data.example import Example, Problem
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
_STAMP = r"(?:\d\d?:\d\d:\d\d(?:[.,:]\d+)?|\d\d?:\d\d[.,]\d{2,3})"  # nobody says these, unlike 10:30
_SECONDS = r"\d+\.\d+"
# What is matched from a transcript's start, what it then looks like, and how to mend it.
_SHAPES = {
    "text_is_json": (
        r"""\[\s*(?:["'{\[].*["'}\]\d]|[-\d.]+,[-\d.,\s]+)\s*\]\Z|\{\s*["'].*["']\s*:.*\}\Z|b['"].*['"]\Z""",
        "JSON or a program's printout",
        "Put the plain words in the cell",
    ),
    "text_is_path": (
        rf"(?:{_FILE}|(?:[A-Za-z]:\\|\.{{0,2}}/\w[^\s/]*/|\w+://)\S+)\Z",
        "a file's path",
        "Put the words in the cell, or the path of a .txt file that holds them",
    ),
    "text_is_times": (
        rf"(?:\S+ +){{0,4}}?[\[(<]?{_STAMP}(?!\w)|(?:\S+\s+){{0,3}}?{_SECONDS}\s+{_SECONDS}(?!\S)"
        rf"|[\[(]\d\d?:\d\d[\])]|<\|{_SECONDS}\|>|\d+\.\d{{3,}}\Z",
        "times, or text with its times",
        "Give times in columns named start and end, or as subtitles",
    ),
}
_SHAPE = re.compile("|".join(f"(?P<{kind}>{shape[0]})" for kind, shape in _SHAPES.items()), re.DOTALL)
_LONGEST_LOOK = 5000


def odd_transcripts(examples: Sequence[Example], is_vouched_for: bool) -> dict[int, Problem]:
    """By their place. Where most of a file's rows are so, they are errors, unless the user named the column."""
    shapes = {
        place: str(found.lastgroup)
        for place, example in enumerate(examples)
        if example.audio is not None and (found := _SHAPE.match(_ends(example.text)))
    }
    rows = Counter(example.file for example in examples if example.text) if shapes else Counter()
    odd = Counter(examples[place].file for place in shapes)
    problems = {}
    for place, kind in shapes.items():
        example, (_, looks, fix) = examples[place], _SHAPES[kind]
        message = f"The transcript looks like {looks}: {shown(example.text)}."
        if not is_vouched_for and odd[example.file] > rows[example.file] / 2:
            fix += (
                ". If it is what was said, or another column holds that, name the column with --text-column."
            )
            problems[place] = Problem.error(example, kind, message, fix)
        else:
            problems[place] = Problem.warning(example, kind, message, f"{fix}.")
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


def class_per_row(examples: Sequence[Example]) -> Iterator[Problem]:
    """Of training rows: a small test set may well have each class once."""
    if has_a_class_per_row(labels := [example.label for example in examples if example.audio is None]):
        yield Problem.warning(
            examples[0],
            "class_per_row",
            f"The {len(labels):,} rows have {len(set(labels)):,} classes, nearly one each, such as {shown(labels[0])}.",
            "A classifier needs several rows of each class. Name the right column with --label-column.",
        )
