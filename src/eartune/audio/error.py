"""The error for audio that cannot be used."""

from eartune.errors import RowError


class AudioError(RowError):
    """A clip is missing, damaged or past a limit."""


class CodecError(Exception):
    """A decoding library gave up. The text is the reason, and follows "cannot be decoded: "."""
