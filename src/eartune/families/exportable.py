"""The kinds of graph that a family offers for export. Runtimes know these kinds, and never a family.

Each family's `export.py` has two functions. `exportable(family)` gives a `Describe`. `restore(folder, ...)`
gives back the part of the family that needs no weights, from the `files` that it asked to have written.
Every module here is traced, so its control flow may not depend on its inputs.
"""

import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from eartune.audio.clip import Samples
from eartune.data.example import Example, Problem
from eartune.decoding import search as decoding
from eartune.decoding.spelling import Spelling
from eartune.errors import ModelError
from eartune.families.predictor import Input, Traits
from eartune.options import SAMPLING_RATE, DecodeOptions
from eartune.prediction import Prediction

DETECT = -1  # in a prefix, the place of a language that is to be detected


@dataclass(frozen=True, kw_only=True)
class Exportable:
    kind: ClassVar[str]

    package: str  # the family's folder in `families/`
    traits: Traits  # with the language and task that the export is made for
    rules: Any  # a dataclass of plain values, kept in the export for whatever runs it
    files: dict[str, str] = field(default_factory=dict)  # name -> text


Describe: TypeAlias = Callable[[DecodeOptions], Exportable]  # the options fix language, task and text length


@dataclass(frozen=True)
class FrameRules:
    blank: int
    frame_samples: int
    only_language: str | None = None  # where the source has other weights for each language


@dataclass(frozen=True, kw_only=True)
class FramesToText(Exportable):
    """CTC: the best token of each frame, with repeats and blanks removed."""

    kind = "frames-to-text"

    rules: FrameRules
    network: nn.Module  # one clip, (1, samples) -> [logits (1, frames, vocabulary)]
    spelling: Spelling


@dataclass(frozen=True)
class DecodingRules:
    prefix: list[int]
    end: int
    limits: list[int]  # ascending: a clip may give one token for each of these numbers of samples that it has
    frame_samples: int
    suppressed: list[int] = field(default_factory=list)
    suppressed_first: list[int] = field(default_factory=list)
    languages: list[int] = field(default_factory=list)  # the tokens that may take the place of DETECT
    # (longest clip, window) in samples, ascending: a clip is padded with zeros to the first that takes it,
    # and is decoded again in the last if a guard stops it. Without windows, each clip is encoded as it is.
    windows: list[tuple[int, int]] = field(default_factory=list)
    loop: tuple[int, int, int] = (decoding.MAX_PERIOD, decoding.LOOP_REPEATS, decoding.LOOP_TOKENS)


def limits_table(limit_of: Callable[[int], int], traits: Traits) -> list[int]:
    """`DecodingRules.limits`, from the most tokens that a clip of so many samples may give."""
    lengths = range(round(traits.max_seconds * SAMPLING_RATE) + 1)
    return [bisect.bisect_right(lengths, count, key=limit_of) for count in range(limit_of(lengths[-1]))]


@dataclass(frozen=True, kw_only=True)
class EncodeAndStep(Exportable):
    """An encoder, and a decoder that keeps its keys and values: each (rows, heads, time, head width)."""

    kind = "encode-and-step"

    rules: DecodingRules
    encoder: nn.Module  # (rows, window) or, without windows, (1, samples) -> memory: the keys and values
    # (tokens (rows, new), past, memory, frames (rows,) of unpadded memory) -> [logits, *grown past].
    # `past` starts as long as `memory`, with no time. `new` is 1 unless the prefix is longer.
    step: nn.Module
    spelling: Spelling
    stock: Callable[[], tuple[Any, Any, Any]] | None = None  # (model, tokenizer, extractor) for converters


@dataclass(frozen=True)
class TextRules:
    inputs: list[str]
    pad_id: int
    padding_side: str
    pads: bool  # whether rows may share a batch; some models notice padding
    limit: int | None  # the most tokens that the model reads
    max_length: int | None  # what longer texts are cut to, if that was asked for
    unknown_token: str | None


@dataclass(frozen=True, kw_only=True)
class Classify(Exportable):
    kind = "classify"

    rules: TextRules
    network: nn.Module  # `rules.inputs`, each (rows, tokens) -> logits (rows, classes)
    example: dict[str, Tensor]  # of single texts, keyed by `rules.inputs`


class Engine(Protocol):
    """An `EncodeAndStep` export's graphs, in their runtime."""

    def encode(self, clips: Sequence[Samples]) -> Any: ...

    def stepper(self, encoded: Any) -> decoding.Stepper: ...


class FrameReader(Protocol):
    """What `restore` gives for `FramesToText`."""

    def read(self, logits: NDArray[np.float32], options: DecodeOptions) -> Prediction: ...


class Policy(Protocol):
    """What `restore` gives for `EncodeAndStep`."""

    def input_faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]: ...

    def prefix(self, example: Example, options: DecodeOptions) -> list[int]: ...

    def written_in(self, example: Example, options: DecodeOptions, prefix: list[int]) -> str | None:
        """The language of the text that followed this prefix."""
        ...

    def predict(
        self, engine: Engine, inputs: Sequence[Input], options: DecodeOptions
    ) -> list[Prediction]: ...


def restore(package: str, folder: Path, traits: Traits, rules: dict[str, Any]) -> Any:
    """A `FrameReader`, a `Policy`, or for `Classify` the classifier's `TextEncoder`."""
    if not package.isidentifier() or not (Path(__file__).parent / package / "export.py").is_file():
        raise ModelError(f"{folder} holds a model of a family that this eartune lacks. Upgrade eartune.")
    return import_module(f"eartune.families.{package}.export").restore(folder, traits, rules)
