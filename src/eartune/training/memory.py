"""How much of an update fits in memory at once."""

from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from eartune.errors import RunError
from eartune.families.family import Family

# On a CPU, larger batches than these are no faster and only take memory: seconds of audio, tokens of text.
CPU_BATCH = {"speech": 48.0, "text": 2048.0}
USABLE_SHARE = 0.75
SMALLER_MODEL = "Use --lora, --freeze encoder, a smaller model, or a machine with more memory."


@dataclass
class MemoryPlan:
    """Remembered in checkpoints, so that a resumed run splits its updates in the same way."""

    budget: float  # the padded size of a micro-batch
    recompute: bool = False  # gradient checkpointing


def plan_memory(
    family: Family, trainable: int, shortest: float, longest: float, sharers: int = 1
) -> MemoryPlan:
    """`trainable` counts parameters, the next two are the extents of units, and `sharers` use the same memory."""
    on_cpu = family.device.type == "cpu"
    free = available_bytes(family.device) / (sharers if on_cpu else 1)
    state = 3 * 4 * trainable  # gradients and Adam's two moments, in float32
    if state > free:
        raise RunError(
            f"Training {trainable / 1e6:,.0f} million weights needs {state / 1e9:.1f} GB beside the model, "
            f"and {family.device} has {free / 1e9:.1f} GB free. {SMALLER_MODEL}"
        )
    room = (free - state) * USABLE_SHARE
    network = family.network
    least, each = (
        network.activation_bytes(extent) * (0.6 if network.autocast_dtype else 1.0)
        for extent in (shortest, longest)
    )
    dearest = max(least / shortest, each / longest)  # a row has costs that do not grow with its length
    # Halving a fixed size gives the same split from one launch to the next, though free memory varies.
    usual = CPU_BATCH[family.traits.modality]
    budget = (network.cpu_batch or usual) if on_cpu else 256 * usual
    while budget > longest and dearest * budget > room:
        budget /= 2
    # A GPU says when it is full, and the step is then redone; a CPU process is killed instead.
    return MemoryPlan(budget, recompute=on_cpu and each > room)


def hardware(family: Family) -> str:
    """What a remembered `MemoryPlan` holds for."""
    device = family.device
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return f"{name}, {family.network.autocast_dtype}"


def available_bytes(device: torch.device) -> float:
    if device.type == "cuda":
        held_idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + held_idle
    return min([psutil.virtual_memory().available, *_container_room()])


def _container_room() -> list[int]:
    """What a container's or a Slurm job's limit leaves; the machine's own figure does not show it."""
    rooms = []
    root = Path("/sys/fs/cgroup")
    try:
        own = Path("/proc/self/cgroup").read_text().splitlines()[-1].split(":", 2)[2].strip("/")
    except (OSError, IndexError):
        return []
    places = [(folder, "memory.max", "anon") for folder in (root / own, *(root / own).parents)]
    for folder, limit_file, used_key in (*places, (root / "memory", "memory.limit_in_bytes", "total_rss")):
        try:
            statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            rooms.append(int((folder / limit_file).read_text()) - int(statistics[used_key]))
        except (OSError, ValueError, KeyError):
            continue  # no limit here
    return rooms
