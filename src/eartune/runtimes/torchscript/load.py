"""`model.pt` as a predictor. The text always comes from the file's own loop, so that is what gets verified."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from eartune.data.example import Example, Problem
from eartune.errors import OptionError
from eartune.families.exportable import Classify, FramesToText
from eartune.families.predictor import Input, Predictor
from eartune.options import DecodeOptions, LoadOptions
from eartune.prediction import Prediction
from eartune.runtimes.manifest import Manifest
from eartune.runtimes.predictors import ClassifierPredictor, ExportPredictor, gpu_index, require_own_precision

FILE_NAME = "model.pt"


def load(folder: Path, manifest: Manifest, options: LoadOptions) -> Predictor:
    require_own_precision(options)
    if gpu_index(options) is not None:
        raise OptionError(
            "A TorchScript export runs on the CPU. Leave out --device, or on a GPU use its source model, "
            "or an ONNX or CTranslate2 export."
        )
    with warnings.catch_warnings(), (folder / FILE_NAME).open("rb") as file:
        warnings.simplefilter("ignore")  # torch.jit is deprecated
        program = torch.jit.load(file, map_location="cpu")
    if manifest.kind == Classify.kind:
        return ClassifierPredictor(
            folder, manifest, lambda batch: program(*map(torch.from_numpy, batch.values())).numpy()
        )
    return (_Frames if manifest.kind == FramesToText.kind else _Decoding)(folder, manifest, program)


class _Frames(ExportPredictor):
    def __init__(self, folder: Path, manifest: Manifest, program: Any) -> None:
        super().__init__(folder, manifest)
        self.program = program

    def run(self, inputs: list[Input], options: DecodeOptions) -> list[Prediction]:
        predictions = []
        for item in inputs:
            text, logits = self.program.decode(torch.tensor(item.samples))
            read = Prediction() if logits is None else self.restored.read(logits.numpy(), options)
            predictions.append(replace(read, text=bytes(text).decode()))
        return predictions


class _Decoding(ExportPredictor):
    def __init__(self, folder: Path, manifest: Manifest, program: Any) -> None:
        super().__init__(folder, manifest)
        self.program, self.traits = program, replace(manifest.traits, times_words=False)

    def input_faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        return self.restored.input_faults(example, options)

    def run(self, inputs: list[Input], options: DecodeOptions) -> list[Prediction]:
        if options.beams > 1:
            raise OptionError(
                "A TorchScript export decodes greedily. Leave out --beams, or use an ONNX or CTranslate2 export."
            )
        clips = [torch.tensor(item.samples) for item in inputs]
        prefixes = [self.restored.prefix(item.example, options) for item in inputs]
        found = self.program.decode(clips, prefixes, options.window != "full")
        return [
            Prediction(
                bytes(text).decode(),
                language=self.restored.written_in(item.example, options, prefix),
                stopped=stopped or None,
                logits=logits.numpy() if options.logits and len(logits) else None,
            )
            for item, (text, stopped, prefix, logits) in zip(inputs, found, strict=True)
        ]
