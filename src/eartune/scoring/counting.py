"""One row's errors: as written, as normalised, and as spoken."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from eartune.errors import RowError
from eartune.scoring.align import Metric, distance, edits
from eartune.scoring.languages import language_code, usual_language
from eartune.scoring.normalize import characters, script_balance
from eartune.scoring.rules import NONE, SPOKEN, Rules
from eartune.scoring.spoken.respelling import respelt
from eartune.scoring.spoken.words import spoken_form, spoken_words

# About five hours of speech. Edit distance takes the square of this, in one call that Ctrl-C cannot stop.
LONGEST_TEXT = 250_000

_RAW_SPACE = re.compile(r"\s{2,}| ")  # as jiwer has it: a lone tab does not part words


class Transcribed(NamedTuple):
    text: str
    hypothesis: str
    speaker: str | None = None
    language: str | None = None  # of the text, for its case rules and its numbers
    labelled_by: str | None = None
    detected: str | None = None  # the language that the model took it for


class Counts(NamedTuple):
    word_errors: int
    words: int
    character_errors: int
    characters: int
    deletions: int = 0
    insertions: int = 0


class Compared(NamedTuple):
    """The two sides as a figure counts them."""

    words: tuple[Sequence[str], Sequence[str]]
    characters: tuple[str, str]

    def counts(self) -> Counts:
        (reference, hypothesis), (letters, heard) = self
        if reference == hypothesis and letters == heard:
            return Counts(0, len(reference), 0, len(letters))
        kinds = [kind for kind, _, _ in edits(reference, hypothesis)]
        wrong = distance(letters, heard)
        return Counts(
            len(kinds), len(reference), wrong, len(letters), kinds.count("delete"), kinds.count("insert")
        )


def require_scorable(text: str, name: str) -> None:
    if len(text) > LONGEST_TEXT:
        raise RowError(
            "too_long_to_score",
            f"The {name} has {len(text):,} characters, and at most {LONGEST_TEXT:,} are scored in one row.",
            "Split it into several rows.",
        )


def count_row(row: Transcribed, rules: Rules) -> tuple[Counts, Counts, Counts, int]:
    """For the figures that lead, the spoken ones and the raw ones; and the reference's `script_balance`."""
    plain = rules.plain(row.text, row.language), rules.plain(row.hypothesis, row.language)
    unspoken, said = _spoken(row, *plain)
    spoken = before = unspoken.counts()
    if said is not unspoken:
        # The lengths stay those of the reference alone, so that any two models are measured against the same.
        after = said.counts()
        wrong = min(after.character_errors, before.character_errors)
        spoken = after._replace(words=before.words, character_errors=wrong, characters=before.characters)
    if rules.normalizer == SPOKEN:
        leading = spoken
    else:
        written = _written(row, rules, plain)
        leading = before if written == unspoken else written.counts()
    (words, heard_words), (letters, heard) = _as_they_are(row.text.strip(), row.hypothesis.strip())
    raw = Counts(distance(words, heard_words), len(words), distance(letters, heard), len(letters))
    return leading, spoken, raw, script_balance(plain[0])


def leading_tokens(row: Transcribed, rules: Rules, metric: Metric) -> tuple[Sequence[str], Sequence[str]]:
    """The words or characters of both sides, as the leading figure counts them."""
    plain = rules.plain(row.text, row.language), rules.plain(row.hypothesis, row.language)
    compared = _spoken(row, *plain)[1] if rules.normalizer == SPOKEN else _written(row, rules, plain)
    return compared.words if metric == "wer" else compared.characters


def spoken_tokens(row: Transcribed, rules: Rules) -> tuple[Sequence[str], Sequence[str]]:
    return _spoken(row, rules.plain(row.text, row.language), rules.plain(row.hypothesis, row.language))[
        1
    ].words


def _written(row: Transcribed, rules: Rules, plain: tuple[str, str]) -> Compared:
    reference, hypothesis = plain
    if rules.leading is not rules.plain:
        reference, hypothesis = (rules.leading(text, row.language) for text in (row.text, row.hypothesis))
    if rules.normalizer == NONE:
        return _as_they_are(reference, hypothesis)
    return Compared((reference.split(), hypothesis.split()), (characters(reference), characters(hypothesis)))


def _as_they_are(reference: str, hypothesis: str) -> Compared:
    return Compared((_raw_words(reference), _raw_words(hypothesis)), (reference, hypothesis))


def _raw_words(text: str) -> list[str]:
    return text.split() if text.isprintable() else list(filter(None, _RAW_SPACE.split(text)))


def _spoken(row: Transcribed, reference: str, hypothesis: str) -> tuple[Compared, Compared]:
    """Each side in its own spelling; and then both respelt, which is the same object if that changes nothing."""
    codes: tuple[str, ...] = (language_code(row.language) or usual_language(reference),)
    if row.language is None:
        # A reference of digits alone has no script.
        others = language_code(row.detected), usual_language(hypothesis)
        codes = tuple(dict.fromkeys([*codes, *filter(None, others)]))
    reference, hypothesis = spoken_form(reference, codes[0]), spoken_form(hypothesis, codes[0])
    words = spoken_words(reference), spoken_words(hypothesis)
    own = Compared(words, (characters(reference), characters(hypothesis)))
    written, heard = words if reference == hypothesis else respelt(*words, codes)
    if written is words[0]:
        return own, own
    return own, Compared((written, heard), (characters(" ".join(written)), characters(" ".join(heard))))
