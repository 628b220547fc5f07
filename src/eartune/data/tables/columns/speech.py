"""The columns of a table of recordings."""

import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise

from eartune import progress
from eartune.audio.channels import channel_number
from eartune.data.request import HAVE_THEM_WRITTEN, STEER_WITH_IT
from eartune.data.tables import names
from eartune.data.tables.columns.choice import Choice, holds_splits
from eartune.data.tables.columns.content import Column
from eartune.data.tables.table import shown
from eartune.data.tables.values import scalar
from eartune.errors import DataError

_LOWEST_RATE, _HIGHEST_RATE = 4_000, 384_000
_COUNTED = re.compile("sample|frame", re.IGNORECASE)
_TARGETS = {"text", "text_file", "label_ids"}


def find_audio(choice: Choice, gives_audio: Callable[[str, str | None], bool]) -> bool:
    choice.take("rate", choice.by_name("rate") or _unnamed_rate(choice))
    rate = choice.roles["rate"].name if "rate" in choice.roles else None
    processed = choice.by_name("processed_audio")
    if "audio" not in choice.roles:
        named = [c for c in choice.by_name("audio") if c.values and (c.holds_audio or c.words < 4)]
        others = [c for c in choice.left() if c.role != "audio" and c not in processed and _may_be_audio(c)]
        # Row numbers may match 1.wav by chance, so bare names count only where nothing else is audio.
        bare = not any(column.holds_audio for column in named + others)
        others = [c for c in others if c.holds_audio or (bare and c.role in ("id", None) and c.words < 4)]
        others.sort(key=lambda column: column.repeats)  # a clip's own file, before the one it was cut from
        present = next((c for c in named + others if gives_audio(c.name, rate)), None)
        apparent = [c for c in named + others if c.holds_audio]
        choice.take("audio", [present] if present else [] if processed else apparent)
        if not processed and "audio" not in choice.roles and not _seems_labelled(choice):
            choice.take("audio", named or _row_names(choice))
    choice.take("processed_audio", processed)
    if "audio" in choice.roles or processed:
        return True
    if choice.request.modality == "speech":
        features = any(column.name == "input_features" for column in choice.columns)
        hint = " Log-mel `input_features` cannot be used: keep the audio itself." if features else ""
        hint += f" {STEER_WITH_IT}" * (len(choice.columns) == 1 and not features)
        raise choice.missing("audio", "of recordings", hint)
    choice.roles.pop("rate", None)
    return False


def _seems_labelled(choice: Choice) -> bool:
    if choice.request.modality == "speech":
        return False
    return "label" in choice.roles or bool(choice.by_name("label"))


def _row_names(choice: Choice) -> list[Column]:
    """Ids that must be file names, because the table holds nothing to classify by."""
    ids = [c for c in choice.left() if c.role in ("id", None) and c.identifies_rows and not c.numbers]
    others = [c for c in choice.free(speech=False) if c not in ids]
    is_speech = choice.request.modality == "speech" or (choice.request.need_target and len(others) == 1)
    return ids if is_speech and (choice.request.modality or all(len(c.texts) > 2 for c in ids)) else []


def _unnamed_rate(choice: Choice) -> list[Column]:
    arrays = any(column.holds_audio and not column.texts for column in choice.columns)
    rates = [c for c in choice.left() if c.role is None and c.numbers and not c.holds_strings]
    return [c for c in rates if arrays and _LOWEST_RATE <= min(c.numbers) <= max(c.numbers) <= _HIGHEST_RATE]


def for_speech(choice: Choice) -> None:
    choice.take("text", choice.by_name("text", partial(_may_be_transcript, choice)))
    choice.take("text_file", choice.by_name("text_file"))
    choice.take("label_ids", choice.by_name("label", lambda column: column.holds_arrays))
    if choice.unnamed and "text" not in choice.roles:
        _unnamed_token_ids(choice)
    _optional(choice)
    _times(choice)
    if not _TARGETS & choice.roles.keys() and (choice.request.need_target or choice.unnamed):
        choice.take("text", _transcript_by_content(choice))
    if choice.request.need_target and not _TARGETS & choice.roles.keys():
        hint = "Recordings cannot be classified, only transcribed."
        raise choice.missing(
            "text", "of transcripts", f" {hint if choice.by_name('label') else HAVE_THEM_WRITTEN}"
        )
    choice.take("label", choice.by_name("label", lambda column: bool(column.texts)))
    if choice.unnamed:
        _unnamed_extras(choice)


