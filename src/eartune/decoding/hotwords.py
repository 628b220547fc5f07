"""Following a list of hotwords through whatever pieces a model writes, in any case and any tokenisation.

A search pays a hotword's bonus when its last letter is followed by a word's end. Until then the match has only
credit, which keeps it in the search and never makes it the answer.
"""

import codecs
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from eartune.decoding.folding import folded_character, stands_alone
from eartune.options import Hotword

MOST_LETTERS = 11  # that add to a bonus
LEAST_PAID = math.log(2)  # so that even the shortest entry wins a close call
FEWEST_ENTRIES = 100  # a shorter list is trusted no more
# A bonus grows with this power of its entry's weight. At twice the usual bonus, an entry is already written over
# clear speech, and a decoder skips a sentence to reach it.
WEIGHT_POWER = 1 / 3
MOST_HOPEFUL = 2  # texts that a search keeps, beside its beams, for the hotwords that they have begun
MOST_TRIED = 64  # tokens of one step

Alphabet: TypeAlias = frozenset[str] | None  # folded; None for a model that spells in bytes, and so anything
POSSESSIVES = ("'s", "'")
# Where a name may be heard as one word or as two: Wi-Fi, OpenAI, GPT4.
_JOINT = re.compile(r"(?<=\w)(?:[-./]+|(?<=[a-z]{2})(?=[A-Z])|(?<=[^\W\d])(?=\d)|(?<=\d)(?=[^\W\d]))(?=\w)")
# Joined, these would be another word or number: U.S. is not "us", nor 3.5 "35".
_NEVER_JOINED = re.compile(r"\b[^\W\d]\.[^\W\d]\b|\d[-./]+\d")


class Preference(NamedTuple):
    """In nats. Each kind of model has its own, for they differ in how sure they are of a wrong word."""

    per_letter: float  # many short words sound alike, and a long one seldom fits by chance
    toll: float  # taken from each bonus, times the logarithm of the size of the list
    slack: float  # how far behind the best text a match may be, beyond its credit

    def bonus(self, key: str, weight: float) -> float:
        letters = len(key) + sum(map(stands_alone, key))  # such a character is a syllable
        return weight * self.per_letter * min(letters, MOST_LETTERS)


def spread(text: str) -> str:
    """Folded, with a space wherever a hotword may begin or end."""
    return "".join(
        f" {folded_character(each)} " if stands_alone(each) else folded_character(each) for each in text
    )


def alphabet_of(pieces: Iterable[str]) -> frozenset[str]:
    return frozenset(spread("".join(pieces))) | {" "}


def keys_of(text: str, alphabet: Alphabet) -> list[str]:
    """The folded forms in which the model can write an entry. It goes without the accents that it lacks."""
    keys = []
    joined = text if _NEVER_JOINED.search(text) else _JOINT.sub("", text)
    for form in dict.fromkeys((text, _JOINT.sub(" ", text), joined)):
        key = spread(form)
        if alphabet is not None:
            key = "".join(each for each in key if each in alphabet or not _is_accent(each))
        if key.strip(" '") and (alphabet is None or alphabet.issuperset(key)):
            keys.append(" ".join(key.split()))
    return keys


def _is_accent(character: str) -> bool:
    return character == "'" or (unicodedata.combining(character) > 0 and character < "\u0370")


@dataclass(eq=False, slots=True)
class _Node:
    children: dict[str, "_Node"] = field(default_factory=dict)
    credit: float = 0.0  # the share of a bonus that the letters so far stand for
    is_within: bool = False  # an entry's own letters, and not just the ending after them
    entry: str = ""  # that ends here
    bonus: float = 0.0  # of that entry
    weight: float = 0.0  # of the heaviest entry that passes here


@dataclass(eq=False, slots=True)
class Match:
    """Where a text stands in the list. Equal ones are one object."""

    nodes: tuple[_Node, ...]
    is_spaced: bool  # the text ends in a space
    pending: bytes  # the beginning of a character
    credit: float


class Step(NamedTuple):
    """What one more piece does."""

    match: Match
    entry: str  # the one that it finishes, if any
    earned: float  # the bonus of that entry, before the toll
    weight: float  # of the entries that it begins, continues or finishes; 0 if there is none
    continues: bool  # one of those was begun before it
    spells: bool  # it adds letters to one that was


