"""The processes of one run. Alone, every operation here is trivial."""

import atexit
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self, TypeVar

import torch
from safetensors.torch import load, save
from torch import Tensor, distributed

from eartune import errors
from eartune.errors import EartuneError, OptionError, RunError
from eartune.models.devices import choose_device

DEFAULT_TIMEOUT = 1800  # seconds; the others wait this long while the first process saves a large model
# gloo raises plain RuntimeErrors. They name its source files, but for an exchange that ends because another timed out.
GLOO_MARKS = ("gloo", "timeout caused pair closure")

T = TypeVar("T")


class _KnownToAll(Exception):
    """The cause of an error that every process raises."""


@dataclass(frozen=True)
class Processes:
    rank: int
    size: int
    device: torch.device

    @classmethod
    def join(cls, device: str | None) -> Self:
        """Meet the other processes, if `torchrun` or `accelerate launch` started any."""
        chosen = choose_device(device)
        if int(os.environ.get("WORLD_SIZE", "1")) <= 1:
            # Accelerate's state is fixed for the life of a process, which a notebook's next run would inherit.
            return cls(0, 1, chosen)
        from accelerate import PartialState

        timeout = os.environ.get("EARTUNE_TIMEOUT", str(DEFAULT_TIMEOUT))
        if not timeout.isdecimal() or not int(timeout):
            raise OptionError(
                f"EARTUNE_TIMEOUT is {timeout!r}, and must be a whole number of seconds above 0."
            )
        if chosen.type != "cpu" and device and ":" in str(device):
            raise OptionError(
                f"--device is {device}, and each of several processes takes a GPU of its own. Leave --device "
                "out, and choose GPUs with CUDA_VISIBLE_DEVICES."
            )
        if chosen.type != "cpu" and "LOCAL_RANK" not in os.environ:
            raise OptionError(
                f"WORLD_SIZE is {os.environ['WORLD_SIZE']} and LOCAL_RANK is not set, so each process would train "
                "alone. Start them with torchrun or accelerate launch, or set LOCAL_RANK to each one's GPU."
            )
        wanted = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        if chosen.type == "cuda" and wanted > (found := torch.cuda.device_count()):
            raise OptionError(
                f"{wanted} processes were started on a machine with {found} GPU(s). Start one for each."
            )
        ours = not distributed.is_initialized()
        try:
            state = PartialState(cpu=chosen.type == "cpu", timeout=timedelta(seconds=int(timeout)))
        except (RuntimeError, ValueError) as error:
            raise RunError(
                f"WORLD_SIZE is {os.environ['WORLD_SIZE']}, and that many processes could not be joined. Start "
                f"them with torchrun or accelerate launch, or unset WORLD_SIZE.\n{_first_line(error)}"
            ) from error
        if state.num_processes == 1:
            raise OptionError(
                f"WORLD_SIZE is {os.environ['WORLD_SIZE']}, and processes cannot be joined on {chosen.type} here, "
                "so each would train alone. Start one process, or use --device cpu."
            )
        if ours:
            atexit.register(_destroy_group)
        return cls(state.process_index, state.num_processes, chosen if chosen.type == "cpu" else state.device)

    @contextmanager
    def on_own_device(self) -> Iterator[None]:
        """Seeding, emptying the cache and asking what a GPU supports all act on torch's current GPU."""
        on_gpu = self.device.type == "cuda"
        try:
            with torch.cuda.device(self.device) if on_gpu else nullcontext():
                yield
        except BaseException:
            if on_gpu:
                # NCCL's orderly end can wait for the others, and they may be waiting for this process.
                atexit.unregister(_destroy_group)
            raise

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def shard(self, items: Sequence[T]) -> list[T]:
        return list(items[self.rank :: self.size])

    def all_reduce(self, values: Sequence[float]) -> list[float]:
        if self.size == 1:
            return list(values)
        total = torch.tensor(values, dtype=torch.float64, device=self.device)
        with connected():
            distributed.all_reduce(total)
        return total.tolist()

    def gather(self, value: T) -> list[T]:
        """Every process's value, by rank. It travels as JSON, so nothing is unpickled."""
        if self.size == 1:
            return [value]
        own = torch.frombuffer(bytearray(json.dumps(value).encode()), dtype=torch.uint8)
        sizes = [
            int(size)
            for size in self.all_reduce([len(own) * (rank == self.rank) for rank in range(self.size)])
        ]
        padded = torch.nn.functional.pad(own, (0, max(sizes) - len(own))).to(self.device)
        parts = [torch.empty_like(padded) for _ in sizes]
        with connected():
            distributed.all_gather(parts, padded)
        return [
            json.loads(part[:size].cpu().numpy().tobytes()) for part, size in zip(parts, sizes, strict=True)
        ]

    def broadcast(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """The first process's tensors, in every process."""
        if self.size == 1:
            return tensors
        content = save(tensors)
        (size,) = self.all_reduce([len(content) * self.is_main])
        buffer = torch.frombuffer(bytearray(content if self.is_main else int(size)), dtype=torch.uint8).to(
            self.device
        )
        with connected():
            distributed.broadcast(buffer, 0)
        return load(buffer.cpu().numpy().tobytes())

    def on_all(self, action: Callable[[], T]) -> list[T]:
        """Run `action` everywhere and gather what it gives. If it fails anywhere, it fails everywhere.

        `action` may call this too: a process that fails before that call meets the others in it.
        """
        if self.size == 1:
            return [action()]
        try:
            outcome: dict[str, Any] = {"value": action()}
        except EartuneError as error:
            if isinstance(error.__cause__, _KnownToAll):
                raise
            kind = next(kind.__name__ for kind in type(error).__mro__ if hasattr(errors, kind.__name__))
            outcome = {"error": kind, "message": str(error)}
        outcomes = self.gather(outcome)
        for failed in (outcome for outcome in outcomes if "error" in outcome):
            raise getattr(errors, failed["error"])(failed["message"]) from _KnownToAll()
        return [outcome["value"] for outcome in outcomes]

    def on_main(self, action: Callable[[], T]) -> T:
        """Run `action` in the first process, which alone writes files, and tell the others its outcome."""
        return self.on_all(lambda: action() if self.is_main else None)[0]  # type: ignore[return-value]


def _destroy_group() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


@contextmanager
def connected() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        from_gloo = any(mark in str(error).lower() for mark in GLOO_MARKS)
        if not isinstance(error, distributed.DistError) and not from_gloo:
            raise
        raise RunError(
            "Another process of this run ended, or did not answer within EARTUNE_TIMEOUT seconds. "
            f"Launch the same command again to resume from the last checkpoint.\n{_first_line(error)}"
        ) from error
