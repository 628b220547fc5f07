"""A transducer as three graphs: its encoder, a step of its prediction network, and its joint network."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch import Tensor, nn

from eartune.decoding.transducer import TransducerRules
from eartune.families.exportable import Transduce
from eartune.families.predictor import Traits
from eartune.families.transducer.reader import TransducerReader
from eartune.families.vocabulary.characters import Vocabulary
from eartune.models.spectra import FromSpectrogram
from eartune.options import DecodeOptions

if TYPE_CHECKING:
    from eartune.families.transducer.family import TransducerFamily


def describe(family: "TransducerFamily", options: DecodeOptions) -> Transduce:
    reader, model = family.reader, family.model
    reader.check(options)
    encoder = family.network.encoder.traceable()
    assert isinstance(encoder, FromSpectrogram)
    return Transduce(
        package="transducer",
        traits=replace(reader.traits, language=options.language),
        rules=reader.rules,
        encoder=nn.Sequential(encoder, model.encoder_projector),
        spectrogram=encoder.spectrogram,
        after_spectrogram=nn.Sequential(encoder.rest, model.encoder_projector),
        predictor=_Step(model.decoder),
        joint=_Joint(model.joint),
        spelling=reader.vocabulary.spelling(),
    )


class _Step(nn.Module):
    def __init__(self, decoder: nn.Module) -> None:
        super().__init__()
        self.decoder = decoder

    def forward(self, tokens: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        from eartune.families.transducer.network import advance  # running an export needs no transformers

        return advance(self.decoder, tokens, states)


class _Joint(nn.Module):
    def __init__(self, joint: nn.Module) -> None:
        super().__init__()
        self.joint = joint

    def forward(self, frames: Tensor, predictions: Tensor) -> Tensor:
        return self.joint(decoder_hidden_states=predictions, encoder_hidden_states=frames)


def restore(folder: Path, traits: Traits, rules: dict[str, Any]) -> TransducerReader:
    return TransducerReader(traits, Vocabulary.exported(folder, rules["blank"]), TransducerRules(**rules))
