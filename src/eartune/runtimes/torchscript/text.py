"""`Spelling.text_of` in TorchScript, whose strings cannot be built from bytes. A text is a list of them."""

import sys

import torch
from torch import Tensor, nn

from eartune.decoding.spelling import Spelling


class Speller(nn.Module):
    data: Tensor
    starts: Tensor
    openings: dict[int, list[int]]
    replacements: list[tuple[list[int], list[int]]]
    spaces: list[int]

    def __init__(self, spelling: Spelling) -> None:
        super().__init__()
        self.register_buffer("data", torch.tensor(list(b"".join(spelling.pieces)), dtype=torch.uint8))
        self.register_buffer("starts", torch.tensor([0, *map(len, spelling.pieces)]).cumsum(0))
        self.openings = {token: list(piece) for token, piece in spelling.openings.items()}
        self.replacements = [(list(old.encode()), list(new.encode())) for old, new in spelling.replacements]
        self.single_spaces = spelling.single_spaces
        white = (character for character in map(chr, range(sys.maxunicode + 1)) if character.isspace())
        self.spaces = [int.from_bytes(character.encode()) for character in white]

    def forward(self, tokens: list[int]) -> list[int]:
        data: list[int] = []
        for token in tokens:
            if len(data) == 0 and token in self.openings:
                data += self.openings[token]
            else:
                piece: list[int] = self.data[self.starts[token] : self.starts[token + 1]].long().tolist()
                data += piece
        for old, new in self.replacements:
            data = _replaced(data, old, new)

        text: list[int] = []
        gap: list[int] = []  # white space, which is written only once something follows it
        for character in _characters(data):
            if _number(character) in self.spaces:
                gap = [0x20] if self.single_spaces else gap + character
            else:
                text += gap + character if len(text) > 0 else character
                gap = gap[:0]  # never `clear`: the optimiser shares one [0x20] with the graphs' own lists
        return text


def _replaced(data: list[int], old: list[int], new: list[int]) -> list[int]:
    result: list[int] = []
    at = 0
    while at < len(data):
        if data[at : at + len(old)] == old:
            result += new
            at += len(old)
        else:
            result.append(data[at])
            at += 1
    return result


def _characters(data: list[int]) -> list[list[int]]:
    """The bytes of each character. A model can stop halfway through one, which becomes U+FFFD as in Python."""
    characters: list[list[int]] = []
    at = 0
    while at < len(data):
        lead = data[at]
        size = 1 if lead < 0xC2 or lead > 0xF4 else 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
        # These bounds on the second byte rule out overlong forms, surrogates and what lies beyond Unicode.
        low = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
        high = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
        end = at + 1
        while end < min(at + size, len(data)) and data[end] >= low and data[end] <= high:
            end, low, high = end + 1, 0x80, 0xBF
        is_whole = end - at == size and (size > 1 or lead < 0x80)
        characters.append(data[at:end] if is_whole else [0xEF, 0xBF, 0xBD])
        at = end
    return characters


def _number(character: list[int]) -> int:
    number = 0
    for byte in character:
        number = number * 256 + byte
    return number