def _may_be_transcript(choice: Choice, column: Column) -> bool:
    """`words` may count them and `utterance` may be an id, so a vague name yields to sentences."""
    if column.integer_array_size is not None:
        return False
    vague = column.rank >= names.meaning("reference")[1]
    if vague and (column.numbers or column.identifies_rows or names.key(column.name) in names.REMARKS):
        return not any(other.words >= 1.5 for other in choice.free(speech=True) if other is not column)
    return True


def _unnamed_token_ids(choice: Choice) -> None:
    """(input_values, labels) or (input_values, attention_mask, labels)."""
    arrays = [column for column in choice.left() if column.integer_array_size is not None]
    arrays.sort(key=lambda column: column.integer_array_size or 0)
    choice.take("label_ids", arrays)
    if arrays and "rate" not in choice.roles and "audio" in choice.roles:
        audio = choice.roles["audio"].values[:1]
        if audio and (hasattr(audio[0], "shape") or isinstance(audio[0], list)):
            choice.roles["processed_audio"] = choice.roles.pop("audio")
            choice.take("attention_mask", arrays[1:])


def _transcript_by_content(choice: Choice) -> list[Column]:
    free = [column for column in choice.free(speech=True) if column.holds_strings]
    if not choice.in_memory and not (choice.unnamed and len(choice.columns) == 2):
        free = [
            c for c in free if not (c.counts_rows or c.has_fractions or (c.numbers and c.role == "label"))
        ]
        free = [c for c in free if not c.numbers and not c.identifies_rows] or free
    free = [column for column in free if not _is_spelt_out(column)] or free
    free = [column for column in free if names.key(column.name) not in names.REMARKS] or free
    ranked = sorted(free, key=lambda column: -column.words)
    if len(ranked) > 1 and (ranked[0].words < 1.5 * ranked[1].words or _may_be_names(*ranked[:2])):
        if not (choice.in_memory and choice.unnamed):
            raise choice.unclear("text", "the transcript", ranked)
        return free  # in a tuple, the transcript comes before the speaker
    if ranked and not choice.unnamed:
        progress.warn(f"{choice.source}: taking the column {shown(ranked[0].name)} for the transcripts.")
    return ranked


def _is_spelt_out(column: Column) -> bool:
    """`h i | y o u |`, which some corpora keep beside the sentence."""
    return all("|" in text and max(map(len, text.split())) == 1 for text in column.texts)


def _may_be_names(wordy: Column, other: Column) -> bool:
    """Speakers' full names have more words than spoken commands."""
    short = wordy.words <= 3 and all(text.istitle() and " " in text for text in wordy.texts)
    return short and wordy.repeats and not other.numbers


def _optional(choice: Choice) -> None:
    for role in ("speaker", "language", "labelled_by"):
        choice.take(role, choice.by_name(role, lambda column: not column.holds_audio))
    choice.take("task", choice.by_name("task", _holds_tasks))
    # Beside a column of translations, as in CoVoST, the target language is not the transcript's.
    if not any(names.key(column.name) in names.TRANSLATIONS for column in choice.left()):
        choice.take("target_language", choice.by_name("target_language"))
    choice.take("channel", choice.by_name("channel", _holds_channels))


def _times(choice: Choice) -> None:
    starts = choice.by_name("start", partial(_holds_times, choice))
    onset = [column for column in starts if names.key(column.name).startswith("onset")]
    choice.take("start", onset or starts)
    choice.take("end", choice.by_name("end", partial(_holds_times, choice)))
    if onset:  # beside an onset, the offset is the end
        choice.take("end", choice.by_name("start"))
    # Without a start, `length` may as well count samples or characters.
    choice.take(
        "duration", choice.by_name("duration", lambda c: bool(starts) or "length" not in c.name.lower())
    )
    if not choice.unnamed and not choice.request.scored and not {"end", "duration"} & choice.roles.keys():
        _unfamiliar_times(choice)


