"""A vocabulary of SentencePiece subwords, such as Parakeet's. It grows, and never loses a token."""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Self

from tokenizers import Tokenizer, models, trainers
from transformers import PreTrainedTokenizerBase

from eartune.errors import ModelError
from eartune.families.vocabulary.characters import Vocabulary
from eartune.families.vocabulary.spelling import fold, strip_punctuation

SPACE = "\u2581"
MOST_NEW_SUBWORDS = 1024
FEWEST_USES = 12  # of a new subword in the transcripts; a rarer one could not be learnt


@dataclass(frozen=True, kw_only=True)
class Subwords(Vocabulary):
    stock: PreTrainedTokenizerBase = field(compare=False)

    @classmethod
    def of(cls, tokenizer: PreTrainedTokenizerBase, size: int, blank_id: int) -> Self:
        named = {number: token for token, number in tokenizer.get_vocab().items()}
        if not hasattr(tokenizer, "backend_tokenizer") or SPACE not in named.values():
            raise ModelError(
                f"This model writes SentencePiece subwords, and its {type(tokenizer).__name__} has none. "
                "Use the tokenizer that the model was trained with."
            )
        if named.keys() | {blank_id} != set(range(size)):
            raise ModelError(
                f"The tokenizer has {len(named):,} tokens and the model {size:,}. "
                "Use the tokenizer that the model was trained with."
            )
        tokens = tuple(named.get(number, "<blank>") for number in range(size))
        return cls(tokens, blank_id, SPACE, str(tokenizer.unk_token or "<unk>"), stock=tokenizer)

    @property
    def unit(self) -> str:
        return "subword"

    @cached_property
    def pieces(self) -> tuple[str, ...]:
        return tuple(piece.replace(SPACE, " ") for piece in super().pieces)

    def written(self, text: str, language: str | None = None) -> str:
        text = "".join(map(self.known_form, fold(text, self.case, language)))
        return strip_punctuation(text, self.ids, punctuates=self.case == "both")

    def known_form(self, character: str) -> str:
        # Not the tokenizer's own normaliser, which also takes tone marks and joiners out of the user's words.
        if character in self.ids:
            return character
        plain = "'" if character in "\u2018\u2019" else unicodedata.normalize("NFKC", character)
        return character if self.lacking(plain) else plain

    @cached_property
    def misspaced(self) -> frozenset[int]:
        return frozenset(number for number in self.stock.added_tokens_decoder if self.pieces[number])

    def spell(self, text: str, language: str | None = None) -> list[int]:
        known = "".join(character for character in self.written(text, language) if character in self.ids)
        # Not through the whole tokenizer, which would take "<pad>" in a transcript for its own token.
        split = self.stock.backend_tokenizer.model.tokenize
        return [token.id for word in known.split() for token in split(SPACE + word)]

    def needs(self, text: str, language: str | None = None) -> Sequence[object]:
        return self.spell(text, language)

    def grown(self, texts: Sequence[str]) -> "Subwords":
        """With the characters that these `written` texts need, and subwords that are made of those alone.

        So every text that could be spelt keeps its tokens. The blank stays last, where runtimes expect it.
        """
        characters = self.lacking(character for text in texts for character in text)
        if not characters:
            return self
        content = json.loads(self.stock.backend_tokenizer.to_str())
        model, merges = content["model"], _merges(texts, set(characters))
        added = [*characters, *dict.fromkeys(map("".join, merges))]
        old = [token for number, token in enumerate(self.tokens) if number != self.blank_id]
        tokens = [*old, *added, self.tokens[self.blank_id]]
        numbers = {token: number for number, token in enumerate(tokens)}
        if model["type"] != "BPE":
            raise ModelError(f"Only a BPE vocabulary can gain characters, and this one is {model['type']}.")
        model["vocab"] = {token: numbers[token] for token in tokens[:-1]}
        model["merges"] += merges
        for special in content["added_tokens"]:
            special["id"] = numbers[special["content"]]
        stock = type(self.stock)(
            tokenizer_object=Tokenizer.from_str(json.dumps(content)),
            clean_up_tokenization_spaces=False,
            **self.stock.special_tokens_map,
        )
        return self.of(stock, len(tokens), len(tokens) - 1)

    def tokenizer(self) -> PreTrainedTokenizerBase:
        return self.stock


def _merges(texts: Iterable[str], new: set[str]) -> list[list[str]]:
    """Byte-pair merges over the runs of new characters. At 12 frames a second, letters alone do not fit."""
    runs = (
        SPACE * (place == 0) + "".join(run)
        for text in texts
        for word in text.split()
        for place, (is_new, run) in enumerate(groupby(word, new.__contains__))
        if is_new
    )
    learnt = Tokenizer(models.BPE())
    size = len(new) + 1 + MOST_NEW_SUBWORDS
    learnt.train_from_iterator(
        runs, trainers.BpeTrainer(vocab_size=size, min_frequency=FEWEST_USES, show_progress=False)
    )
    return list(json.loads(learnt.to_str())["model"]["merges"])
