"""The kinds of graph that a family offers for export. Runtimes know these kinds, and never a family.

A family's `export.py` builds one of them, and its `restore` gives the family's reader back from the `files`
that it asked to have written. Every module here is traced, so its control flow may not depend on its inputs.
"""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, runtime_checkable

from torch import nn

from eartune.data.example import Example
from eartune.decoding.hypothesis import LOOP_REPEATS, LOOP_TOKENS, MAX_PERIOD
from eartune.decoding.spelling import Spelling
from eartune.decoding.transducer import TransducerRules
from eartune.decoding.words import Emission
from eartune.families.predictor import Traits
from eartune.models.batch import Batch
from eartune.options import SAMPLING_RATE, DecodeOptions
from eartune.prediction import Prediction

if TYPE_CHECKING:  # an export starts sooner for not importing transformers
    from transformers import PreTrainedModel

    from eartune.models.source import Processor

DETECT = -1  # in a prefix, the place of a language that is to be detected


@dataclass(frozen=True, kw_only=True)
class Exportable:
    kind: ClassVar[str]
    models: ClassVar[str] = "any model"  # that have this kind, for a message

    package: str  # the family's folder in `families/`
    traits: Traits  # with the language and task that the export is made for
    rules: Any  # a dataclass of plain values, kept in the export for whatever runs it
    files: dict[str, str] = field(default_factory=dict)  # name -> text


@runtime_checkable
class Exports(Protocol):
    """A family that can be exported."""

    def exportable(self, options: DecodeOptions, kind: type[Exportable]) -> Exportable:
        """The options fix language, task and text length. `kind` is what the runtime takes."""


@dataclass(frozen=True, kw_only=True)
class OnSpectrogram(Exportable):
    """A graph that starts from samples, also in two parts, for a runtime that makes the first part's itself."""

    models = "Whisper and Parakeet"
    spectrogram: nn.Module  # (1, samples) -> Whisper's (1, bins, steps), or Parakeet's (1, steps, bins)
    after_spectrogram: nn.Module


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


@dataclass(frozen=True, kw_only=True)
class SpectrogramToText(FramesToText, OnSpectrogram):
    pass


@dataclass(frozen=True, kw_only=True)
class Transduce(OnSpectrogram):
    """A transducer, which `decoding/transducer.py` searches."""

    kind = "transduce"

    rules: TransducerRules
    encoder: nn.Module  # one clip, (1, samples) -> (1, frames, width)
    predictor: nn.Module  # (tokens (rows,), states) -> (predictions (rows, width), states)
    joint: nn.Module  # (frames, predictions), each (rows, width) -> logits (rows, vocabulary + durations)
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
    # The graphs hold Whisper's padding. Clips of any windows then share a batch, with their memory padded by
    # zeros, and one is decoded again too if its text has no more bytes than (samples - start) // step, or none.
    cached_padding: bool = False
    scant_text: tuple[int, int] = (0, 1)  # that start and step
    # So is a clip of at most this many samples, if its tokens' log-probabilities add up to less than this.
    unsure_text: tuple[int, float] = (0, 0.0)
    loop: tuple[int, int, int] = (MAX_PERIOD, LOOP_REPEATS, LOOP_TOKENS)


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


@dataclass(frozen=True, kw_only=True)
class WhisperCheckpoint(EncodeAndStep, OnSpectrogram):
    """For runtimes that implement Whisper themselves, and convert its stock weights."""

    models = "Whisper"
    model: "PreTrainedModel"
    processor: "Processor"
    alignment_heads: list[tuple[int, int]]
    spell: Callable[[str], Sequence[int]]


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
    example: Batch  # of single texts, keyed by `rules.inputs`


@runtime_checkable
class Prompted(Protocol):
    """The reader of an `EncodeAndStep`, for a runtime that decodes by itself."""

    def prefix(self, example: Example, options: DecodeOptions) -> list[int]: ...

    def written_in(self, example: Example, options: DecodeOptions, prefix: list[int]) -> str | None:
        """The language of the text that followed this prefix."""


@runtime_checkable
class ReadsEmissions(Protocol):
    """The reader of a `Transduce`, for a runtime that searches by itself."""

    def written(self, emissions: Sequence[Emission], frames: int, options: DecodeOptions) -> Prediction: ...


@runtime_checkable
class NamesLanguage(Protocol):
    """The reader of a `WhisperCheckpoint`, for the runtime's own client."""

    def language_and_task(self, example: Example, options: DecodeOptions) -> dict[str, str | None]:
        """By the names that a stock Whisper knows. No language means that it is to be detected."""
