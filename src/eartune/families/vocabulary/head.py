"""Fitting the vocabulary and its head to the data: kept, extended or built."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import torch
from torch import nn

from eartune.data.example import Example
from eartune.families.vocabulary.characters import Vocabulary
from eartune.families.vocabulary.spelling import BAR, fold, is_punctuation
from eartune.families.vocabulary.subwords import Subwords
from eartune.progress import note, warn

Change: TypeAlias = Literal["kept", "extended", "new script", "built"]

# A head that has fewer of the transcripts' letters than this was made for another script.
MIN_COVERAGE = 0.5
# A new letter starts this far below the letter it resembles, in logits, so that no transcript changes yet.
NEW_LETTER_HANDICAP = 2.0
SHOWN_CHARACTERS = 30


@dataclass(frozen=True)
class HeadPlan:
    change: Change
    vocabulary: Vocabulary
    notes: tuple[str, ...]
    numerals: bool  # the transcripts have digits, which the model has not learnt to write

    def announce(self) -> None:
        for message in self.notes:
            note(message)
        if self.numerals:
            warn(
                "The transcripts have numerals. This model spells what it hears, sound by sound, so it "
                'learns numbers far better as words: write "forty two" for "42".'
            )


def plan_head(
    current: Vocabulary | None, lack: str | None, examples: Sequence[Example], language: str | None
) -> HeadPlan:
    """`lack` says why the model has no usable head, and is None if it has one."""
    if isinstance(current, Subwords):
        return _grow(current, examples, language)
    if current is not None:
        counts = _count(current, examples, language)
        lacking = current.lacking(counts)
        letters = sum(count for character, count in counts.items() if character.isalpha())
        unknown = sum(counts[character] for character in lacking if character.isalpha())
        if lack is None and unknown > (1 - MIN_COVERAGE) * letters:
            lack = f"The model's vocabulary lacks {unknown / letters:.0%} of the transcripts' letters"
        if lack is None or not lacking:
            return _keep(current, lack, lacking, examples, language)
    characters = Vocabulary.empty().lacking(_count(Vocabulary.empty(), examples, language))
    built = Vocabulary.empty().extended(characters)
    message = (
        f"{lack}, so a vocabulary of {len(characters)} characters is built from the transcripts, in lower "
        f"case, with a new head: {show(characters)}. {_BLANK_PHASE}"
    )
    return HeadPlan("built", built, (message, *_punctuation(built, examples)), _has_digits(characters))


def _keep(
    current: Vocabulary,
    lack: str | None,
    lacking: list[str],
    examples: Sequence[Example],
    language: str | None,
) -> HeadPlan:
    vocabulary = current.extended(lacking) if lacking else current
    change: Change = "built" if lack else "extended" if lacking else "kept"
    notes = [
        {
            "built": f"{lack}, so a new head is built on its tokenizer's vocabulary. {_BLANK_PHASE}",
            "extended": f"The vocabulary and head are extended by what they lack: {show(lacking)}.",
            "kept": "The vocabulary and head are kept: they have every character of the transcripts.",
        }[change]
    ]
    recased = sum(
        fold(example.text, current.case, language) != fold(example.text, "both") for example in examples
    )
    if recased:
        # İ and Σ have no single lower-case form, so the tokenizer could not write them back.
        if current.case == "upper" and recased > len(examples) / 2 and not {"İ", "Σ"} & vocabulary.ids.keys():
            vocabulary = replace(vocabulary, writes_lower=True)
        written = ", and the model writes in lower case" if vocabulary.writes_lower else ""
        notes.append(f"The transcripts are matched to the vocabulary's {current.case} case{written}.")
    return HeadPlan(change, vocabulary, (*notes, *_punctuation(vocabulary, examples)), _has_digits(lacking))


def _grow(current: Subwords, examples: Sequence[Example], language: str | None) -> HeadPlan:
    texts = [current.written(example.text, example.language or language) for example in examples]
    counts = Counter("".join(texts))
    grown, lacking = current.grown(texts), current.lacking(counts)
    change: Change = "kept"
    message = "The vocabulary and head are kept: they have every character of the transcripts."
    if lacking:
        letters = Counter({character: count for character, count in counts.items() if character.isalpha()})
        unknown = sum(letters[character] for character in lacking)
        change = "new script" if unknown > (1 - MIN_COVERAGE) * letters.total() else "extended"
        merged = len(grown.tokens) - len(current.tokens) - len(lacking)
        message = (
            f"The vocabulary and head are extended by the {len(lacking):,} character(s) that they lack"
            + (f", and by {merged:,} subword(s) of those" if merged else "")
            + f": {show(lacking)}. All {len(current.tokens):,} tokens keep their weights."
            + " A new script takes some thousands of updates, and hours of speech." * (change == "new script")
        )
    notes = [message]
    if any(fold(example.text, current.case, language) != fold(example.text, "both") for example in examples):
        notes.append(f"The transcripts are matched to the vocabulary's {current.case} case.")
    return HeadPlan(change, grown, (*notes, *_punctuation(grown, examples)), _has_digits(lacking))


_BLANK_PHASE = "A new head writes only blanks for its first few hundred updates, which is normal."


def _count(vocabulary: Vocabulary, examples: Sequence[Example], language: str | None) -> Counter[str]:
    counts: Counter[str] = Counter()
    for example in examples:
        counts.update(vocabulary.written(example.text, example.language or language))
    return counts


def _has_digits(characters: Iterable[str]) -> bool:
    return any(character.isdecimal() for character in characters)


def _punctuation(vocabulary: Vocabulary, examples: Sequence[Example]) -> list[str]:
    used = {character for example in examples for character in example.text if not character.isspace()}
    used = set("".join(map(vocabulary.known_form, used)))
    signs = [sign for sign in vocabulary.lacking(used - {BAR}) if is_punctuation(sign)]
    notes = []
    if signs:
        notes.append(
            f"Punctuation that the vocabulary lacks is not taught, as it has no sound: {show(signs)}. "
            "Apostrophes inside words are."
        )
    if BAR in used:
        notes.append(
            "A vertical bar in a transcript is taught as a space, which is its meaning in a vocabulary."
        )
    return notes


def show(characters: Sequence[str]) -> str:
    """For a message. A character that cannot be seen by itself is given by its code."""
    shown = [
        character if unicodedata.category(character)[0] in "LNPS" else f"U+{ord(character):04X}"
        for character in characters[:SHOWN_CHARACTERS]
    ]
    more = len(characters) - len(shown)
    return " ".join(shown) + (f" and {more} more" if more else "")


@torch.no_grad()
def make_head(old: nn.Linear, current: Vocabulary | None, plan: HeadPlan) -> nn.Linear:
    if plan.change == "kept":
        return old
    # Drawn on the CPU, so that one seed gives one head on every device.
    head = nn.Linear(old.in_features, len(plan.vocabulary.tokens))
    nn.init.normal_(head.weight, std=0.02)
    nn.init.zeros_(head.bias)
    head.to(old.weight.device)
    if plan.change == "extended" and current is not None:
        kept = old.out_features
        head.weight[:kept], head.bias[:kept] = old.weight, old.bias
        for row, token in enumerate(plan.vocabulary.tokens[kept:], kept):
            # Ä starts as A does, and a letter with no such relative as the average letter.
            relative = current.ids.get(unicodedata.normalize("NFD", token)[0])
            alike = list(current.ids.values()) if relative is None else [relative]
            head.weight[row] = old.weight[alike].mean(0)
            head.bias[row] = old.bias[alike].mean() - NEW_LETTER_HANDICAP
    return head


@torch.no_grad()
def grow_rows(layer: nn.Module, old: Vocabulary, new: Vocabulary) -> None:
    """In place, a head's or an embedding's rows for `new`, which has every token of `old`. Further rows stay last."""
    numbers = {token: number for number, token in enumerate(old.tokens)}
    spelt = [number for number, piece in enumerate(old.pieces) if piece.strip()]
    for name, tensor in list(layer.named_parameters()):
        average, rows = tensor[spelt].mean(0), []
        for token in new.tokens:
            # ▁Ä starts as ▁A does, and a token with no such relative as the average token.
            bare = "".join(
                each for each in unicodedata.normalize("NFD", token) if not unicodedata.combining(each)
            )
            alike = numbers.get(token, numbers.get(bare))
            handicap = NEW_LETTER_HANDICAP * (name == "bias" and token not in numbers)
            rows.append((average if alike is None else tensor[alike]) - handicap)
        setattr(layer, name, nn.Parameter(torch.cat([torch.stack(rows), tensor[len(old.tokens) :]])))
    for size in {"out_features", "out_channels", "num_embeddings"} & vars(layer).keys():
        setattr(layer, size, vars(layer)[size] + len(new.tokens) - len(old.tokens))
