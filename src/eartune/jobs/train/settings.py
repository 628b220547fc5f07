"""Resolving what the user left open, and telling whether a command is the one that began a run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from eartune.errors import DataError, OptionError
from eartune.families.family import Family
from eartune.families.learner import DataSize, Recipe
from eartune.jobs.train.training_data import TrainingData
from eartune.options import TrainSettings, flag
from eartune.progress import note, warn
from eartune.training.sampler import count_updates

DEFAULT_LORA_RANK = 16
MOST_VALIDATIONS = 10  # where epochs are short
MOST_STEPS_UNVALIDATED = 1000

# A resumed run may be told to go on for longer, or be watched differently.
_MAY_CHANGE = ("epochs", "max_steps", "patience", "eval_every")
_SPEECH_ONLY = ("batch_seconds", "window", "task")
_TEXT_ONLY = ("class_weights", "max_length")


def require_fitting(settings: TrainSettings, modality: str) -> None:
    for name in _SPEECH_ONLY if modality == "text" else _TEXT_ONLY:
        if getattr(settings, name):
            hint = " Use --batch-size." if name == "batch_seconds" else ""
            raise OptionError(f"{flag(name)} does not apply to a {modality} model.{hint}")
    if settings.batch_seconds and settings.batch_size:
        raise OptionError(
            "--batch-seconds and --batch-size both set the size of an update. Give one of them."
        )


def as_before(settings: TrainSettings, record: Mapping[str, Any] | None) -> TrainSettings:
    """What eartune chose when the run began stays, even if a newer eartune would choose otherwise."""
    if record is None:
        return settings
    chosen = {name: record["settings"][name] for name in record["chosen_by_eartune"]}
    if settings.epochs or settings.max_steps:
        chosen.pop("eval_every", None)  # it follows from the run's length
    for rivals in (("epochs", "max_steps"), ("batch_seconds", "batch_size")):
        if any(getattr(settings, name) is not None for name in rivals):
            chosen = {name: value for name, value in chosen.items() if name not in rivals}
    return replace(
        settings, **{name: value for name, value in chosen.items() if getattr(settings, name) is None}
    )


def resolve(family: Family, data: TrainingData) -> tuple[TrainSettings, Recipe, int]:
    """The settings with nothing left open, the family's recipe, and the number of steps."""
    settings, is_speech = data.settings, family.traits.modality == "speech"
    lora = settings.lora or settings.lora_rank is not None
    settings = replace(
        settings,
        lora=lora,
        lora_rank=(settings.lora_rank or DEFAULT_LORA_RANK) if lora else None,
        freeze=None if settings.freeze == "none" else settings.freeze,
    )
    if settings.freeze and is_speech:
        settings = replace(settings, no_augment=True)  # the encoder's output is to be the same in every epoch
    size = DataSize(len(data.examples), sum(example.seconds or 0.0 for example in data.examples))
    recipe = family.learner.recipe(size, settings)
    settings = replace(settings, lr=settings.lr or float(f"{recipe.lr:.2g}"))
    if settings.batch_seconds is None and settings.batch_size is None:
        if is_speech:
            settings = replace(settings, batch_seconds=math.ceil(recipe.batch * 100) / 100)
        else:
            settings = replace(settings, batch_size=max(1, round(recipe.batch)))
    if settings.epochs is None and settings.max_steps is None:
        settings = replace(settings, epochs=recipe.epochs)

    if settings.epochs and data.stream:
        warn("A stream has no known length, so --max-steps alone ends the run, and --epochs has no effect.")

    per_epoch = count_updates(data.examples, settings)
    by_epochs = (
        math.ceil(settings.epochs * per_epoch * (1 - 1e-12)) if settings.epochs and not data.stream else None
    )
    steps = min(limit for limit in (by_epochs, settings.max_steps) if limit)
    if data.validation and settings.eval_every is None:
        every = (
            math.ceil(steps / 5)
            if data.stream
            else per_epoch * math.ceil(steps / per_epoch / MOST_VALIDATIONS)
        )
        settings = replace(settings, eval_every=min(every, MOST_STEPS_UNVALIDATED))
    if settings.patience and not data.validation:
        raise OptionError("--patience stops on the validation score, and this run has no validation data.")
    return settings, recipe, steps


def differences(
    record: Mapping[str, Any], settings: TrainSettings, fingerprint: Mapping[str, Any]
) -> list[str]:
    """What keeps these settings and this data from being the recorded run."""
    # A setting that a later eartune added has its default in older runs.
    stored = asdict(TrainSettings()) | record["settings"]
    found = []
    for role, prints in fingerprint.items():
        old = record["fingerprint"].get(role, {})
        changed = [name for name in prints.keys() & old.keys() if prints[name] != old[name]]
        if "rows" in changed:
            found.append(f"the {role} data had {old['rows']:,} usable rows, and now has {prints['rows']:,}")
        elif changed or ("held_out" in old) != ("held_out" in prints):
            found.append(f"the {role} data differs in its {', '.join(sorted(changed)) or 'rows'}")
    for name, value in asdict(settings).items():
        if name not in _MAY_CHANGE and value != stored[name]:
            found.append(f"{flag(name)} was {_spoken(stored[name])}, and is now {_spoken(value)}")
    return found


def require_agreement(views: Sequence[Mapping[str, Any]]) -> None:
    """Each process plans the run by itself, so each must start from the same rows and settings."""
    for rank, view in enumerate(views):
        if view["fingerprint"] != views[0]["fingerprint"]:
            raise DataError(
                f"Process {rank} read other rows than process 0. Give every process all of the data, in one "
                "order: eartune shares it out. Seed any shuffling."
            )
        if unlike := [
            flag(name) for name, value in view["settings"].items() if value != views[0]["settings"][name]
        ]:
            raise OptionError(
                f"Process {rank} and process 0 differ in {', '.join(unlike)}. Give them the same."
            )


def different_run(folder: Path, changed: Sequence[str]) -> OptionError:
    return OptionError(
        f"{folder} holds a different run:\n"
        + "".join(f"  - {difference}\n" for difference in changed)
        + "To resume it, give its own data and settings, which are in its run.json; only --epochs, "
        "--max-steps, --eval-every and --patience may change. For a new run, use another --out."
    )


def _spoken(value: object) -> str:
    return (
        {None: "not set", True: "on", False: "off"}[value]
        if value is None or isinstance(value, bool)
        else str(value)
    )


def announce(
    family: Family, settings: TrainSettings, data: TrainingData, steps: int, trainable: int, processes: int
) -> None:
    seconds = sum(example.seconds or 0.0 for example in data.examples)
    amount = f"{len(data.examples):,} rows" + (f", {seconds / 60:,.1f} min" if seconds else "")
    everything = sum(parameter.numel() for parameter in family.model.parameters())
    precision = str(family.network.autocast_dtype or "float32").removeprefix("torch.")
    flags = [
        flag(name) if value is True else f"{flag(name)} {value}"
        for name, value in asdict(settings).items()
        if name != "model" and value is not None and value is not False and (name, value) != ("beams", 1)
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