def _unfamiliar_times(choice: Choice) -> None:
    """`from` and `to`, or `Start` and `Ende`. Unused, they would give each row the whole recording."""
    start, audio = choice.roles.get("start"), choice.roles.get("audio")
    unknown = [column for column in choice.left() if column.role is None and not column.counts_rows]
    for first, second in pairwise(choice.columns):
        may_start = first is start if start else first in unknown and audio is not None and audio.repeats
        if not may_start or second not in unknown or not 0 < len(first.numbers) == len(second.numbers):
            continue
        if not all(0 <= a < b for a, b in zip(first.numbers, second.numbers, strict=True)):
            continue
        clocks = any(":" in text for text in second.texts)
        if _COUNTED.search(first.name):
            continue
        if start or first.has_fractions or second.has_fractions or clocks or names.may_be_start(first.name):
            choice.roles |= {"start": first, "end": second}
            progress.warn(
                f"{choice.source}: taking the columns {shown(first.name)} and {shown(second.name)} for "
                "each row's start and end. If they are something else, delete them."
            )
            return
    if start and start.values and audio and audio.repeats and not choice.in_memory:
        progress.warn(
            f"{choice.source} has {shown(start.name)} and no column named end or duration, so each row "
            "runs to the end of its recording."
        )


def _holds_times(choice: Choice, column: Column) -> bool:
    if column.values and not any(Column("", [{"": value}]).numbers for value in column.values):
        progress.warn(f"{choice.source}: the column {shown(column.name)} holds no times, and is not used.")
        return False
    return True


def _unnamed_extras(choice: Choice) -> None:
    choice.take("split", [column for column in choice.left() if holds_splits(column, strictly=True)])
    audio = choice.roles.get("audio")
    numeric = [column for column in choice.left() if column.numbers and not column.counts_rows]
    shared = audio is not None and audio.repeats
    for first, second in pairwise(numeric):
        ordered = all(a < b for a, b in zip(first.numbers, second.numbers, strict=False))
        if ordered and (shared or first.has_fractions or second.has_fractions):
            choice.roles |= {"start": first, "end": second}
            break
    else:
        if shared and len(numeric) > 1 and any(column.has_fractions for column in numeric):
            raise DataError(
                f"{choice.source} has no header, so its columns of numbers could be any of start, end and "
                "duration. Add a first row that names the columns."
            )
    left = [c for c in choice.left() if c.texts and not c.has_fractions and not c.counts_rows]
    left = [c for c in left if not (c.numbers and "." in c.texts[0])]  # 1.0 is a duration
    choice.take("speaker", [c for c in left if c.repeats or (len(left) == 1 and c is choice.columns[-1])])


def for_scoring(choice: Choice) -> None:
    choice.take("hypothesis", choice.by_name("hypothesis"))
    texts = choice.by_name("text", lambda column: not column.identifies_rows) or choice.by_name("text")
    choice.take("text", [column for column in texts if names.key(column.name) in names.REFERENCES] or texts)
    if "hypothesis" not in choice.roles:
        raise DataError(
            f"{choice.source} needs a column named hypothesis, with the system's output, beside the "
            f"reference in text. {choice.listed()}"
        )
    if "text" not in choice.roles:
        raise choice.missing("text", "of reference texts")
    choice.take("audio", choice.by_name("audio", lambda column: column.holds_audio))
    for role in ("label", "pair"):
        choice.take(role, choice.by_name(role, lambda column: bool(column.texts)))
    _optional(choice)
    _times(choice)


def _may_be_audio(column: Column) -> bool:
    return bool(column.values) and (bool(column.texts) or column.role is None)


def _holds_channels(column: Column) -> bool:
    """A `channel` may as well be a video's publisher, or say phone or web."""
    named = sum(channel_number(scalar(value)) is not None for value in column.values)
    return named >= len(column.values) / 2


def _holds_tasks(column: Column) -> bool:
    """Many corpora have a `task` that says what the speakers were asked to do."""
    return not column.texts or any(text.lower() in names.TASKS for text in column.texts)
