"""For a run that cannot fit: the options with which, by the same estimate, it would."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

from eartune.families.network import Adaptable, Freezable
from eartune.models.devices import choose_autocast
from eartune.training.footprint import Footprint
from eartune.training.memory import Workload

SHARDED_PROCESSES = (2, 4, 8, 16, 32, 64)


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.{1 if size >= 1e9 else 2}f} GB"


def refusal(footprint: Footprint, work: Workload, room: float, has_begun: bool) -> str:
    lines = [
        f"Training {footprint.trained:,} weights needs {gigabytes(work.least_bytes(footprint))} "
        f"on {footprint.network.device}, even a row at a time with gradient checkpointing, and "
        f"{gigabytes(room)} is free for it."
    ]
    needs: dict[str, float] = {}
    enough: list[set[str]] = []
    for options, changed in _alternatives(footprint):
        names = {option.split()[0] for option in options}
        if any(fewer <= names for fewer in enough):
            continue
        needs[" ".join(options)] = need = work.least_bytes(changed)
        if need <= room:
            enough.append(names)
    if fitting := [f"  {options}: {gigabytes(need)}" for options, need in needs.items() if need <= room]:
        lines += ["It would fit with any one of these:", *fitting]
        if has_begun:
            lines.append("This run has begun, so --lora or --freeze would need another --out.")
    else:
        if least := min(needs, key=needs.__getitem__, default=None):
            lines.append(f"No option is enough: with {least} it still needs {gigabytes(needs[least])}.")
        lines.append("Use a smaller model, shorter rows, or a device with more memory free.")
    return "\n".join(lines)


def _alternatives(footprint: Footprint) -> Iterator[tuple[list[str], Footprint]]:
    """Each set of options that could be added, the fewest first."""
    network, changes = footprint.network, dict[str, dict[str, Any]]()
    if isinstance(network, Adaptable) and not footprint.lora:
        changes["--lora"] = {"lora": True}
    if isinstance(network, Freezable) and not footprint.freeze:
        changes["--freeze encoder"] = {"freeze": True}
    if not footprint.half:
        needs_fp16 = "bfloat16" not in str(choose_autocast(None, network.device) or "bfloat16")
        changes["--precision fp16" if needs_fp16 else "--precision bf16"] = {"half": True}
    now = footprint.processes
    counts = [now] * (now > 1 and not footprint.shard) + [each for each in SHARDED_PROCESSES if each > now]
    for number in range(len(changes) + 1):
        for chosen in combinations(changes, number):
            changed = replace(
                footprint, **{key: value for each in chosen for key, value in changes[each].items()}
            )
            if changed.lora and not changed.has_adapters:
                continue
            if chosen:
                yield [*chosen], changed
            for count in counts:
                sharding = f"--shard with {count} processes, each with this much memory"
                yield [*chosen, sharding], replace(changed, shard=True, processes=count)
