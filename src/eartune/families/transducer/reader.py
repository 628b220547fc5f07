"""From a clip's frames, through the search, to its words."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from eartune.decoding.hotwords import Preference
from eartune.decoding.transducer import TransducerRules, search, started
from eartune.decoding.words import Emission, words_of
from eartune.families.engines import TransducerEngine
from eartune.families.predictor import Input, Traits
from eartune.families.vocabulary.characters import Vocabulary
from eartune.families.vocabulary.reader import SpellingReader
from eartune.options import SAMPLING_RATE, DecodeOptions
from eartune.prediction import Prediction

SHORTEST_GAP = 1.5  # seconds
PREFERENCE = Preference(per_letter=2.5, toll=2.6, slack=2.0)


class TransducerReader(SpellingReader[TransducerEngine]):
    steered_by = ("hotwords",)

    def __init__(self, traits: Traits, vocabulary: Vocabulary, rules: TransducerRules) -> None:
        super().__init__(traits, vocabulary, rules.frame_samples / SAMPLING_RATE)
        self._rules = rules

    @property
    def rules(self) -> TransducerRules:
        return replace(self._rules, blank=self.blank_id)  # which moves when the vocabulary grows

    def read(
        self, engine: TransducerEngine, inputs: Sequence[Input], options: DecodeOptions
    ) -> list[Prediction]:
        clips = engine.hear(inputs)
        found = search(engine, clips, self.rules, options.beams, self.bias(options, PREFERENCE))
        return [self._read(engine, *each, options) for each in zip(clips, found, strict=True)]

    def written(self, emissions: Sequence[Emission], frames: int, options: DecodeOptions) -> Prediction:
        words = words_of(emissions, self.vocabulary.pieces, self.frame_seconds if options.words else None)
        text = " ".join(word.word for word in words)
        edges = [0, *(edge for each in emissions for edge in (each.start, each.end)), frames]
        times = [edge * self.frame_seconds for edge in edges]
        gaps = tuple(
            gap for gap in zip(times[::2], times[1::2], strict=True) if gap[1] - gap[0] >= SHORTEST_GAP
        )
        return Prediction(text, words, gaps=gaps)

    def _read(
        self, engine: TransducerEngine, frames: Tensor, emissions: Sequence[Emission], options: DecodeOptions
    ) -> Prediction:
        written, pieces = self.written(emissions, len(frames), options), self.vocabulary.pieces
        if not options.logits:
            return written
        prediction, _ = started(engine, self.rules, frames)
        logits = engine.join(frames, prediction.repeat(len(frames), 1)).float().cpu().numpy()
        tokens = tuple(emission.token for emission in emissions if pieces[emission.token])
        return replace(written, tokens=tokens, logits=logits)
