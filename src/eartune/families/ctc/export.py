"""A CTC model as one graph from a clip to its frames' logits, and the reading of those frames."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from eartune.decoding.spelling import Spelling
from eartune.errors import OptionError
from eartune.families.ctc.reading import read_words
from eartune.families.exportable import Describe, FrameRules, FramesToText
from eartune.families.predictor import Traits
from eartune.models.wav2vec2.export import ClipEncoder
from eartune.options import SAMPLING_RATE, DecodeOptions
from eartune.prediction import Prediction
from eartune.progress import warn


def exportable(family: Any) -> Describe:
    return partial(_describe, family)


def _describe(family: Any, options: DecodeOptions) -> FramesToText:
    family.predict([], options)  # refuses what the model cannot do, and loads an MMS language's adapter
    return FramesToText(
        package="ctc",
        traits=replace(family.traits, language=options.language or family.traits.language),
        rules=FrameRules(
            blank=family.blank_id,
            frame_samples=round(family.frame_seconds * SAMPLING_RATE),
            only_language=family.tokenizer.target_lang if family.languages else None,
        ),
        network=_Logits(family),
        spelling=Spelling([piece.encode() for piece in family.vocabulary.pieces], single_spaces=True),
    )


class _Logits(nn.Module):
    def __init__(self, family: Any) -> None:
        super().__init__()
        self.encoder, self.head = ClipEncoder(family.encoder), family.model.lm_head

    def forward(self, samples: Tensor) -> list[Tensor]:
        return [self.head(self.encoder(samples))]


def restore(folder: Path, traits: Traits, rules: dict[str, Any]) -> "BestPath":
    return BestPath([piece.decode() for piece in Spelling.read(folder).pieces], FrameRules(**rules))


class BestPath:
    def __init__(self, pieces: list[str], rules: FrameRules) -> None:
        self.pieces, self.rules = pieces, rules
        self._has_warned = False

    def read(self, logits: NDArray[np.float32], options: DecodeOptions) -> Prediction:
        own = self.rules.only_language
        if options.task == "translate":
            raise OptionError("A CTC model writes what it hears, and cannot translate. Leave --task out.")
        if own and options.language not in (None, own):
            raise OptionError(
                f"This export holds the adapter for {own} alone. Export its source with "
                f"--language {options.language}."
            )
        if options.beams > 1 and not self._has_warned:
            self._has_warned = True
            warn("--beams has no effect on a CTC model, which is decoded by its best path.")
        scores, best = (part.tolist() for part in torch.from_numpy(logits).log_softmax(-1).max(-1))
        timing = self.rules.frame_samples / SAMPLING_RATE if options.words else None
        words = read_words(best, scores, self.pieces, timing)
        text = " ".join(word.word for word in words)
        return Prediction(text, words, logits=logits if options.logits else None)
