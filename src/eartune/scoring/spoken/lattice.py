"""The ways to say something, as a graph of words. It is built from its end, so each function takes what follows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from eartune.scoring.phrases import Phrase


class Arc(NamedTuple):
    word: str
    is_read: bool  # a number word that stands for digits
    then: "Node"


@dataclass(eq=False, slots=True)
class Node:
    arcs: tuple[Arc, ...] = ()
    may_end: bool = False


END = Node(may_end=True)


def either(nodes: Iterable[Node]) -> Node:
    arcs: list[Arc] = []
    may_end = False
    for node in nodes:
        arcs += node.arcs
        may_end |= node.may_end
    return Node(tuple(dict.fromkeys(arcs)), may_end)


def say(phrase: Phrase, then: Node, is_read: bool = False) -> Node:
    for word in reversed(phrase):
        then = Node((Arc(word, is_read, then),))
    return then


def say_any(phrases: Iterable[Phrase], then: Node, is_read: bool = False) -> Node:
    return either(say(phrase, then, is_read) for phrase in phrases)
