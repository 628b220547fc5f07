"""From a clip's frames to its words."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from eartune.decoding.ctc import best_path
from eartune.decoding.hotwords import Preference
from eartune.decoding.prefix_search import BEAMS, PrefixSearch
from eartune.decoding.words import Emission, words_of
from eartune.errors import OptionError
from eartune.families.engines import FrameEngine
from eartune.families.predictor import Input, Traits
from eartune.families.vocabulary.characters import Vocabulary
from eartune.families.vocabulary.reader import SpellingReader
from eartune.options import DecodeOptions, Seconds
from eartune.prediction import Prediction

PREFERENCE = Preference(per_letter=2.5, toll=2.05, slack=0.0)
HOTWORD_BEAMS = 4  # without an n-gram model, the others have little to gain


class CtcReader(SpellingReader[FrameEngine]):
    """With a vocabulary of characters, also the `Speller` that forced alignment needs."""

    steered_by = ("hotwords", "lm")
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
        if options.beams > 1 and not options.steering:
            self.warn_once(
                "--beams has no effect on a CTC model without --lm or --hotwords: it takes its best path."
            )
        if (
            options.lm
            and not options.lm.by_character
            and not any(" " in piece for piece in self.vocabulary.pieces)
        ):
            raise OptionError(
                f"{options.lm.name} holds words, and this model writes no spaces. Give an ARPA file of single "
                "characters, or the sentences."
            )

    def read(self, engine: FrameEngine, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        return [self._read(logits, options) for logits in engine.frame_logits(inputs)]

    def reread(self, logits: NDArray[np.float32], options: DecodeOptions) -> Prediction:
        return self._read(torch.from_numpy(logits), options)

    def _read(self, logits: Tensor, options: DecodeOptions) -> Prediction:
        table, pieces = logits.float().log_softmax(-1).cpu().numpy(), self.vocabulary.pieces
        best = table.argmax(1).tolist()
        if options.steering and any(pieces[token].strip() for token in best):
            beams = options.beams if options.beams > 1 else BEAMS if options.lm else HOTWORD_BEAMS
            best = PrefixSearch(pieces, self.blank_id, options.lm, self.bias(options, PREFERENCE), beams)(
                table
            )
        path, scores = best_path(best, self.blank_id), table[np.arange(len(best)), best].tolist()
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
