"""`tokens.txt`: a symbol and its id on each line. `blank` is None for Whisper, whose symbols are base64."""

import base64
from pathlib import Path

from eartune.decoding.spelling import Spelling
from eartune.errors import ModelError

FILE_NAME = "tokens.txt"
SPACE = "\u2581"


def write(folder: Path, spelling: Spelling, blank: int | None) -> None:
    (folder / FILE_NAME).write_bytes(b"".join(line + b"\n" for line in _lines(spelling, blank)))


def require_intact(folder: Path, spelling: Spelling, blank: int | None) -> None:
    """sherpa-onnx ends the whole process on a line that it cannot read."""
    if (folder / FILE_NAME).read_bytes().splitlines() != _lines(spelling, blank):
        raise ModelError(f"{folder / FILE_NAME} is not the model's vocabulary. Export the model again.")


def ids_of(spelling: Spelling, blank: int | None) -> dict[str, int]:
    """By the symbols as a result gives them."""
    return {
        f" {symbol[1:]}" if symbol.startswith(SPACE) else symbol: token
        for token, symbol in _symbols(spelling, blank).items()
    }


def _symbols(spelling: Spelling, blank: int | None) -> dict[int, str]:
    pieces = enumerate(spelling.pieces)
    if blank is None:
        return {token: base64.b64encode(piece).decode() for token, piece in pieces if piece}
    # Each needs a name of its own, even one that writes nothing.
    named = {token: piece.decode().replace(" ", SPACE) or f"<unk{token or ''}>" for token, piece in pieces}
    return named | {blank: "<blk>"}


def _lines(spelling: Spelling, blank: int | None) -> list[bytes]:
    return [f"{symbol} {token}".encode() for token, symbol in _symbols(spelling, blank).items()]
