"""A frozen encoder's output, computed once and kept on disk within a budget."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from eartune.data.plan import Unit, micro_batches
from eartune.errors import RunError
from eartune.families.family import Family
from eartune.families.network import Freezable
from eartune.models.devices import is_out_of_memory
from eartune.models.transfer import to_device
from eartune.progress import note, task
from eartune.training.memory import CPU_BATCH
from eartune.training.prefetch import Unreadable, load_item, loading_pool
from eartune.training.processes import Processes
from eartune.writing.atomic import remove_own, write_atomically


class FrozenCache:
    """Filled before the first step, in batches that depend on the data alone.

    A resumed run therefore reads the same bits, whether it finds the files or makes them again.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # By the identity of the unit, which the sampler keeps alive.
        self._places: dict[int, tuple[Path, str]] = {}

    def __contains__(self, unit: Unit) -> bool:
        return id(unit) in self._places

    def read(self, units: Sequence[Unit], device: torch.device) -> list[Tensor]:
        places = [self._places[id(unit)] for unit in units]
        with ExitStack() as stack:
            # Rows of like length share a file, whose header can be far larger than one of them.
            files = {path: stack.enter_context(safe_open(path, "pt")) for path in dict(places)}
            return [to_device(files[path].get_tensor(key).clone(), device) for path, key in places]

    def fill(self, family: Family, units: Sequence[Unit], gigabytes: float, processes: Processes) -> None:
        if not units or not gigabytes:
            return
        size = CPU_BATCH[family.traits.modality] * (1 if family.device.type == "cpu" else 8)
        # A run may resume on another device or at another precision, whose output this is not.
        kind = f"{family.device.type}-{family.network.autocast_dtype or torch.float32}"
        processes.on_main(lambda: self._remove_all_but(kind))
        batches = [
            (self.folder / f"{kind}-{number}.safetensors", batch)
            for number, batch in enumerate(micro_batches(units, size))
        ]
        used = sum(
            processes.on_all(
                lambda: self._write(family, processes.shard(batches), gigabytes * 1e9 / processes.size)
            )
        )
        for path, batch in batches:
            if _holds(path, len(batch)):
                self._places.update({id(unit): (path, str(row)) for row, unit in enumerate(batch)})
        rest = " The rest is computed in every epoch; --cache-gb allows more." * (
            len(self._places) < len(units)
        )
        note(
            f"The frozen encoder's output is cached for {len(self._places) / len(units):.0%} of the data, "
            f"in {used / 1e9:.2f} of at most {gigabytes:g} GB.{rest}"
        )

    def clear(self) -> None:
        remove_own(self.folder, "*-*-*.safetensors*")

    def _remove_all_but(self, kind: str) -> None:
        for path in self.folder.glob("*-*-*.safetensors"):
            if not path.name.startswith(f"{kind}-"):
                path.unlink()

    def _write(self, family: Family, batches: list[tuple[Path, list[Unit]]], budget: float) -> int:
        assert isinstance(family.network, Freezable)
        used = 0
        with loading_pool() as pool, task("Encoding once", len(batches)) as advance:
            for path, batch in batches:
                if not _holds(path, len(batch)):
                    try:
                        with torch.no_grad(), family.network.autocast():
                            encoded = family.network.encode_frozen(
                                family.learner.collate(list(pool.map(load_item, batch)), family.device)
                            )
                    except Unreadable:
                        continue  # the step decides whether the run goes on without it
                    except (RuntimeError, MemoryError) as error:
                        if not is_out_of_memory(error):
                            raise
                        continue  # the step, which can split a batch, encodes these
                    content = save(
                        {str(row): value.cpu().contiguous().clone() for row, value in enumerate(encoded)}
                    )
                    if used + len(content) > budget:
                        break
                    try:
                        write_atomically(path, content, durable=False)
                    except RunError as error:
                        self.clear()
                        raise RunError(
                            f"{error} The frozen encoder's cache had taken {used / 1e9:.2f} GB; "
                            "a lower --cache-gb leaves more room."
                        ) from error
                used += path.stat().st_size
                advance()
        return used


def _holds(path: Path, rows: int) -> bool:
    try:
        with safe_open(path, "pt") as file:
            return len(file.keys()) == rows
    except (OSError, SafetensorError):
        return False
