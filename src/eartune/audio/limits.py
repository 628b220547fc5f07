"""Limits on audio. They lie above what people record, and stop a damaged header from filling the memory."""

from eartune.audio.error import AudioError
from eartune.options import Seconds

HOUR: Seconds = 3600.0
MAX_CHANNELS = 64
MIN_RATE = 1_000  # Hz
MAX_RATE = 768_000  # Hz
MAX_SECONDS = 48 * HOUR  # of a recording that is streamed
MAX_LOADED_SECONDS = 6 * HOUR  # of one that is held whole, which takes 230 MB an hour


def require_format(name: str, rate: int, channels: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError(
            "audio_limit",
            f"{name} has a sample rate of {rate:,} Hz, and eartune reads {MIN_RATE:,} to {MAX_RATE:,} Hz.",
            "Check that this is the true rate, in Hz; if it is, resample the audio.",
        )
    if channels > MAX_CHANNELS:
        raise AudioError(
            "audio_limit",
            f"{name} has {channels} channels, and eartune reads up to {MAX_CHANNELS}.",
            "Mix it down, or keep only the channels with speech.",
        )


def require_duration(name: str, seconds: Seconds, limit: Seconds) -> None:
    if seconds > limit:
        raise AudioError(
            "audio_limit",
            f"{name} lasts more than {limit / HOUR:g} hours, which is the most that eartune reads at once.",
            "Cut it into shorter files, or give rows with start and end times.",
        )
