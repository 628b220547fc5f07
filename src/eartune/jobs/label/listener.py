"""One model, hearing each stretch that its journal lacks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from eartune.audio.clip import ArrayClip
from eartune.data.example import Example
from eartune.errors import ModelError
from eartune.inference.load import load_model
from eartune.inference.model import Model
from eartune.inference.predict import predict, require_usable, with_window
from eartune.inference.steering import decode_options
from eartune.jobs.label.journal import Heard, Journal, stamp
from eartune.jobs.label.stretches import Sound
from eartune.options import SAMPLING_RATE, LoadOptions, PathLike, Seconds
from eartune.options.shared import PredictOptions
from eartune.options.steering import SteeringOptions
from eartune.prediction import Prediction
from eartune.progress import shown_on

_LEAST = 1e-6  # of a word's confidence


class Listener:
    def __init__(
        self,
        model: PathLike | Model,
        keywords: Mapping[str, Any],
        lengths: Sequence[Seconds | None],
        out: Path,
    ) -> None:
        loaded = load_model(model, LoadOptions.from_keywords(keywords))
        self.name, self.predictor = loaded._name, loaded._predictor
        self.traits = self.predictor.traits
        if not self.traits.hears:
            raise ModelError(f"{self.name} labels text and cannot hear. Name a speech model.")
        options = decode_options(keywords, self.predictor, "label")
        options.require_applicable(self.traits, "label")
        require_usable(self.predictor, [Example()], options)
        self.options = with_window(self.predictor, lengths, options)
        self.translates = (options.task or self.traits.task) == "translate"
        self.reused = 0  # stretches that were found in the journal

        settings = {
            name: stamp(keywords[name], out) if option.is_path else keywords[name]
            for group in (PredictOptions, SteeringOptions, LoadOptions)
            for name, option in group.declared.items()
            if name in keywords and name != "device"
        }
        self._journal = Journal(
            out, settings | {"model": stamp(self.name, out), "hotwords": options.hotwords}
        )
        self._known_before = set(self._journal.entries)

    def hear(self, sounds: Sequence[Sound]) -> list[Heard]:
        known = self._journal.entries
        self.reused += sum(stretch.digest in self._known_before for stretch, _ in sounds)
        new = {
            stretch.digest: Example(audio=ArrayClip(samples, SAMPLING_RATE), seconds=stretch.seconds)
            for stretch, samples in sounds
            if stretch.digest not in known
        }
        if new:
            self._journal.add(dict(zip(new, map(self._heard, self._predict([*new.values()])), strict=True)))
        return [known[stretch.digest] for stretch, _ in sounds]

    def _predict(self, examples: list[Example]) -> list[Prediction]:
        with shown_on(None):  # the job has one bar for all its audio
            found = predict(self.predictor, examples, self.options)
        if self.traits.times_words and not self.options.words and any(p.text and not p.words for p in found):
            # A runtime that searches by itself scores words only when it times them.
            self.options = replace(self.options, words=True)
            return self._predict(examples)
        return found

    def _heard(self, prediction: Prediction) -> Heard:
        logs = [math.log(max(word.confidence, _LEAST)) for word in prediction.words]
        # A prediction's language is that of its text, and a row's is the spoken one.
        detected = None if self.translates else prediction.language
        return Heard(
            " ".join(prediction.text.split()),
            round(math.exp(fmean(logs)), 4) if logs else None,
            self.options.language or detected or self.traits.language,
            prediction.stopped is not None,
        )
