"""A CTC model as one graph from a clip to its frames' logits."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch import Tensor, nn

from eartune.families.ctc.reader import CtcReader
from eartune.families.exportable import FrameRules, FramesToText
from eartune.families.predictor import Traits
from eartune.families.vocabulary.characters import Vocabulary
from eartune.options import SAMPLING_RATE, DecodeOptions

if TYPE_CHECKING:
    from eartune.families.ctc.network import CtcNetwork


def describe(
    network: "CtcNetwork", reader: CtcReader, options: DecodeOptions, only_language: str | None = None
) -> FramesToText:
    reader.check(options)
    return FramesToText(
        package="ctc",
        traits=replace(reader.traits, language=options.language),
        rules=FrameRules(reader.blank_id, round(reader.frame_seconds * SAMPLING_RATE), only_language),
        network=_Logits(network.encoder.traceable(), network.head),
        spelling=reader.vocabulary.spelling(),
    )


class _Logits(nn.Module):
    def __init__(self, encoder: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head

    def forward(self, samples: Tensor) -> list[Tensor]:
        return [self.head(self.encoder(samples))]


def restore(folder: Path, traits: Traits, rules: dict[str, Any]) -> CtcReader:
    vocabulary = Vocabulary.exported(folder, rules["blank"])
    frame_seconds = rules["frame_samples"] / SAMPLING_RATE
    return CtcReader(traits, vocabulary, frame_seconds, only_language=rules["only_language"])
