"""The error for audio that cannot be used."""

from eartune.errors import RowError


class AudioError(RowError):
    """A clip is missing, damaged or past a limit."""


def no_such_channel(name: str, channel: int, count: int) -> AudioError:
    has = "one channel" if count == 1 else f"{count} channels"
    return AudioError(
        "bad_channel",
        f"{name} has {has}, and so no channel {channel}.",
        "Channels are counted from 0: the left one is 0, and the right one is 1.",
    )


class CodecError(Exception):
    """A decoding library gave up. The text is the reason, and follows "cannot be decoded: "."""
