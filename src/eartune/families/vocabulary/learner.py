"""What the learners of CTC and of transducers share: rows are spelt in a vocabulary that is fitted to them."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import torch

from eartune.data.example import Example, Problem
from eartune.errors import DataError
from eartune.families.learner import Item, Learner
from eartune.families.vocabulary.characters import Vocabulary
from eartune.families.vocabulary.head import Change, HeadPlan, plan_head, show
from eartune.families.vocabulary.reader import SpellingReader
from eartune.families.waveform import WaveformNetwork
from eartune.models.batch import IGNORED, Batch, padded_labels
from eartune.models.frames import FrameEncoder
from eartune.options import TrainSettings
from eartune.progress import warn

LONG_SECONDS = 60.0  # attention's memory grows with the square of a clip's length


class SpellingLearner(Learner):
    why_so_many_frames: ClassVar[str]  # for a message; {unit} is the vocabulary's

    def __init__(self, network: WaveformNetwork[Any], reader: SpellingReader[Any]) -> None:
        self.network, self.reader = network, reader
        self.encoder: FrameEncoder = network.encoder
        self.is_fixed = False  # the vocabulary will gain no more characters
        self._change: Change = "built" if reader.lack else "kept"
        self._language: str | None = None

    @abstractmethod
    def frames_needed(self, tokens: Sequence[object]) -> int: ...

    @abstractmethod
    def fit_weights(self, plan: HeadPlan) -> None:
        """Give the model, and its config, the plan's vocabulary in place of the reader's."""

    def faults(self, example: Example, settings: TrainSettings) -> Iterator[Problem]:
        if too_short := list(self.encoder.faults(example)):
            yield from too_short
            return
        vocabulary, language = self._spelling(example, settings.language)
        if not self.reader.lack and (
            lacking := vocabulary.lacking(vocabulary.written(example.text, language))
        ):
            what = f"The text has characters that the vocabulary lacks: {show(lacking)}."
            if self.is_fixed:
                fix = "Add them to the vocabulary, or to the first rows of a stream, which it is built from."
                yield Problem.error(example, "unknown_characters", what, fix)
            else:
                fix = "Training adds them to the vocabulary. If they are not spoken, remove them."
                yield Problem.warning(example, "unknown_characters", what, fix)
        if example.seconds is None:
            return
        if (frames := self.encoder.frames(example.seconds)) < (needed := self._needed(example, language)):
            what = (
                f"The text needs {needed} frames, {self.why_so_many_frames.format(unit=vocabulary.unit)}, "
                f"and {example.seconds:.2f} s of audio gives {frames}."
            )
            fix = "Check that the text belongs to this audio, or leave the row out with --skip-bad."
            yield Problem.error(example, "text_too_long_for_audio", what, fix)
        if example.seconds > LONG_SECONDS:
            what = f"The audio lasts {example.seconds:.0f} s, which takes much memory to train on."
            yield Problem.warning(example, "long_audio", what, "Cut it with `eartune segment`.")

    def _spelling(self, example: Example, language: str | None = None) -> tuple[Vocabulary, str | None]:
        return self.reader.known or Vocabulary.empty(), example.language or language or self._language

    def _needed(self, example: Example, language: str | None = None) -> int:
        vocabulary, language = self._spelling(example, language)
        return self.frames_needed(vocabulary.needs(example.text, language))

    def decode_labels(self, ids: Sequence[int]) -> str:
        vocabulary = self.reader.known
        if vocabulary is None:
            raise DataError(
                "The labels are token ids, and the model has no tokenizer that says what they spell. "
                "Give the rows a `text`, or name the folder of the tokenizer that made them with --tokenizer."
            )
        ids = [number for number in ids if number not in (IGNORED, vocabulary.blank_id)]
        if strays := [number for number in ids if not 0 <= number < len(vocabulary.tokens)]:
            raise DataError(
                f"The labels hold the id {strays[0]}, and the model's vocabulary has "
                f"{len(vocabulary.tokens)} tokens. Make them with its own tokenizer, or give the text."
            )
        unknown = sum(vocabulary.tokens[number] == vocabulary.unknown for number in ids)
        if 2 * unknown > len(ids):
            raise DataError(
                f"{unknown} of the {len(ids)} labels are {vocabulary.unknown}: the text was in another case "
                "or script than the vocabulary. Give the rows a `text`, and eartune will fit the two."
            )
        if unknown:
            self.reader.warn_once(
                "Some labels hold the unknown token. What it stood for is lost and left out."
            )
        if not vocabulary.misspaced.isdisjoint(ids):
            self.reader.warn_once(
                "Some labels hold digits, around which this tokenizer misplaces spaces. Give the rows a `text`."
            )
        return vocabulary.text(ids)

    def can_score(self, examples: Sequence[Example]) -> bool:
        return self.reader.lack is None

    def starts_trained(self) -> bool:
        return self._change != "built"

    def settle(self, examples: Sequence[Example], settings: TrainSettings) -> TrainSettings:
        self.reader.require_transcription(settings.task)
        self._change = plan_head(self.reader.known, self.reader.lack, examples, settings.language).change
        return settings

    def prepare(self, examples: Sequence[Example], settings: TrainSettings, steps: int) -> None:
        reader = self.reader
        plan = plan_head(reader.known, reader.lack, examples, settings.language)
        plan.announce()
        self.fit_weights(plan)
        reader.known, reader.lack, self.is_fixed = plan.vocabulary, None, True
        self._change, self._language = plan.change, settings.language
        self.encoder.prepare(settings.dropout)
        # How many subwords a new script takes is known only now.
        if plan.change != "kept" and (rows := [row for row in examples if not self._fits(row)]):
            message = (
                f"In the new vocabulary, the texts of {len(rows):,} of {len(examples):,} rows, such as "
                f"{rows[0].where}, need more frames than their audio gives, and so cannot be learnt. More rows "
                "would give longer subwords, and a transducer or a wav2vec2-family model has more room."
            )
            if 2 * len(rows) > len(examples):
                raise DataError(message)
            warn(message)

    def _fits(self, example: Example) -> bool:
        return example.seconds is None or self.encoder.frames(example.seconds) >= self._needed(example)

    def allows_speed(self, example: Example, speed: float) -> bool:
        # A frame is kept in hand, because resampling may round the length down.
        return self.encoder.frames((example.seconds or 0.0) / speed) > max(1, self._needed(example))

    def collate(self, items: Sequence[Item], device: torch.device) -> Batch:
        rows = []
        for example in (item.unit.example for item in items):
            vocabulary, language = self._spelling(example)
            for character in vocabulary.lacking(vocabulary.written(example.text, language)):
                self.reader.warn_once(f"The vocabulary lacks {show([character])}, so the loss leaves it out.")
            rows.append(vocabulary.spell(example.text, language))
        return {
            "labels": padded_labels(rows, self.label_padding),
            **self.network.collate_audio(items, device),
        }
