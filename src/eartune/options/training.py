"""The options of `train` alone."""

import os
from dataclasses import dataclass
from typing import Annotated

from eartune.errors import OptionError
from eartune.options.declaration import Ability, Option, Options
from eartune.options.reading import MarkerOptions
from eartune.options.shared import (
    MACHINE,
    MODEL,
    SCORING,
    SPEECH,
    TEXT,
    TRAINING,
    AuditOptions,
    DecodeOptions,
    JoinOptions,
    PredictOptions,
)
from eartune.options.values import Data, PathLike, Seconds

DEFAULT_SPEECH_MODEL = "openai/whisper-small"
DEFAULT_TEXT_MODEL = "distilbert/distilbert-base-uncased"
DEFAULT_LORA_RANK = 16


@dataclass(frozen=True)
class TrainSettings(
    MarkerOptions, AuditOptions, PredictOptions, JoinOptions, jobs=("train",), section=TRAINING
):
    """What decides a run's weights. run.json holds them all, and a resumed run is held to them."""

    model: Annotated[
        str | None,
        Option(
            "A hub name or a folder. Default: whisper-small, or DistilBERT for text.",
            "MODEL",
            section=MODEL,
        ),
    ] = None
    epochs: Annotated[
        float | None, Option("Passes over the data.", at_most=10**6, rival="max_steps", may_change=True)
    ] = None
    max_steps: Annotated[
        int | None, Option("Stop after this many updates.", at_most=10**12, rival="epochs", may_change=True)
    ] = None
    lr: Annotated[float | None, Option("The peak learning rate.")] = None
    batch_seconds: Annotated[
        Seconds | None,
        Option(
            "Seconds of audio in an update.",
            needs=Ability(SPEECH.trait, "speech models, so use --batch-size"),
            rival="batch_size",
        ),
    ] = None
    batch_size: Annotated[
        int | None, Option("Rows in an update; for speech, on average.", rival="batch_seconds")
    ] = None
    freeze: Annotated[
        str | None,
        Option("`encoder` trains all but the encoder, which runs once.", "PART", choices=("encoder", "none")),
    ] = None
    lora: Annotated[bool, Option("Train low-rank adapters and new heads only.")] = False
    lora_rank: Annotated[
        int | None, Option(f"The adapters' rank. Default: {DEFAULT_LORA_RANK}.", at_most=4096, implies="lora")
    ] = None
    no_augment: Annotated[bool, Option("No speed changes and no time masking.", off_flag="--augment")] = False
    dropout: Annotated[
        float | None, Option("Override the model's dropout and layer drop.", allow_zero=True, below=1)
    ] = None
    class_weights: Annotated[bool, Option("Classifiers: weigh rare classes up.", needs=TEXT)] = False
    style: Annotated[
        str | None,
        Option(
            "`keep` the model's case and punctuation, or `learn` the transcripts'. Default: keep what they lack.",
            "STYLE",
            choices=("auto", "keep", "learn"),
            needs={"keep": SPEECH},
            in_older_runs="learn",
        ),
    ] = None
    blend: Annotated[
        float | None,
        Option(
            "The share of the starting weights to mix back, 0 to 1. Default: validation chooses.",
            "SHARE",
            allow_zero=True,
            at_most=1,
            may_change=True,
            in_older_runs=0.0,
        ),
    ] = None
    eval_every: Annotated[
        int | None, Option("Steps between validations. Default: an epoch.", section=SCORING, may_change=True)
    ] = None
    patience: Annotated[
        int | None,
        Option(
            "Stop after this many validations without gain.",
            section=SCORING,
            allow_zero=True,
            may_change=True,
        ),
    ] = None
    seed: Annotated[
        int,
        Option("Decides the split, the order and the noise. Default: 0.", allow_zero=True, at_most=2**63 - 1),
    ] = 0

    def decoding(self) -> DecodeOptions:
        return DecodeOptions(**{name: getattr(self, name) for name in PredictOptions.declared})


@dataclass(frozen=True)
class RunOptions(Options, jobs=("train",)):
    """What a run is given besides the settings that decide its weights."""

    data: Annotated[
        Data | None, Option("Manifests, corpus folders or hub data sets.", "DATA", stored=True)
    ] = None
    out: Annotated[PathLike | None, Option("The run's folder.", "RUN")] = None
    config: Annotated[
        PathLike | None, Option("These settings as YAML, TOML or JSON, or a run to repeat.", "FILE")
    ] = None
    eval: Annotated[
        Data | None,
        Option(
            "Picks the best weights. Default: a held-out tenth.",
            "DATA",
            section=SCORING,
            rival="no_eval",
            stored=True,
        ),
    ] = None
    no_eval: Annotated[
        bool,
        Option(
            "Train on everything, and keep the last weights.",
            section=SCORING,
            off_flag="--with-eval",
            rival="eval",
            stored=True,
        ),
    ] = False
    test: Annotated[
        Data | None,
        Option(
            "Scored before and after; never picks.", "DATA", section=SCORING, repeatable=True, stored=True
        ),
    ] = None
    keep: Annotated[
        Data | None,
        Option(
            "Speech on which the model must stay as it was. It needs no transcripts.",
            "DATA",
            section=TRAINING,
            repeatable=True,
            needs=SPEECH,
            stored=True,
        ),
    ] = None
    save_every: Annotated[
        int | None, Option("Steps between checkpoints, besides every 5 minutes.", section=MACHINE)
    ] = None
    cache_gb: Annotated[
        float, Option("Disk for a frozen encoder's output. Default: 10.", section=MACHINE, allow_zero=True)
    ] = 10.0
    shard: Annotated[
        bool, Option("Split weights, gradients and optimiser state over the processes.", section=MACHINE)
    ] = False
    tensorboard: Annotated[bool, Option("Also log to RUN/tensorboard.", section=MACHINE)] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.data is None:
            raise OptionError("There is no data to train on. Give a manifest or a corpus folder.")
        if not isinstance(self.out, str | os.PathLike) or not str(self.out):
            raise OptionError("--out is missing. Name a folder for the run, such as --out runs/first.")
        if self.no_eval and self.eval is not None:
            raise OptionError("--eval and --no-eval contradict each other. Give one of them.")
