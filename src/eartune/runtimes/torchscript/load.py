"""`model.pt` as a predictor. Unless it is steered, the text comes from the file's own loop, which is thus verified."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.jit import ScriptModule

from eartune.errors import OptionError
from eartune.families.exportable import Classify, FramesToText, Prompted, Transduce
from eartune.families.predictor import Input, Predictor
from eartune.families.reader import Pipeline
from eartune.options import DecodeOptions, LoadOptions
from eartune.prediction import Prediction
from eartune.runtimes.manifest import Manifest
from eartune.runtimes.running import ClassifierGraph, gpu_index, require_own_precision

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
    traits, reader = manifest.traits, manifest.reader(folder)
    if manifest.kind == Classify.kind:
        return Pipeline(traits, reader, ClassifierGraph(manifest, lambda batch: program(*batch.values())))
    if manifest.kind == FramesToText.kind:
        return _Frames(traits, reader, program)
    if manifest.kind == Transduce.kind:
        return _Transducing(traits, reader, program)
    return _Decoding(
        replace(traits, times_words=False),
        reader,
        program,
        runtime="the search in a TorchScript export",
        refuses=("hotwords", "prompt"),
    )


class _Heard(NamedTuple):
    """A `FrameEngine` or a `TransducerEngine` for one clip that the file has heard, to give its words."""

    program: Any
    frames: Tensor

    def hear(self, inputs: Sequence[Input]) -> list[Tensor]:
        return [self.frames]

    def frame_logits(self, inputs: Sequence[Input]) -> list[Tensor]:
        return [self.frames]

    def advance(self, tokens: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        return self.program.predictor(tokens, states)

    def join(self, frames: Tensor, predictions: Tensor) -> Tensor:
        return self.program.joint(frames, predictions)


class _Frames(Pipeline[Any]):
    @torch.no_grad()
    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        predictions = []
        for item in inputs:
            text, frames = self.engine.decode(torch.tensor(item.samples))
            read = Prediction()
            if frames is not None:
                (read,) = self.reader.predict(_Heard(self.engine, frames), [item], options)
            predictions.append(read if options.steering else replace(read, text=bytes(text).decode()))
        return predictions


class _Transducing(_Frames):
    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        _require_greedy(options)
        return super().predict(inputs, options)


def _require_greedy(options: DecodeOptions) -> None:
    if options.beams > 1:
        raise OptionError(
            "A TorchScript export decodes greedily. Leave out --beams, or use an ONNX or CTranslate2 export."
        )


class _Decoding(Pipeline[ScriptModule]):
    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        assert isinstance(self.reader, Prompted)
        self.check(options)
        _require_greedy(options)
        clips = [torch.tensor(item.samples) for item in inputs]
        prefixes = [self.reader.prefix(item.example, options) for item in inputs]
        found = self.engine.decode(clips, prefixes, options.window != "full")
        return [
            Prediction(
                bytes(text).decode(),
                language=self.reader.written_in(item.example, options, prefix),
                stopped=stopped or None,
                logits=logits.numpy() if options.logits and len(logits) else None,
            )
            for item, (text, stopped, prefix, logits) in zip(inputs, found, strict=True)
        ]
