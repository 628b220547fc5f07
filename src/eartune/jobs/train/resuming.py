"""Telling whether a command is the one that began a run, and whether all processes were given the same."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from eartune.errors import DataError, OptionError
from eartune.options import TrainSettings, flag
from eartune.options.config import laid_over, later_settings


def upgraded(record: Mapping[str, Any]) -> dict[str, Any]:
    """A run that began before a setting existed goes on without what that setting brought."""
    later = later_settings(record["settings"])
    chosen = [*record["chosen_by_eartune"], *later]
    return {**record, "settings": record["settings"] | later, "chosen_by_eartune": chosen}


def as_before(given: Mapping[str, Any], record: Mapping[str, Any]) -> dict[str, Any]:
    """What eartune chose when the run began stays, even if a newer eartune would choose otherwise."""
    chosen = {name: record["settings"][name] for name in record["chosen_by_eartune"]}
    if (blend := record["settings"]["blend"]) is not None:
        chosen["blend"] = blend  # or a launch that only adds a --test would replace the model
    if given.keys() & {"epochs", "max_steps"}:
        chosen.pop("eval_every", None)  # it follows from the run's length
    if given.get("window") == "auto":  # which leaves the choice to eartune as well
        given = {**given, "window": record["settings"]["window"]}
    return laid_over(given, chosen)


def differences(
    record: Mapping[str, Any], settings: TrainSettings, fingerprint: Mapping[str, Any]
) -> list[str]:
    """What keeps these settings and this data from being the recorded run."""
    # A setting that a later eartune added has its default in older runs.
    stored = asdict(TrainSettings()) | record["settings"]
    found = []
    for role in {**record["fingerprint"], **fingerprint}:
        old, prints = (each.get(role, {"rows": 0}) for each in (record["fingerprint"], fingerprint))
        changed = [name for name in prints.keys() & old.keys() if prints[name] != old[name]]
        if "rows" in changed:
            found.append(f"the {role} data had {old['rows']:,} usable rows, and now has {prints['rows']:,}")
        elif changed or ("held_out" in old) != ("held_out" in prints):
            found.append(f"the {role} data differs in its {', '.join(sorted(changed)) or 'rows'}")
    for name, value in asdict(settings).items():
        if not TrainSettings.declared[name].may_change and value != stored[name]:
            found.append(f"{flag(name)} was {_shown(stored[name])}, and is now {_shown(value)}")
    return found


def require_agreement(views: Sequence[Mapping[str, Any]]) -> None:
    """Each process plans the run by itself, so each must start from the same rows and settings."""
    require_same_rows([view["fingerprint"] for view in views])
    require_same_options([view["settings"] for view in views])


def require_same_rows(fingerprints: Sequence[object]) -> None:
    for rank, fingerprint in enumerate(fingerprints):
        if fingerprint != fingerprints[0]:
            raise DataError(
                f"Process {rank} read other rows than process 0. Give every process all of the data, in one "
                "order: eartune shares it out. Seed any shuffling."
            )


def require_same_options(views: Sequence[Mapping[str, Any]]) -> None:
    for rank, view in enumerate(views):
        if unlike := [flag(name) for name, value in view.items() if value != views[0][name]]:
            raise OptionError(
                f"Process {rank} and process 0 differ in {', '.join(unlike)}. Give them the same."
            )


def different_run(folder: Path, changed: Sequence[str]) -> OptionError:
    *others, last = (flag(name) for name, option in TrainSettings.declared.items() if option.may_change)
    return OptionError(
        f"{folder} holds a different run:\n"
        + "".join(f"  - {difference}\n" for difference in changed)
        + "To resume it, give its own data and settings, which are in its run.json; only "
        f"{', '.join(others)} and {last} may change. For a new run, use another --out."
    )


def _shown(value: object) -> str:
    return "not set" if value is None else "on" if value is True else "off" if value is False else str(value)
