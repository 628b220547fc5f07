"""A checkpoint's tensors on disk: one safetensors file, or a folder of torch's distributed checkpoint.

Either loads into whole tensors or into shards, for any number of processes.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor
from torch.distributed import checkpoint
from torch.distributed.tensor import DTensor, distribute_tensor

Place: TypeAlias = Callable[
    [str, Tensor], Tensor
]  # where a stored tensor goes, from its name and its like on `meta`


def in_memory(name: str, like: Tensor) -> Tensor:
    return torch.empty_like(like, device="cpu")


def write_whole(path: Path, tensors: dict[str, Tensor]) -> Path:
    file = path.with_suffix(".safetensors")
    save_file({name: value.detach().contiguous() for name, value in tensors.items()}, file)
    return file


def write_share(path: Path, tensors: dict[str, Tensor], rank: int) -> list[Path]:
    """What is not sharded is the first process's to write."""
    own = {name: value.detach() for name, value in tensors.items() if isinstance(value, DTensor) or not rank}
    with _without_collectives():
        checkpoint.save(own, storage_writer=_ShareWriter(path, rank), no_dist=True)
    return list(path.glob(f"shard-{rank + 1:05d}-*"))


@torch.no_grad()
def read(path: Path, place: Place) -> dict[str, Tensor]:
    """Nothing, if neither form is there."""
    found: dict[str, Tensor] = {}
    if (whole := path.with_suffix(".safetensors")).exists():
        with safe_open(whole, "pt") as file:
            for name in file.offset_keys():
                value = file.get_tensor(name)
                found[name] = target = place(name, value.to("meta"))
                if isinstance(target, DTensor):
                    value = distribute_tensor(
                        value, target.device_mesh, target.placements, src_data_rank=None
                    )
                    target, value = target.to_local(), value.to_local()
                target.copy_(value)
    elif path.is_dir():
        reader = checkpoint.HuggingFaceStorageReader(str(path))
        stored: dict[str, Any] = reader.read_metadata().state_dict_metadata
        found = {
            name: place(name, torch.empty(each.size, dtype=each.properties.dtype, device="meta"))
            for name, each in stored.items()
        }
        with _without_collectives():
            checkpoint.load(found, storage_reader=reader, no_dist=True)
    return found


class _ShareWriter(checkpoint.HuggingFaceStorageWriter):
    """torch's default format is pickled, and this one is safetensors."""

    def __init__(self, path: Path, rank: int) -> None:
        super().__init__(str(path), save_distributed=True)
        self.number = rank + 1

    def prepare_global_plan(self, plans: list[checkpoint.SavePlan]) -> list[checkpoint.SavePlan]:
        return [replace(plan, storage_data={"shard_index": self.number}) for plan in plans]


@contextmanager
def _without_collectives() -> Iterator[None]:
    """torch's processes would send each other pickled plans. Each plans for itself, which torch warns of."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "torch.distributed is disabled")
        try:
            yield
        except checkpoint.CheckpointException as failure:
            raise failure.failures[0][0] from None
