"""From a clip's frames to its words."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from eartune.decoding.ctc import best_path
from eartune.decoding.words import Emission, words_of
from eartune.errors import OptionError
from eartune.families.engines import FrameEngine
from eartune.families.predictor import Input, Traits
from eartune.families.vocabulary.characters import Vocabulary
from eartune.families.vocabulary.reader import SpellingReader
from eartune.options import DecodeOptions, Seconds
from eartune.prediction import Prediction


class CtcReader(SpellingReader[FrameEngine]):
    """With a vocabulary of characters, also the `Speller` that forced alignment needs."""

    decoding = DecodeOptions(logits=True)
    wildcard_id = None

    def __init__(
        self,
        traits: Traits,
        vocabulary: Vocabulary | None,
        frame_seconds: Seconds,
        *,
        lack: str | None = None,
        only_language: str | None = None,
    ) -> None:
        super().__init__(traits, vocabulary, frame_seconds, lack=lack)
        self.only_language = only_language  # of an export whose source has other weights for each language

    @property
    def delimiter_id(self) -> int | None:
        """None where the vocabulary has no space, as some for Chinese do."""
        return self.vocabulary.ids.get(" ")

    def spell(self, text: str, language: str | None = None) -> list[int]:
        return self.vocabulary.spell(text, language)

    def letter_logits(self, prediction: Prediction, offset: Seconds) -> NDArray[np.float32] | None:
        return prediction.logits

    def check(self, options: DecodeOptions) -> None:
        super().check(options)
        if self.only_language and options.language not in (None, self.only_language):
            raise OptionError(
                f"This export holds the adapter for {self.only_language} alone. Export its source with "
                f"--language {options.language}."
            )
        if options.beams > 1:
            self.warn_once("--beams has no effect on a CTC model, which is decoded by its best path.")

    def read(self, engine: FrameEngine, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        return [self._read(logits, options) for logits in engine.frame_logits(inputs)]

    def _read(self, logits: Tensor, options: DecodeOptions) -> Prediction:
        scores, best = (part.tolist() for part in logits.log_softmax(-1).max(-1))
        path, pieces = best_path(best, self.blank_id), self.vocabulary.pieces
        emissions = (Emission(token, start, end, max(scores[start:end])) for token, start, end in path)
        words = words_of(emissions, pieces, self.frame_seconds if options.words else None)
        text = " ".join(word.word for word in words)
        if not options.logits:
            return Prediction(text, words)
        tokens: list[int] = []
        for token, _, _ in path:
            if pieces[token]:  # with a blank between equal letters, BOOK survives being collapsed once more
                tokens += [self.blank_id, token] if tokens[-1:] == [token] else [token]
        return Prediction(text, words, tokens=tuple(tokens), logits=logits.cpu().numpy().copy())
