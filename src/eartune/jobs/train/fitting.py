"""From the starting model to the one that is saved: labels, replay, the loop, and the blend."""

from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import torch

from eartune.errors import OptionError
from eartune.families.family import Family
from eartune.families.learner import Distils, DistilsAlongPath, Recipe
from eartune.jobs.train.blending import LOSS_ROWS, Blender
from eartune.jobs.train.keeping import Keeping, plan_keeping
from eartune.jobs.train.scorer import Decoded, Scorer, assessment
from eartune.jobs.train.settings import announce
from eartune.jobs.train.starting_model import StartingModel
from eartune.jobs.train.styling import Styler
from eartune.jobs.train.training_data import TrainingData
from eartune.options import RunOptions, TrainSettings
from eartune.training.frozen import FrozenCache
from eartune.training.loop import Loop, Validation
from eartune.training.objective import Objective, SupervisedObjective
from eartune.training.replay import ReplayObjective
from eartune.training.run_folder import RunFolder
from eartune.training.sampler import Sampler, StreamSampler
from eartune.training.sizing import ValidationCost
from eartune.training.stored_weights import stored
from eartune.training.trainable import Trainable


class NothingToHold(OptionError):
    pass


@dataclass
class Fitting:
    family: Family
    data: TrainingData
    settings: TrainSettings  # resolved
    options: RunOptions
    recipe: Recipe
    steps: int
    folder: RunFolder
    scorer: Scorer

    def run(self, resume_step: int) -> tuple[dict[str, Any], Decoded | None]:
        """The run's outcome, and the validation rows as the final weights decode them, if they have."""
        family, data, settings, processes = self.family, self.data, self.settings, self.scorer.processes
        lost, skipped_at_first = self.scorer.lost, data.skipped
        validation_cost = self._validation_cost()
        start = StartingModel(family, self.scorer)
        styler = Styler(family, data.examples, settings)
        restyled = partial(styler.restyled, start)
        if data.kept:
            distils = isinstance(family.learner, Distils | DistilsAlongPath)
            self._require_trained("--keep", distils and family.learner.can_score(data.examples))
        keeping = plan_keeping(start, data, settings, self.steps) if data.kept else None
        styler.announce()
        examples = restyled(data.examples)
        chooses_blend = settings.blend is None and data.validation is not None
        judged = data.validation.examples if data.validation and chooses_blend else []
        judged = restyled(
            [row for row in judged[:: len(judged) // LOSS_ROWS + 1] if family.learner.accepts(row, settings)]
        )

        torch.manual_seed(settings.seed)
        family.learner.prepare(examples, settings, self.steps)
        is_trained = family.learner.starts_trained()
        if keeping or settings.blend:
            self._require_trained("--keep" if keeping else "--blend", is_trained)
        trainable = Trainable(family, settings)
        announce(family, settings, data, self.steps, trainable.count, processes.size)

        replay = keeping.replay if keeping else None
        sampler = Sampler(family, examples, settings, replay)
        if data.stream:
            buffers = partial(data.buffers, family, self.folder.spool / str(processes.rank))
            sampler = StreamSampler(family, examples, settings, replay, buffers, restyled)
        frozen = FrozenCache(self.folder.cache / "frozen")
        loop = Loop(
            trainable=trainable,
            objective=self._objective(frozen, keeping),
            sampler=sampler,
            cache=frozen,
            validate=self._validate if data.validation else None,
            settings=settings,
            options=self.options,
            recipe=self.recipe,
            steps=self.steps,
            folder=self.folder,
            processes=processes,
            lost=lost,
            validation_cost=validation_cost,
        )
        with ExitStack() as stack:
            if (is_trained and (chooses_blend or settings.blend)) or (data.stream and styler.kept):
                path = self.folder.cache / "starting.safetensors"
                start.weights = stack.enter_context(stored(path, trainable, processes))
            state = loop.run(resume_step)
            blender = Blender(family, self.scorer, data.validation, keeping)
            if start.weights and settings.blend:
                start.weights.mix_in(settings.blend)
                final = blender.measure(settings.blend)
            else:
                best = loop.best_validation
                final = blender.measure(0.0, best.predictions if best else None)
            if start.weights and is_trained and chooses_blend:
                usable = [row for row in judged if family.learner.accepts(row, settings)]
                usable = [usable[place] for place in lost.readable(usable)]
                final = blender.choose(start.weights, final, loop.objective, usable, state.budget or 0.0)
        trainable.merge()
        outcome = {
            "steps": state.step,
            "best_step": state.best_step or state.step,
            "train_seconds": state.train_seconds,
            "audio_seconds": state.audio_seconds,
            "padding": max(0.0, 1 - state.real_size / state.padded_size),
            # A stream's own count has those that it met again after they were lost.
            "skipped": max(data.skipped, skipped_at_first + lost.count()),
            "skipped_updates": len(state.skipped_steps),
            "findings": list(state.findings.values()),
            "blend": final.share,
            "kept": [asdict(kept) for kept in final.kept],
            "labelling_seconds": start.seconds,
        }
        return outcome, final.validation

    def _validation_cost(self) -> ValidationCost | None:
        """While the model is still the starting one, whose predictions are remembered."""
        family, scorer, rows = self.family, self.scorer, self.data.validation
        if rows is None:
            return None
        seconds = None
        if family.learner.can_score(rows.examples):
            seconds = scorer.remembered("before", rows, lambda: scorer.decode(family, rows))["seconds"]
        return ValidationCost(sum(map(family.learner.length, rows.examples)), seconds)

    def _require_trained(self, option: str, is_trained: bool) -> None:
        if not is_trained:
            raise NothingToHold(
                f"{option} holds on to what the starting model does, and this {self.family.traits.family} model "
                "needs a new head or decoder for these rows, so there is nothing to hold on to. Leave it out."
            )

    def _objective(self, frozen: FrozenCache, keeping: Keeping | None) -> Objective:
        supervised = SupervisedObjective(self.family, frozen)
        if keeping is None:
            return supervised
        self.family.network.eval()  # new adapters start in training mode
        return ReplayObjective(supervised, self.family, keeping.replay, self.scorer.processes)

    def _validate(self, step: int) -> Validation:
        assert self.data.validation is not None
        decoded = self.scorer.decode(self.family, self.data.validation)
        scores = assessment(self.data.validation, decoded, self.scorer.rules).scores
        return Validation(scores.error, scores.metrics(), scores.headline(), decoded)
