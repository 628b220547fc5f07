"""Options, grouped by the layer that reads them. `None` means that eartune chooses."""

import math
import os
from dataclasses import dataclass
from typing import TypeAlias, TypedDict

from eartune.errors import OptionError

Seconds: TypeAlias = float
PathLike: TypeAlias = str | os.PathLike[str]

SAMPLING_RATE = 16_000  # Hz; every supported speech model hears at this rate
DEFAULT_SPEECH_MODEL = "openai/whisper-small"
DEFAULT_TEXT_MODEL = "distilbert/distilbert-base-uncased"
TASKS = ("transcribe", "translate")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise OptionError(f"{flag(name)} is {value!r}. Choose from: {', '.join(choices)}.")


def require_number(name: str, value: object, *, whole: bool = False, allow_zero: bool = False) -> None:
    if value is None:
        return
    if (
        isinstance(value, bool)
        or not isinstance(value, int if whole else int | float)
        or not math.isfinite(value)
        or value < 0
        or (value == 0 and not allow_zero)
    ):
        kind = "whole number" if whole else "number"
        bound = "of 0 or more" if allow_zero else "above 0"
        raise OptionError(f"{flag(name)} is {value!r}, and must be a {kind} {bound}.")


class DataKeywords(TypedDict, total=False):
    """The keywords of every function that reads data: `**reading: Unpack[DataKeywords]`."""

    audio_column: str | None
    text_column: str | None
    label_column: str | None
    speaker_column: str | None
    pair_column: str | None
    audio_root: PathLike | None
    split: str | None
    delimiter: str | None
    encoding: str | None


@dataclass(frozen=True)
class DataOptions:
    audio_column: str | None = None
    text_column: str | None = None
    label_column: str | None = None
    speaker_column: str | None = None
    pair_column: str | None = None
    audio_root: PathLike | None = None
    split: str | None = None
    delimiter: str | None = None
    encoding: str | None = None

    @classmethod
    def from_keywords(cls, keywords: DataKeywords) -> "DataOptions":
        unknown = sorted(set(keywords) - set(DataKeywords.__annotations__))
        if unknown:
            raise OptionError(f"There is no option named {', '.join(map(repr, unknown))}.")
        return cls(**keywords)


@dataclass(frozen=True)
class LoadOptions:
    device: str | None = None
    precision: str | None = None
    trust_remote_code: bool = False
    tokenizer: str | None = None  # where to find the tokenizer of a checkpoint that lacks one
    decoder: str | None = None  # a text model to join to a speech encoder
    length_adapter: bool = False
    weights: bool = True  # False builds the model on the meta device, which is enough to check data

    def __post_init__(self) -> None:
        require_choice("precision", self.precision, ("auto", "fp32", "fp16", "bf16"))


@dataclass(frozen=True)
class DecodeOptions:
    language: str | None = None  # for rows that name none
    task: str | None = None
    beams: int = 1
    window: str | None = None  # Whisper: "fitted", or "full" for the stock 30 s
    max_length: int | None = None  # tokens; allows over-long texts to be cut
    batch_size: int | None = None
    words: bool = False  # time each word
    logits: bool = False  # keep each prediction's logits, to compare an export with its source

    def __post_init__(self) -> None:
        require_choice("task", self.task, TASKS)
        require_choice("window", self.window, ("auto", "fitted", "full"))
        for name in ("beams", "max_length", "batch_size"):
            require_number(name, getattr(self, name), whole=True)


@dataclass(frozen=True)
class TrainSettings:
    """What decides a run's weights. Each field is a flag of `eartune train`."""

    model: str | None = None
    decoder: str | None = None
    length_adapter: bool = False
    language: str | None = None
    task: str | None = None
    epochs: float | None = None
    max_steps: int | None = None
    lr: float | None = None
    batch_seconds: Seconds | None = None
    batch_size: int | None = None
    freeze: str | None = None
    lora: bool = False
    lora_rank: int | None = None
    no_augment: bool = False
    dropout: float | None = None
    window: str | None = None
    max_length: int | None = None
    class_weights: bool = False
    beams: int = 1
    eval_every: int | None = None
    patience: int | None = None
    skip_bad: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("epochs", "lr", "batch_seconds"):
            require_number(name, getattr(self, name))
        for name in ("max_steps", "batch_size", "lora_rank", "eval_every"):
            require_number(name, getattr(self, name), whole=True)
        for name in ("seed", "patience"):
            require_number(name, getattr(self, name), whole=True, allow_zero=True)
        require_number("dropout", self.dropout, allow_zero=True)
        if self.dropout is not None and self.dropout >= 1:
            raise OptionError(f"--dropout is {self.dropout}, and must be below 1.")
        require_choice("freeze", self.freeze, ("encoder", "none"))
        self.decoding()

    def decoding(self) -> DecodeOptions:
        return DecodeOptions(
            language=self.language,
            task=self.task,
            beams=self.beams,
            window=self.window,
            max_length=self.max_length,
        )
