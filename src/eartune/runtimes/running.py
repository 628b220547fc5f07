"""What the runtimes share in running an export."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from eartune.errors import OptionError
from eartune.families.exportable import NamesLanguage
from eartune.families.predictor import Input
from eartune.families.reader import Pipeline
from eartune.models.batch import Batch
from eartune.options import DecodeOptions, LoadOptions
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


def require_cpu(options: LoadOptions, runtime: str) -> None:
    if gpu_index(options) is not None:
        raise OptionError(
            f"eartune runs {runtime} on the CPU. Leave out --device, or on a GPU use the source model, "
            "or an ONNX or CTranslate2 export."
        )


class Scripted(Pipeline[Any]):
    """The `Model` of an export's script as a predictor, with none of eartune's guards."""

    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        predictions, reader = [], self.reader
        for item in inputs:
            named = (
                reader.language_and_task(item.example, options) if isinstance(reader, NamesLanguage) else {}
            )
            predictions.append(Prediction(self.engine.transcribe(item.samples, **named)))
        return predictions


@dataclass(frozen=True)
class ClassifierGraph:
    """A `ClassEngine` that pads rows only where that changes nothing."""

    manifest: Manifest
    run: Callable[[Batch], Tensor]

    def class_logits(self, batch: Batch) -> Tensor:
        real = batch["attention_mask"].bool()
        groups: dict[int, list[int]] = {}
        for row, length in enumerate(real.sum(1).tolist()):
            # Padding changes the last bits of a sum, which int8 can round up into a visible difference.
            key = row if not self.manifest.rules["pads"] else length if self.manifest.int8 else 0
            groups.setdefault(key, []).append(row)
        logits = torch.zeros(len(real), len(self.manifest.traits.labels))
        for rows in groups.values():
            logits[rows] = self.run(
                {name: values[rows][:, real[rows].any(0)] for name, values in batch.items()}
            )
        return logits
