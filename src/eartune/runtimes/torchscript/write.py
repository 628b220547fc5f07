"""Trace a model's graphs, and compile them with their program into one file."""

from pathlib import Path

import torch
from torch import Tensor, nn

from eartune.families.exportable import Classify, EncodeAndStep, Exportable, FramesToText, Transduce
from eartune.runtimes import tracing
from eartune.runtimes.torchscript.load import FILE_NAME
from eartune.runtimes.torchscript.programs import ClassifierProgram, DecodingProgram, FramesProgram
from eartune.runtimes.torchscript.transducer import TransducerProgram


def write(exportable: Exportable, folder: Path, int8: bool) -> None:
    program: nn.Module
    if isinstance(exportable, FramesToText | Transduce | EncodeAndStep):
        exportable.spelling.write(folder)  # the file has its own copy; this one says what its logits mean
    with tracing.tracing():
        if isinstance(exportable, FramesToText):
            program = FramesProgram(exportable, _traced(exportable.network, tracing.clips()))
        elif isinstance(exportable, Transduce):
            given, joined = tracing.transducer_inputs(exportable)
            parts = _traced(exportable.predictor, *given), _traced(exportable.joint, *joined)
            program = TransducerProgram(exportable, _traced(exportable.encoder, tracing.clips()), *parts)
        elif isinstance(exportable, EncodeAndStep):
            step = _traced(exportable.step, *tracing.step_inputs(exportable))
            encoder = _traced(exportable.encoder, tracing.encoder_inputs(exportable))
            program = DecodingProgram(exportable, encoder, step)
        elif isinstance(exportable, Classify):
            ids, mask = exportable.example["input_ids"], exportable.example["attention_mask"]
            types = exportable.example.get("token_type_ids", torch.zeros_like(ids))
            program = ClassifierProgram(exportable, _traced(_WithTypes(exportable), ids, mask, types))
        with (folder / FILE_NAME).open("wb") as file:  # torch's own writer cannot open every name
            torch.jit.save(torch.jit.script(program.eval()), file)


def _traced(module: nn.Module, *inputs: object) -> nn.Module:
    return torch.jit.trace(module.eval(), inputs, check_trace=False, strict=False)


class _WithTypes(nn.Module):
    """Gives every classifier one signature, since a compiled caller can have only one."""

    def __init__(self, exportable: Classify) -> None:
        super().__init__()
        self.network, self.count = exportable.network, len(exportable.rules.inputs)

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
        return self.network(*(input_ids, attention_mask, token_type_ids)[: self.count])
