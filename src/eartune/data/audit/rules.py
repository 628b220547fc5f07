"""What can be wrong with one row, whatever the model."""

import math
from collections.abc import Iterator

from eartune.audio.clip import describe
from eartune.audio.measure import Measure
from eartune.data.example import Example, Problem
from eartune.options import SAMPLING_RATE, Seconds

SILENT_LEVEL = 10 ** (-60 / 20)
CLIPPED_SHARE = 0.005
MAX_CLIPPED_PEAK = 2.0  # lossy codecs overshoot full scale a little, and normalised `input_values` a lot
MAX_PEAK = 200.0

# Brisk English has about 18 characters a second, and slow Chinese about 3.
MAX_CHARACTERS_PER_SECOND = 35
SPARE_CHARACTERS = 10
MIN_CHARACTERS_PER_SECOND = 1.5
MIN_JUDGED_SECONDS: Seconds = 5.0  # a shorter clip may well hold one word

STATED_SECONDS_SLACK: Seconds = 0.5
STATED_SECONDS_SHARE = 0.05

_COUNT_DIGITS = range(4, 12)  # of the lengths that fairseq's lists give beside each path


def speech_problems(example: Example, measure: Measure) -> Iterator[Problem]:
    """`example.seconds` is still what the manifest stated."""
    is_number = example.text.isdecimal() and len(example.text) in _COUNT_DIGITS
    if is_number and abs(int(example.text) / measure.rate - measure.seconds) < 1 / SAMPLING_RATE:
        message = f"The transcript, {example.text}, is the number of samples in the recording."
        yield Problem.error(example, "text_is_length", message, "Give a table with the words in a column.")
    for kind, sign, fix in (*_level_faults(example, measure), *_length_faults(example, measure)):
        name = describe(example.audio) if example.audio else "The audio"
        yield Problem.warning(example, kind, f"{name} {sign}.", fix)


def text_problems(example: Example) -> Iterator[Problem]:
    if not example.text.strip():
        yield Problem.error(example, "empty_text", "The text is empty.", "Fill it in, or remove the row.")
    if example.label is None or not str(example.label).strip():
        yield Problem.error(example, "missing_label", "The row has no label.", "Label it, or remove the row.")


def _level_faults(example: Example, measure: Measure) -> Iterator[tuple[str, str, str]]:
    if measure.channels_differ:
        yield (
            "different_channels",
            "has clearly different channels, as the sides of a call are, and they are mixed",
            "Pick one with --channel N, or give each row its own in a channel column.",
        )
    if measure.swing < SILENT_LEVEL:
        if example.text.strip():
            level = f"peaks at {20 * math.log10(measure.swing):.0f} dB" if measure.swing else "never moves"
            yield (
                "silent_audio",
                f"is silent (its signal {level}), and yet it has a transcript",
                "A model learns to invent words from such rows. Replace the audio, or empty the text.",
            )
    elif measure.peak > MAX_PEAK:
        yield (
            "unscaled_audio",
            f"has samples as large as {measure.peak:.4g}, where full scale is 1",
            "Scale it; samples that began as 16-bit integers are divided by 32768.",
        )
    elif measure.clipped > CLIPPED_SHARE and measure.peak <= MAX_CLIPPED_PEAK:
        yield (
            "clipped_audio",
            f"is clipped: {measure.clipped:.1%} of its samples are at full scale",
            "Keep it if the model will meet such audio; otherwise record with less gain.",
        )


def _length_faults(example: Example, measure: Measure) -> Iterator[tuple[str, str, str]]:
    seconds, stated, characters = measure.seconds, example.seconds, len(example.text.strip())
    if stated is not None and abs(stated - seconds) > STATED_SECONDS_SLACK + STATED_SECONDS_SHARE * seconds:
        yield (
            "wrong_duration",
            f"lasts {seconds:.2f} s, and the row says {stated:.2f} s",
            "The measured length is used. Check that it is the right file, and whole.",
        )
    if not characters:
        if example.label_ids is None and measure.swing >= SILENT_LEVEL:
            yield (
                "empty_transcript",
                "has an empty transcript",
                "That is right for noise or music. If someone speaks, add the words.",
            )
    elif characters > SPARE_CHARACTERS + MAX_CHARACTERS_PER_SECOND * seconds:
        yield (
            "text_too_long_for_audio",
            f"lasts {seconds:.2f} s, too short to say {characters:,} characters",
            "Check that the text belongs to this audio, and that the audio is whole.",
        )
    elif seconds >= MIN_JUDGED_SECONDS and characters < MIN_CHARACTERS_PER_SECOND * seconds:
        yield (
            "text_too_short_for_audio",
            f"lasts {seconds:.1f} s, and its text is only {characters:,} characters long",
            "Check that the text holds all that is said: a model learns to leave out what is missing.",
        )
