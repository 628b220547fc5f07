"""What the runtimes' predictors share, by kind of graph."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from eartune.data.example import Example, Problem
from eartune.errors import OptionError
from eartune.families.exportable import restore
from eartune.families.predictor import Input
from eartune.options import SAMPLING_RATE, DecodeOptions, LoadOptions
from eartune.prediction import Prediction
from eartune.runtimes.manifest import Manifest


def require_own_precision(options: LoadOptions) -> None:
    if options.precision not in (None, "auto", "fp32"):
        raise OptionError("This export's precision was fixed when it was made. Leave out --precision.")


def gpu_index(options: LoadOptions) -> int | None:
    """None for the CPU. A runtime's GPU libraries are not torch's, so a GPU is used only when it is named."""
    if options.device in (None, "auto", "cpu"):
        return None
    kind, _, index = str(options.device).partition(":")
    if kind != "cuda" or not (index or "0").isdecimal():
        raise OptionError(f"--device is {options.device!r}. An export runs on cpu, cuda or cuda:N.")
    return int(index or 0)


class ExportPredictor(ABC):
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.manifest, self.traits = manifest, manifest.traits
        self.restored: Any = restore(manifest.package, folder, manifest.traits, manifest.rules)

    @abstractmethod
    def run(self, inputs: list[Input], options: DecodeOptions) -> list[Prediction]:
        """Given at least one input, and of speech only clips that give a frame."""

    def input_faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        return iter(())

    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        shortest = round(self.traits.min_seconds * SAMPLING_RATE)
        rows = [
            row for row, item in enumerate(inputs) if item.samples is None or len(item.samples) >= shortest
        ]
        found = dict(zip(rows, self.run([inputs[row] for row in rows], options) if rows else [], strict=True))
        return [found.get(row, Prediction()) for row in range(len(inputs))]


class ClassifierPredictor(ExportPredictor):
    def __init__(
        self,
        folder: Path,
        manifest: Manifest,
        network: Callable[[dict[str, NDArray[np.int64]]], NDArray[np.float32]],
    ) -> None:
        super().__init__(folder, manifest)
        self.network = network

    def input_faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        return self.restored.faults(example, options.max_length)

    def run(self, inputs: list[Input], options: DecodeOptions) -> list[Prediction]:
        texts = [self.restored.encode(item.example, options.max_length) for item in inputs]
        groups: dict[int, list[int]] = {}
        for row, tokens in enumerate(texts):
            # Padding changes the last bits of a sum, which int8 can round up into a visible difference.
            key = row if not self.manifest.rules["pads"] else len(tokens.ids) if self.manifest.int8 else 0
            groups.setdefault(key, []).append(row)
        logits = np.zeros((len(texts), len(self.traits.labels)), np.float32)
        for rows in groups.values():
            logits[rows] = self.network(self.restored.pad([texts[row] for row in rows]))
        chances = torch.from_numpy(logits).double().softmax(-1).tolist()
        return [
            Prediction(probabilities=tuple(probabilities), logits=row if options.logits else None)
            for probabilities, row in zip(chances, logits, strict=True)
        ]
