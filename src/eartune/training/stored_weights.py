"""A copy of the weights that train, kept on disk and read a tensor at a time, so that it takes no memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from eartune.training.processes import Processes
from eartune.training.trainable import Trainable
from eartune.writing.atomic import explained_write


@dataclass(frozen=True)
class StoredWeights:
    path: Path  # which the first process alone writes and reads
    trainable: Trainable
    processes: Processes

    @torch.no_grad()
    def restore(self) -> None:
        for name, parameter in self.trainable.parameters.items():
            parameter.copy_(self._read(name))

    @torch.no_grad()
    def mix_in(self, share: float) -> None:
        """Of the starting weights: the model that results is the linear mix, with adapters too."""
        for name, parameter in self.trainable.linear_parameters().items():
            parameter.lerp_(self._read(name).to(parameter.device), share)

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """The model has these weights for a while, in eval mode."""
        network = self.trainable.family.network
        with stored(self.path.with_stem("set-aside"), self.trainable, self.processes) as current:
            was_training = network.training
            try:
                self.restore()
                network.eval()
                yield
            finally:
                current.restore()
                network.train(was_training)

    def _read(self, name: str) -> Tensor:
        found = {}
        if self.processes.is_main:
            with safe_open(self.path, "pt") as file:
                found[name] = file.get_tensor(name)
        return self.processes.broadcast(found)[name]


@contextmanager
def stored(path: Path, trainable: Trainable, processes: Processes) -> Iterator[StoredWeights]:
    """The weights as they are now."""

    def write() -> None:
        with explained_write(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            save_file(
                {name: value.detach().contiguous() for name, value in trainable.parameters.items()}, path
            )

    try:
        processes.on_main(write)
        yield StoredWeights(path, trainable, processes)
    finally:
        if processes.is_main:
            path.unlink(missing_ok=True)