class Spotter:
    def __init__(self, hotwords: Sequence[Hotword], alphabet: Alphabet, preference: Preference) -> None:
        self.preference = preference
        # Each entry of a long list is that much less likely to be said.
        self.toll = preference.toll * math.log(max(len(hotwords), FEWEST_ENTRIES))
        self.heaviest = max(weight for _, weight in hotwords) ** WEIGHT_POWER
        self._root = _Node()
        self._matches: dict[tuple[tuple[_Node, ...], bool, bytes], Match] = {}
        for text, weight in hotwords:
            for key in keys_of(text, alphabet):
                self._add(key, weight**WEIGHT_POWER)
        characters = {each for text, _ in hotwords for each in text + text.swapcase()}
        self._beginnings = {each.encode()[:size] for each in characters for size in (1, 2, 3)}
        self.start = self._after(Match((), False, b"", 0.0), b" ").match
        self.after: Callable[[Match, bytes], Step] = lru_cache(1 << 18)(self._after)

    def at_end(self, match: Match) -> float:
        return self.paid(self.after(match, b" "))

    def may_continue(self, match: Match, piece: bytes) -> bool:
        """A quick test by the first letter, which spares `after` most of the tokens that it would be asked about."""
        first = chr(piece[0]) if piece and piece[0] < 128 else None
        return first is None or any(folded_character(first) in node.children for node in match.nodes)

    def paid(self, step: Step, owed: float = 0.0) -> float:
        return max(LEAST_PAID, owed + step.earned - self.toll) if step.entry else 0.0

    def _add(self, key: str, weight: float) -> None:
        node, bonus = self._root, self.preference.bonus(key, weight)
        for depth, character in enumerate(key, 1):
            node = _child(node, character, bonus * depth / len(key), weight)
            node.is_within = True
        for ending in ("", *POSSESSIVES):
            last = node
            for character in ending + " ":
                last = _child(last, character, bonus, weight)
            last.entry, last.bonus = key, max(last.bonus, bonus)

    def _after(self, match: Match, piece: bytes) -> Step:
        data = match.pending + piece
        text, used = codecs.utf_8_decode(data, "replace", False)
        # Each node with whether its entries were begun before this piece.
        nodes = {node: node is not self._root or bool(match.pending) for node in match.nodes}
        is_spaced, pending, finished = match.is_spaced, data[used:], dict[_Node, bool]()
        spells = False
        for character in spread(text):
            if character == " " and is_spaced:
                continue
            is_spaced = character == " "
            nodes = {
                node.children[character]: old for node, old in nodes.items() if character in node.children
            }
            spells |= not is_spaced and any(old and node.is_within for node, old in nodes.items())
            finished |= {node: old for node, old in nodes.items() if node.entry}
            nodes = {node: old for node, old in nodes.items() if node.children}
            if character in " '":  # as in l'hôpital
                nodes[self._root] = False
        going = {node: old for node, old in nodes.items() if pending or node is not self._root}
        going = going if not pending or pending in self._beginnings else {}
        credit = max(
            (node.credit + bool(pending) * self.preference.per_letter for node in going), default=0.0
        )
        key = (tuple(nodes), is_spaced, pending)
        touched = going | finished
        weight = max((node.weight or 1.0 for node in touched), default=0.0)
        last = max(finished, key=lambda node: node.bonus, default=self._root)
        match = self._matches.setdefault(key, Match(*key, credit))
        return Step(
            match,
            last.entry,
            last.bonus,
            weight,
            any(touched.values()),
            spells or bool(pending and any(going.values())),
        )


def _child(node: _Node, character: str, credit: float, weight: float) -> _Node:
    child = node.children.get(character) or node.children.setdefault(character, _Node())
    child.credit, child.weight = max(child.credit, credit), max(child.weight, weight)
    return child


spotter_of = lru_cache(maxsize=8)(Spotter)  # a job asks for its own with every batch


class Bias(NamedTuple):
    """A list of hotwords for one model."""

    spotter: Spotter
    piece_of: Callable[[int], bytes]

    def after(self, match: Match, token: int) -> Step:
        return self.spotter.after(match, self.piece_of(token))


def likeliest(scores: NDArray[np.float32], floor: float) -> dict[int, float]:
    """The tokens that are worth trying on the list, with their scores."""
    tokens = np.flatnonzero(scores > floor)
    if len(tokens) > MOST_TRIED:
        tokens = tokens[np.argpartition(scores[tokens], -MOST_TRIED)[-MOST_TRIED:]]
    return dict(zip(tokens.tolist(), scores[tokens].tolist(), strict=True))
