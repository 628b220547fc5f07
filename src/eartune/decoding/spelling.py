"""A tokenizer's decoding as a plain table of bytes, for exports that run without the tokenizer."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

FILE_NAME = "vocabulary.json"
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")  # SentencePiece's fallback

# Byte-level BPE writes a byte as itself where Latin-1 can print it, and numbers the rest from U+0100.
_PRINTED = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTED} | {
    chr(0x100 + place): byte for place, byte in enumerate(sorted(set(range(0x100)) - set(_PRINTED)))
}


@dataclass(frozen=True)
class Spelling:
    pieces: list[bytes]  # what each token adds to a text, its leading space included
    openings: dict[int, bytes] = field(default_factory=dict)  # tokens that read otherwise at the very start
    replacements: list[tuple[str, str]] = field(default_factory=list)  # made in turn on the joined text
    single_spaces: bool = False  # each run of white space becomes one space

    @classmethod
    def observe(
        cls,
        text_of: Callable[[list[int]], str],
        tokens: Sequence[str | None],
        replacements: Sequence[tuple[str, str]] = (),
        single_spaces: bool = False,
    ) -> Self:
        """Learn each token's piece from what `text_of` makes of it between two others, and before one."""
        anchor = next(id for id in range(len(tokens)) if _is_plain(text_of([id]).strip()))
        head = text_of([anchor])
        tail = text_of([anchor, anchor]).removeprefix(head)
        pieces, openings = [], {}
        for id, token in enumerate(tokens):
            piece = text_of([anchor, id, anchor]).removeprefix(head).removesuffix(tail) if token else ""
            if token and "\ufffd" in piece and (part := part_of_character(token)):
                pieces.append(part)
                continue
            pieces.append(piece.encode())
            opening = text_of([id, anchor]).removesuffix(tail) if piece.strip() else piece
            # A leading space is stripped in the end, unless a replacement has matched it before that.
            space_matters = any(piece.startswith(old.rstrip()) for old, _ in replacements)
            if opening.lstrip() != piece.lstrip() or (space_matters and opening != piece):
                openings[id] = opening.encode()
        return cls(pieces, openings, list(replacements), single_spaces)

    def text_of(self, tokens: Sequence[int]) -> str:
        data = b""
        for token in tokens:
            data += self.pieces[token] if data else self.openings.get(token, self.pieces[token])
        text = data.decode(errors="replace")
        for old, new in self.replacements:
            text = text.replace(old, new)
        return " ".join(text.split()) if self.single_spaces else text.strip()

    def write(self, folder: Path) -> None:
        content = {
            "pieces": [_stored(piece) for piece in self.pieces],
            "openings": {str(token): _stored(piece) for token, piece in self.openings.items()},
            "replacements": self.replacements,
            "single_spaces": self.single_spaces,
        }
        (folder / FILE_NAME).write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self:
        content = json.loads((folder / FILE_NAME).read_text(encoding="utf-8"))
        return cls(
            [_bytes(piece) for piece in content["pieces"]],
            {int(token): _bytes(piece) for token, piece in content["openings"].items()},
            [(old, new) for old, new in content["replacements"]],
            content["single_spaces"],
        )


def _is_plain(text: str) -> bool:
    return text.isalpha() and text.isprintable()


def part_of_character(token: str) -> bytes | None:
    if found := _BYTE_TOKEN.fullmatch(token):
        return bytes.fromhex(found[1])
    return bytes(_BYTE_OF[letter] for letter in token) if set(token) <= _BYTE_OF.keys() else None


def _stored(piece: bytes) -> str | list[int]:
    try:
        return piece.decode()
    except UnicodeDecodeError:
        return list(piece)


def _bytes(stored: str | list[int]) -> bytes:
    return stored.encode() if isinstance(stored, str) else bytes(stored)
