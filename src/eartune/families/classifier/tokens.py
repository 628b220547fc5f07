"""Texts to padded token ids. Needs no weights, so an export's runtime can use it too."""

import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from eartune.data.example import Example, Problem
from eartune.errors import DataError, OptionError
from eartune.models.batch import Batch

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

MEMORY_TOKENS = 30_000_000  # remembered between epochs, at up to 8 bytes each
ROW_OVERHEAD_TOKENS = 64  # what remembering a row costs beside its ids
UNKNOWN_SHARE = 0.5  # of a text's tokens, above which it is in a script that the model cannot read

# A fast tokenizer holds its truncation setting as state, and batches are made on another thread.
_tokenizing = threading.Lock()


class Tokens(NamedTuple):
    ids: NDArray[np.int32]
    types: NDArray[np.int32] | None  # which text of a pair each token is from, for models that ask


class TextEncoder:
    def __init__(
        self, tokenizer: "PreTrainedTokenizerBase", *, pad_id: int, limit: int | None, max_length: int | None
    ) -> None:
        self.tokenizer = tokenizer
        self.pad_id = pad_id
        self.limit = limit  # the most tokens that the model can read
        self.max_length = max_length  # what it was trained to have longer texts cut to
        self._memory: dict[tuple[str, str | None, int | None], Tokens] = {}
        self._remembered = 0

    def cut_at(self, max_length: int | None) -> int | None:
        """The length that texts are cut to: the one asked for, or else the one that came with the model."""
        if max_length is None:
            return self.max_length
        if self.limit is not None and max_length > self.limit:
            raise OptionError(
                f"--max-length is {max_length}, and this model reads at most {self.limit} tokens."
            )
        least = self.tokenizer.num_special_tokens_to_add(pair=True) + 2
        if max_length < least:
            raise OptionError(
                f"--max-length is {max_length}, which leaves no room for text beside the model's own "
                f"tokens. Give at least {least}."
            )
        return max_length

    def faults(
        self, example: Example, max_length: int | None, *, remember: bool = False
    ) -> Iterator[Problem]:
        cut = self.cut_at(max_length)
        ids = self._tokens(example, None, remember).ids
        if problem := self._refusal(example, len(ids), cut):
            yield problem
        elif cut is not None and len(ids) > cut:
            yield Problem.warning(
                example, "text_cut", f"The text has {len(ids)} tokens, and is cut to {cut} (--max-length)."
            )
        unknown_id = self.tokenizer.unk_token_id
        words = len(ids) - self.tokenizer.num_special_tokens_to_add(pair=bool(example.pair))
        if unknown_id is not None and np.count_nonzero(ids == unknown_id) > UNKNOWN_SHARE * words > 0:
            yield Problem.warning(
                example,
                "unknown_tokens",
                "Most of the text is unknown to the model's tokenizer.",
                "Choose a model that was trained on this language.",
            )

    def encode(self, example: Example, max_length: int | None = None, *, remember: bool = False) -> Tokens:
        cut = self.cut_at(max_length)
        tokens = self._tokens(example, None, remember)
        if problem := self._refusal(example, len(tokens.ids), cut):
            raise DataError(f"{example.where}  {problem.message} {problem.fix}".strip())
        return self._tokens(example, cut, remember) if cut is not None and len(tokens.ids) > cut else tokens

    def pad(self, rows: Sequence[Tokens]) -> Batch:
        """Each (rows, longest), keyed as the model's `forward` is, and padded on the tokenizer's side."""
        lengths = np.array([len(row.ids) for row in rows])
        real = np.arange(lengths.max()) < lengths[:, None]
        if self.tokenizer.padding_side == "left":
            real = real[:, ::-1]
        batch = {
            "input_ids": np.full(real.shape, self.pad_id, np.int64),
            "attention_mask": np.ascontiguousarray(real, np.int64),
        }
        batch["input_ids"][real] = np.concatenate([row.ids for row in rows])
        types = [row.types for row in rows if row.types is not None]
        if len(types) == len(rows):
            batch["token_type_ids"] = np.zeros(real.shape, np.int64)
            batch["token_type_ids"][real] = np.concatenate(types)
        return {name: torch.from_numpy(array) for name, array in batch.items()}

    def _refusal(self, example: Example, length: int, cut: int | None) -> Problem | None:
        if length == 0:
            return Problem.error(example, "empty_text", "The text gives the model no token.", "Fill it in.")
        if cut is None and self.limit is not None and length > self.limit:
            return Problem.error(
                example,
                "text_too_long",
                f"The text has {length} tokens, and the model reads at most {self.limit}.",
                f"Shorten it, or allow it to be cut with --max-length {self.limit}.",
            )
        return None

    def _tokens(self, example: Example, cut: int | None, remember: bool) -> Tokens:
        key = (example.text, example.pair or None, cut)
        if key in self._memory:
            return self._memory[key]
        with _tokenizing:
            encoded = self.tokenizer(*key[:2], truncation=cut is not None, max_length=cut, verbose=False)
        types = encoded.get("token_type_ids")
        tokens = Tokens(
            np.array(encoded["input_ids"], np.int32), None if types is None else np.array(types, np.int32)
        )
        # Every epoch reads every row, so forgetting old rows to admit new ones would never give a hit.
        if remember and self._remembered < MEMORY_TOKENS:
            self._memory[key] = tokens
            self._remembered += len(tokens.ids) + ROW_OVERHEAD_TOKENS
        return tokens
