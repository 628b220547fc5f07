"""How much of an update fits in memory at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from eartune.data.plan import Unit, dealt, micro_batches
from eartune.families.family import Family
from eartune.training.footprint import Footprint

# On a CPU, larger batches than these are no faster and only take memory: seconds of audio, tokens of text.
CPU_BATCH = {"speech": 48.0, "text": 2048.0}
USABLE_SHARE = 0.75  # of what is left for activations, since their size is an estimate
CPU_STEP, GPU_STEP = 0.5, 0.9  # from one budget that is tried to the next
SMALLER_MODEL = "Use --lora, --freeze encoder, a smaller model, or a machine with more memory."


@dataclass
class MemoryPlan:
    """Remembered in checkpoints, so that a resumed run splits its updates in the same way."""

    budget: float  # the padded size of a micro-batch
    recompute: bool = False  # gradient checkpointing


@dataclass(frozen=True)
class Workload:
    updates: Sequence[Sequence[Unit]]  # a sample of them
    longest: float  # the extent of the longest unit in any

    def activations(self, footprint: Footprint, plan: MemoryPlan) -> float:
        """The bytes of the largest micro-batch. The first process is dealt the longest rows."""
        shapes = {(self.longest, 1)} | {
            (batch[0].extent, len(batch))
            for update in self.updates
            for batch in micro_batches(dealt(update, footprint.processes)[0], plan.budget)
        }
        return max(rows * footprint.activations(extent, plan.recompute) for extent, rows in shapes)

    def least_bytes(self, footprint: Footprint) -> float:
        """One row at a time, with gradient checkpointing."""
        return footprint.peak(footprint.activations(self.longest, recompute=True))


def plan_memory(footprint: Footprint, work: Workload, room: float, before: MemoryPlan | None) -> MemoryPlan:
    """`room` is the bytes that the process can have in all, and `before` the plan of an earlier launch."""
    if before and footprint.peak(work.activations(footprint, before)) <= room:
        return before
    network, spare = footprint.network, room - footprint.during_a_pass
    # A GPU says when it is full, and the update is then redone; a CPU process is killed instead.
    recompute = footprint.activations(work.longest, False) > spare * (1 if network.on_gpu else USABLE_SHARE)
    # Stepping down from a size that the data alone sets gives the same split, though free memory varies a little.
    if network.on_gpu:
        # An update is the most that there is to run at once, and later ones may be larger than these.
        budget, step = (
            2 * max(len(each) * max(unit.extent for unit in each) for each in work.updates),
            GPU_STEP,
        )
    else:
        budget, step = network.cpu_batch or CPU_BATCH[footprint.trainable.family.traits.modality], CPU_STEP
    # The longest row runs alone at any budget.
    usable = max(spare * USABLE_SHARE, footprint.activations(work.longest, recompute))
    while work.activations(footprint, MemoryPlan(budget, recompute)) > usable:
        budget *= step
    return MemoryPlan(budget, recompute)


def hardware(family: Family) -> str:
    """What a remembered `MemoryPlan` holds for."""
    device = family.device
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return f"{name}, {family.network.autocast_dtype}"


def held_bytes(device: torch.device) -> float:
    """By this process."""
    return (
        torch.cuda.memory_allocated(device) if device.type == "cuda" else psutil.Process().memory_info().rss
    )


def available_bytes(device: torch.device) -> float:
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        allowed = total * torch.cuda.get_per_process_memory_fraction(device)
        return min(free + torch.cuda.memory_reserved(device), allowed) - torch.cuda.memory_allocated(device)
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
