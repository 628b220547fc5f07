"""Writing the hotwords in a transcript as their list does."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby, product
from typing import NamedTuple

from eartune.decoding.folding import folded_character, stands_alone
from eartune.decoding.hotwords import POSSESSIVES, Alphabet, keys_of, spread
from eartune.options import Hotword
from eartune.prediction import Prediction, Word

_SENTENCE_START = re.compile(r"(?:^|[.!?…]\W*\s)\W*$")
_PUNCTUATION = re.compile(r"[.,;:!?…。，、！？]")
_ELIDED = re.compile(r"(?i)(?:[cdjlmnst]|qu|\w+ll|un)['’](?=\w{3})")  # as in l'iPhone and dell'Enel


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


def respelled(prediction: Prediction, hotwords: tuple[Hotword, ...], alphabet: Alphabet) -> Prediction:
    edits = list(_edits(prediction.text, *_spellings(hotwords, alphabet)))
    if not edits:
        return prediction
    text = _edited(prediction.text, 0, len(prediction.text), edits)
    return replace(prediction, text=text, words=tuple(_words(prediction, edits)))


@lru_cache(maxsize=8)
def _spellings(hotwords: tuple[Hotword, ...], alphabet: Alphabet) -> tuple[dict[str, str], int]:
    """Each entry by its folded forms, and the most words in one."""
    found = {key: text for text, _ in reversed(hotwords) for key in keys_of(text, alphabet)}
    return found, max((key.count(" ") + 1 for key in found), default=0)


def _spans(text: str) -> Iterator[tuple[int, int]]:
    """Of the words, without the quotes around them."""

    def kind(place: int) -> int | None:
        if folded_character(text[place]) == " ":
            return None
        return place if stands_alone(text[place]) else -1

    for each, run in groupby(range(len(text)), kind):
        letters = [place for place in run if folded_character(text[place]) != "'"]
        if each is not None and letters:
            yield letters[0], letters[-1] + 1


def _edits(text: str, spellings: dict[str, str], most_words: int) -> Iterator[_Edit]:
    """The longest entry at each place, from the left."""
    spans, done = list(_spans(text)), 0
    for first, (word, _) in enumerate(spans):
        starts = [word, elided.end()] if (elided := _ELIDED.match(text, word)) else [word]
        ends = [end for _, end in spans[first : first + most_words]] if word >= done else []
        for start, end in product(starts, reversed(ends)):
            key = " ".join(spread(text[start:end]).split())
            if key not in spellings and key.endswith(POSSESSIVES[0]):
                key, end = key[:-2], end - 2
            entry = spellings.get(key)
            if entry is None or (_PUNCTUATION.search(text, start, end) and not _PUNCTUATION.search(entry)):
                continue
            edit, done = _edit(text, start, end, entry), end
            if edit.text != text[edit.start : edit.end]:
                yield edit
            break


def _edit(text: str, start: int, end: int, entry: str) -> _Edit:
    if (
        entry.islower()
        and text[start].isupper()
        and not text.isupper()
        and _SENTENCE_START.search(text[:start])
    ):
        entry = text[start] + entry[1:] if spread(text[start]) == spread(entry[0]) else entry
    # The entry's own marks, as in "Dr.", take the place of those that the model wrote.
    spans = list(_spans(entry))
    opening, closing = entry[: spans[0][0]], entry[spans[-1][1] :]
    start -= len(opening) * text.endswith(opening, 0, start)
    end += len(closing) * text.startswith(closing, end)
    return _Edit(start, end, entry)


def _edited(text: str, start: int, end: int, edits: Sequence[_Edit]) -> str:
    parts = []
    for edit in edits:
        if start <= edit.start and edit.end <= end:
            parts += [text[start : edit.start], edit.text]
            start = edit.end
    return "".join([*parts, text[start:end]])


def _words(prediction: Prediction, edits: Sequence[_Edit]) -> Iterator[Word]:
    """The words of a phrase keep their own times, unless its spelling joins them."""
    text, group, start, end = prediction.text, list[Word](), 0, 0
    for word in prediction.words:
        place = max(end, text.find(word.word, end))
        start, end = start if group else place, place + len(word.word)
        group.append(word)
        if any(edit.start < end < edit.end for edit in edits):
            continue
        written = _edited(text, start, end, edits)
        if len(group) > 1 and len(written.split()) == len(group):
            yield from (replace(each, word=part) for each, part in zip(group, written.split(), strict=True))
        else:
            yield Word(written, min(each.confidence for each in group), group[0].start, word.end)
        group = []
