"""The decoder's side of a row: its start, end and pad ids, its labels, and the text that ids spell."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase, Wav2Vec2CTCTokenizer

from eartune.data.example import Example, Problem
from eartune.errors import DataError, ModelError
from eartune.families.learner import SEGMENT
from eartune.models.batch import IGNORED
from eartune.scoring.normalize import basic

CHARACTER_IDS = 128  # a CTC vocabulary for an alphabet has fewer tokens than this
_RESERVED = re.compile(r"\[unused\d+\]")


class Tokens:
    """Needs no weights. A row is the start id, the text's tokens and the end id."""

    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, start: int, end: int, pad: int, positions: int
    ) -> None:
        self.tokenizer, self.start, self.end, self.pad = tokenizer, start, end, pad
        self.room = positions - 1  # for the text: the start id takes a position, and the end id none
        self.lower_case = False
        vocabulary = tokenizer.get_vocab()
        self.size = max(vocabulary.values()) + 1
        self.reserved = {number for token, number in vocabulary.items() if _RESERVED.fullmatch(token)}
        self.special = {*tokenizer.all_special_ids, start, end, pad}

    def spell(self, text: str, lower_case: bool = False) -> list[int]:
        text = " ".join((text.lower() if lower_case or self.lower_case else text).split())
        # A transcript that holds "[SEP]" or "</s>" means those characters.
        found = self.tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
        return list(found["input_ids"])

    def text(self, ids: Sequence[int]) -> str:
        spoken = [number for number in ids if number not in self.special and number < self.size]
        return " ".join(self.tokenizer.decode(spoken).split())

    def is_text(self, number: int) -> bool:
        return number < self.size and number not in self.special and number not in self.reserved

    def faults(self, example: Example, lower_case: bool) -> Iterator[Problem]:
        ids = self.spell(example.text, lower_case)
        if len(ids) > self.room:
            what = f"The text is {len(ids) + 1} tokens with its start, and the decoder takes {self.room + 1}."
            yield Problem.error(example, "too_many_tokens", what, SEGMENT)
        unknown = self.tokenizer.unk_token_id
        if unknown in ids:
            word = next((word for word in example.text.split() if unknown in self.spell(word)), example.text)
            what = f"The decoder's tokenizer cannot spell {word!r}."
            fix = "Rewrite it, or choose a --decoder that was made for this language."
            yield Problem.error(example, "unknown_characters", what, fix)
        elif _letters(written := self.text(ids)) != _letters(example.text):
            what = f"The decoder's tokenizer changes the text to {written!r}."
            fix = "An uncased BERT strips accents: choose a cased or multilingual --decoder."
            yield Problem.warning(example, "text_changed_by_tokenizer", what, fix)

    def check_labels(self, labels: Sequence[int]) -> list[int]:
        """A processed row's ids without their padding. Refuses ids that another tokenizer made."""
        ids = [number for number in labels if number != IGNORED]
        while ids and ids[-1] == self.pad != self.end:
            ids.pop()
        if ids and (reason := self._foreign(ids)):
            raise DataError(
                f"The labels were not made with the decoder's tokenizer: {reason}. Make them with "
                "`tokenizer(text).input_ids`, using the decoder's own, or give the rows a `text`."
            )
        return ids

    def _foreign(self, ids: list[int]) -> str | None:
        if strays := [number for number in ids if not 0 <= number < self.size]:
            return f"they hold the id {strays[0]}, and it has {self.size} tokens"
        framed = ids[-1] == self.end
        if not framed and max(ids) < CHARACTER_IDS and self.spell(self.text(ids)) != ids:
            return f"every id is below {max(ids) + 1}, as in a CTC model's vocabulary of characters"
        if reserved := self.reserved.intersection(ids):
            return f"they hold {self.tokenizer.convert_ids_to_tokens(min(reserved))}, which no text gives"
        if not framed and self.end in self.tokenizer("")["input_ids"]:
            return f"they do not end in its end token, {self.tokenizer.convert_ids_to_tokens(self.end)}"
        return None


def mend_ids(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, positions: int
) -> tuple[Tokens, list[str]]:
    """Write the start, end and pad ids into config and generation config, and name those that changed."""
    size = model.decoder.config.vocab_size
    if isinstance(tokenizer, Wav2Vec2CTCTokenizer) or not hasattr(tokenizer, "all_special_ids"):
        raise ModelError(
            f"The labels need the decoder's own tokenizer, and this is a {type(tokenizer).__name__}. "
            "Use Wav2Vec2Processor(feature_extractor, AutoTokenizer.from_pretrained(DECODER))."
        )
    if len(tokenizer) > size:
        raise ModelError(
            f"The tokenizer has {len(tokenizer)} tokens and the decoder only {size}. Use the decoder's own "
            "tokenizer, or call model.decoder.resize_token_embeddings(len(tokenizer))."
        )
    end = _first(tokenizer.sep_token_id, tokenizer.eos_token_id)
    if end is None:
        raise ModelError("The decoder's tokenizer has no end token, so decoding could never stop.")
    usual = {
        "decoder_start_token_id": _first(tokenizer.cls_token_id, tokenizer.bos_token_id, end),
        "eos_token_id": end,
        "pad_token_id": _first(tokenizer.pad_token_id, end),
    }
    holders, changed = (model.config, model.generation_config), []
    chosen: list[Any] = []
    for name, fallback in usual.items():
        held = [getattr(holder, name, None) for holder in holders]
        # An id that is no special token was left over from the encoder, or is the library's default.
        value = next((number for number in held if number in tokenizer.all_special_ids), fallback)
        for holder in holders:
            setattr(holder, name, value)
        chosen.append(value)
        if held != [value, value]:
            changed.append(f"{name} {value}")
    if tokenizer.pad_token_id is None:
        tokenizer.pad_token = tokenizer.convert_ids_to_tokens(chosen[2])
    if type(getattr(getattr(tokenizer, "backend_tokenizer", None), "model", None)).__name__ == "WordPiece":
        tokenizer.clean_up_tokenization_spaces = True  # or "don't" comes back as "don ' t"
    start, end, pad = chosen
    return Tokens(tokenizer, start, end, pad, positions), changed


def _first(*ids: int | None) -> Any:
    return next((number for number in ids if number is not None), None)


def _letters(text: str) -> str:
    return basic(text).replace(" ", "").replace("'", "")
