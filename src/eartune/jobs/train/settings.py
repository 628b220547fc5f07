"""A run's settings: as they were asked for, and with what was left open resolved."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from eartune.errors import OptionError
from eartune.families.family import Family
from eartune.families.learner import DataSize, Recipe
from eartune.inference.assess import assess
from eartune.jobs.train.scorer import scoring_options
from eartune.jobs.train.training_data import TrainingData
from eartune.options import TrainSettings, flag
from eartune.options.training import DEFAULT_LORA_RANK
from eartune.progress import note, warn
from eartune.scoring.intervals import rate
from eartune.training.sampler import count_updates

MOST_VALIDATIONS = 10  # where epochs are short
MOST_STEPS_UNVALIDATED = 1000
PROBED_ROWS = 32
MOSTLY_WRONG = 0.65


def requested(given: Mapping[str, Any]) -> TrainSettings:
    if given.get("batch_seconds") and given.get("batch_size"):
        raise OptionError(
            "--batch-seconds and --batch-size both set the size of an update. Give one of them."
        )
    rank = given.get("lora_rank", DEFAULT_LORA_RANK if given.get("lora") else None)
    freeze = None if given.get("freeze") == "none" else given.get("freeze")
    style = None if given.get("style") == "auto" else given.get("style")
    return TrainSettings.from_keywords(
        given, lora=rank is not None, lora_rank=rank, freeze=freeze, style=style
    )


def resolve(family: Family, data: TrainingData) -> tuple[TrainSettings, Recipe, int]:
    """The settings with nothing left open, the family's recipe, and the number of steps."""
    asked, is_speech = data.settings, family.traits.modality == "speech"
    if asked.patience and not data.validation:
        raise OptionError("--patience stops on the validation score, and this run has no validation data.")
    recipe = family.learner.recipe(DataSize(len(data.examples), data.seconds), asked)
    batch_size, batch_seconds = asked.batch_size, asked.batch_seconds
    if not batch_size and not batch_seconds:
        if is_speech:
            batch_seconds = math.ceil(recipe.batch * 100) / 100
        else:
            batch_size = max(1, round(recipe.batch))

    epochs = asked.epochs if asked.epochs or asked.max_steps else recipe.epochs
    if epochs and data.stream:
        warn("A stream has no known length, so --max-steps alone ends the run, and --epochs has no effect.")
    per_epoch = count_updates(data.examples, batch_size, batch_seconds)
    by_epochs = math.ceil(epochs * per_epoch * (1 - 1e-12)) if epochs and not data.stream else None
    steps = min(limit for limit in (by_epochs, asked.max_steps) if limit)
    every = (
        math.ceil(steps / 5) if data.stream else per_epoch * math.ceil(steps / per_epoch / MOST_VALIDATIONS)
    )

    settings = replace(
        asked,
        epochs=epochs,
        lr=asked.lr or float(f"{_rate(family, data, recipe):.2g}"),
        batch_size=batch_size,
        batch_seconds=batch_seconds,
        # A frozen encoder's output is to be the same in every epoch.
        no_augment=asked.no_augment or bool(asked.freeze and is_speech),
        eval_every=asked.eval_every or (min(every, MOST_STEPS_UNVALIDATED) if data.validation else None),
    )
    return settings, recipe, steps


def _rate(family: Family, data: TrainingData, recipe: Recipe) -> float:
    if recipe.high_lr in (None, recipe.lr):
        return recipe.lr
    rows = data.examples[:: math.ceil(len(data.examples) / PROBED_ROWS)]
    tally = assess(family, rows, replace(scoring_options(data.settings.decoding()), beams=1)).tally
    # A row that loops counts as wrong, and no more.
    error = rate(int(np.minimum(tally.errors, tally.lengths).sum()), int(tally.lengths.sum()))
    if error < MOSTLY_WRONG:
        return recipe.lr
    note(f"The model gets {error:.0%} of a sample of the rows wrong, so it trains at a higher rate.")
    return recipe.high_lr or recipe.lr


def announce(
    family: Family, settings: TrainSettings, data: TrainingData, steps: int, trainable: int, processes: int
) -> None:
    amount = f"{len(data.examples):,} rows" + (f", {data.seconds / 60:,.1f} min" if data.seconds else "")
    everything = sum(parameter.numel() for parameter in family.model.parameters())
    precision = str(family.network.autocast_dtype or "float32").removeprefix("torch.")
    flags = [
        flag(name) if value is True else f"{flag(name)} {value}"
        for name, value in (settings.given() | {"seed": settings.seed}).items()
        if name != "model"
    ]
    lines = {
        "model": f"{settings.model} ({family.traits.family})",
        "weights": f"{trainable:,} of {everything:,} train",
        "data": f"a stream, starting with {amount}" if data.stream else amount,
        "validation": f"{data.validation.name} ({len(data.validation.examples):,})"
        if data.validation
        else "none",
        "steps": f"{steps:,}",
        "device": f"{family.device}, {precision}" + (f", {processes} processes" if processes > 1 else ""),
        "settings": " ".join(flags),
    }
    note("\n".join(f"  {name:<11}{value}" for name, value in lines.items()))
