"""A CTC model as one graph from a clip to its frames' logits."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch import Tensor, nn

from eartune.families.ctc.reader import CtcReader
from eartune.families.exportable import FrameRules, FramesToText, SpectrogramToText
from eartune.families.predictor import Traits
from eartune.families.vocabulary.characters import Vocabulary
from eartune.models.spectra import FromSpectrogram
from eartune.options import SAMPLING_RATE, DecodeOptions

if TYPE_CHECKING:
    from eartune.families.ctc.network import CtcNetwork


def describe(
    network: "CtcNetwork", reader: CtcReader, options: DecodeOptions, only_language: str | None = None
) -> FramesToText:
    reader.check(options)
    encoder = network.encoder.traceable()
    whole = FramesToText(
        package="ctc",
        traits=replace(reader.traits, language=options.language),
        rules=FrameRules(reader.blank_id, round(reader.frame_seconds * SAMPLING_RATE), only_language),
        network=_Logits(encoder, network.head),
        spelling=reader.vocabulary.spelling(),
    )
    if not isinstance(encoder, FromSpectrogram):
        return whole
    return SpectrogramToText(
        **vars(whole), spectrogram=encoder.spectrogram, after_spectrogram=_Logits(encoder.rest, network.head)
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
