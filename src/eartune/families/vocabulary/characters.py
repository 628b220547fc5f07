"""A CTC head's characters: reading them from a tokenizer, spelling with them, and writing them back."""

import json
import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from eartune.decoding.hotwords import alphabet_of
from eartune.decoding.spelling import Spelling
from eartune.errors import ModelError
from eartune.families.vocabulary.spelling import BAR, Case, fold, strip_punctuation

if TYPE_CHECKING:  # an export starts sooner for not importing transformers
    from transformers import PreTrainedModel, PreTrainedTokenizerBase, Wav2Vec2CTCTokenizer

_MARKER = re.compile(r"<.+>|\[.+\]")  # such as <s>, <pad> and [UNK]: a token that spells nothing
# A vocabulary has one case if the other has fewer letters than this share of it: ß among capitals, say.
STRAY_SHARE = 0.25


@dataclass(frozen=True)
class Vocabulary:
    tokens: tuple[str, ...]  # by id, one for each row of the head
    blank_id: int
    delimiter: str = BAR
    unknown: str = "<unk>"
    writes_lower: bool = False  # the tokenizer's `do_lower_case`: capitals inside, lower case outside

    @classmethod
    def empty(cls) -> "Vocabulary":
        return cls(("<pad>", "<unk>", BAR), 0)

    @classmethod
    def of_head(cls, model: "PreTrainedModel", tokenizer: "Wav2Vec2CTCTokenizer") -> "Vocabulary":
        vocabulary = cls.read(tokenizer, model.lm_head.out_features, model.config.pad_token_id)
        if vocabulary.blank_id not in range(len(vocabulary.tokens)):
            raise ModelError(
                "The tokenizer's pad token, which is the blank, is not among the head's "
                f"{len(vocabulary.tokens)} outputs. Use the tokenizer that the model was trained with."
            )
        return vocabulary

    @classmethod
    def read(cls, tokenizer: "Wav2Vec2CTCTokenizer", size: int, pad_id: int | None) -> "Vocabulary":
        """The first `size` tokens. `pad_id` is the model's blank, unless it is a letter by oversight."""
        named = {number: token for token, number in tokenizer.get_vocab().items()}
        tokens = tuple(named.get(number, f"<unused{number}>") for number in range(size))
        blanks = (tokenizer.pad_token, tokenizer.bos_token)  # fairseq's checkpoints have their blank at <s>
        if pad_id is None or pad_id not in range(size) or tokens[pad_id] not in blanks:
            pad_id = tokenizer.pad_token_id
        delimiter = tokenizer.word_delimiter_token
        if delimiter not in tokens:
            delimiter = " " if " " in tokens else BAR
        unknown = str(tokenizer.unk_token or "<unk>")
        return cls(tokens, pad_id, delimiter, unknown, bool(tokenizer.do_lower_case))

    @classmethod
    def exported(cls, folder: Path, blank_id: int) -> "Vocabulary":
        pieces = tuple(piece.decode() for piece in Spelling.read(folder).pieces)
        return cls(pieces, blank_id, delimiter=" ", unknown="")

    def spelling(self) -> Spelling:
        return Spelling([piece.encode() for piece in self.pieces], single_spaces=True)

    @property
    def unit(self) -> str:
        return "character"

    @cached_property
    def ids(self) -> dict[str, int]:
        """The id of each character, with the space standing for the delimiter."""
        return {
            " " if token == self.delimiter else token: number
            for number, token in enumerate(self.tokens)
            if token == self.delimiter or (len(token) == 1 and number != self.blank_id)
        }

    @cached_property
    def pieces(self) -> tuple[str, ...]:
        """What each id writes: a space for the delimiter, and nothing for the blank and other markers."""

        def piece(number: int, token: str) -> str:
            if token == self.delimiter:
                return " "
            if number == self.blank_id or token == self.unknown or _MARKER.fullmatch(token):
                return ""
            return token.lower() if self.writes_lower else token

        return tuple(piece(number, token) for number, token in enumerate(self.tokens))

    @cached_property
    def alphabet(self) -> frozenset[str]:
        return alphabet_of(self.pieces)

    @cached_property
    def case(self) -> Case:
        upper, lower = sum(map(str.isupper, self.ids)), sum(map(str.islower, self.ids))
        if lower < STRAY_SHARE * upper:
            return "upper"
        return "lower" if upper <= STRAY_SHARE * lower else "both"

    def written(self, text: str, language: str | None = None) -> str:
        """The text as it is taught, including characters that the vocabulary has yet to gain."""
        return strip_punctuation(fold(text, self.case, language), self.ids)

    def known_form(self, character: str) -> str:
        """What it is taught as, if the vocabulary has it only in another form."""
        return character

    @cached_property
    def misspaced(self) -> frozenset[int]:
        """The ids around which the stock tokenizer loses and adds spaces."""
        return frozenset()

    def lacking(self, characters: Iterable[str]) -> list[str]:
        return sorted(set(characters) - self.ids.keys())

    def spell(self, text: str, language: str | None = None) -> list[int]:
        """Ids for the text, leaving out the characters that the vocabulary lacks."""
        known = "".join(character for character in self.written(text, language) if character in self.ids)
        return [self.ids[character] for character in " ".join(known.split())]

    def needs(self, text: str, language: str | None = None) -> Sequence[object]:
        """The tokens that the text will be taught as, as far as that is known before the vocabulary grows."""
        return self.written(text, language)

    def text(self, ids: Iterable[int]) -> str:
        """What the ids spell, repeats and all."""
        return " ".join("".join(self.pieces[number] for number in ids).split())

    def extended(self, characters: Sequence[str]) -> "Vocabulary":
        added = [self.delimiter if character == " " else character for character in characters]
        if self.unknown not in self.tokens:
            added.append(self.unknown)
        return replace(self, tokens=(*self.tokens, *added))

    def tokenizer(self) -> "PreTrainedTokenizerBase":
        """A stock tokenizer of exactly these tokens."""
        from transformers import Wav2Vec2CTCTokenizer

        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "vocab.json"
            path.write_text(json.dumps({token: number for number, token in enumerate(self.tokens)}), "utf-8")
            return Wav2Vec2CTCTokenizer(
                str(path),
                pad_token=self.tokens[self.blank_id],
                unk_token=self.unknown,
                bos_token="<s>" if "<s>" in self.tokens else None,
                eos_token="</s>" if "</s>" in self.tokens else None,
                word_delimiter_token=self.delimiter,
                do_lower_case=self.writes_lower,
                clean_up_tokenization_spaces=False,
            )
