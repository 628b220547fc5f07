"""Whether a row can be learnt by CTC, and what a processed row's labels say."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from eartune.data.example import Example, Problem
from eartune.errors import DataError
from eartune.families.ctc.head import show
from eartune.families.ctc.vocabulary import Vocabulary
from eartune.models.batch import IGNORED

LONG_SECONDS = 60.0  # attention's memory grows with the square of a clip's length


def frames_needed(written: str) -> int:
    return len(written) + sum(first == second for first, second in pairwise(written))


def length_faults(example: Example, written: str, frames: int) -> Iterator[Problem]:
    if frames < (needed := frames_needed(written)):
        what = (
            f"The text needs {needed} frames, one for each character and one between equal letters, "
            f"and {example.seconds:.2f} s of audio gives {frames}."
        )
        fix = "Check that the text belongs to this audio, or leave the row out with --skip-bad."
        yield Problem.error(example, "text_too_long_for_audio", what, fix)
    if (example.seconds or 0.0) > LONG_SECONDS:
        what = f"The audio lasts {example.seconds:.0f} s, which takes much memory to train on."
        yield Problem.warning(example, "long_audio", what, "Cut it with `eartune segment`.")


def unknown_characters(example: Example, lacking: Sequence[str], is_fixed: bool) -> Problem:
    what = f"The text has characters that the vocabulary lacks: {show(lacking)}."
    if is_fixed:
        fix = "Add them to the vocabulary, or to the first rows of a stream, which it is built from."
        return Problem.error(example, "unknown_characters", what, fix)
    fix = "Training adds them to the vocabulary. If they are not spoken, remove them."
    return Problem.warning(example, "unknown_characters", what, fix)


def read_labels(labels: Sequence[int], vocabulary: Vocabulary | None) -> tuple[str, int]:
    """The text, and how many of its characters had become the unknown token."""
    if vocabulary is None:
        raise DataError(
            "The labels are token ids, and the model has no tokenizer that says what they spell. "
            "Give the rows a `text`, or name the folder of the tokenizer that made them with --tokenizer."
        )
    ids = [number for number in labels if number not in (IGNORED, vocabulary.blank_id)]
    if strays := [number for number in ids if not 0 <= number < len(vocabulary.tokens)]:
        raise DataError(
            f"The labels hold the id {strays[0]}, and the model's vocabulary has "
            f"{len(vocabulary.tokens)} tokens. Make them with its own tokenizer, or give the text."
        )
    unknown = sum(vocabulary.tokens[number] == vocabulary.unknown for number in ids)
    if 2 * unknown > len(ids):
        raise DataError(
            f"{unknown} of the {len(ids)} labels are {vocabulary.unknown}: the text was in another case "
            "or script than the vocabulary. Give the rows a `text`, and eartune will fit the two."
        )
    return vocabulary.text(ids), unknown
