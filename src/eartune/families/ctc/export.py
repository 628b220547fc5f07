"""A CTC model as one graph from a clip to its frames' logits."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch import Tensor, nn

from eartune.decoding.spelling import Spelling
from eartune.families.ctc.reader import CtcReader
from eartune.families.ctc.vocabulary import Vocabulary
from eartune.families.exportable import FrameRules, FramesToText
from eartune.families.predictor import Traits
from eartune.models.wav2vec2.export import ClipEncoder
from eartune.options import SAMPLING_RATE, DecodeOptions

if TYPE_CHECKING:
    from eartune.families.ctc.family import CtcFamily


def describe(family: "CtcFamily", options: DecodeOptions) -> FramesToText:
    reader, languages = family.reader, family.learner.languages
    reader.check(options)
    return FramesToText(
        package="ctc",
        traits=replace(reader.traits, language=options.language),
        rules=FrameRules(
            blank=reader.blank_id,
            frame_samples=round(reader.frame_seconds * SAMPLING_RATE),
            only_language=languages.current if languages else None,
        ),
        network=_Logits(ClipEncoder(family.network.encoder), family.model.lm_head),
        spelling=Spelling([piece.encode() for piece in reader.vocabulary.pieces], single_spaces=True),
    )


class _Logits(nn.Module):
    def __init__(self, encoder: ClipEncoder, head: nn.Module) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head

    def forward(self, samples: Tensor) -> list[Tensor]:
        return [self.head(self.encoder(samples))]


def restore(folder: Path, traits: Traits, rules: dict[str, Any]) -> CtcReader:
    pieces = tuple(piece.decode() for piece in Spelling.read(folder).pieces)
    vocabulary = Vocabulary(pieces, rules["blank"], delimiter=" ", unknown="")
    frame_seconds = rules["frame_samples"] / SAMPLING_RATE
    return CtcReader(traits, vocabulary, frame_seconds, only_language=rules["only_language"])
