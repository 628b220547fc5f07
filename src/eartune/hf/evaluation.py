"""One pass of a Trainer over evaluation or test rows."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from transformers import Trainer
from transformers.trainer_utils import EvalLoopOutput, EvalPrediction, denumpify_detensorize

from eartune.errors import DataError
from eartune.families.family import Family
from eartune.hf.examples import Collated
from eartune.hf.scoring import Scorer, stacked
from eartune.models.batch import IGNORED, Batch
from eartune.progress import warn
from eartune.training.processes import Processes


def count_labels(labels: Tensor, family: Family) -> int:
    """What a summed loss is divided by. An empty transcript counts as one, as it does in CTC's own mean."""
    is_label = (labels != IGNORED) & (labels != family.learner.label_padding)
    return int(is_label.reshape(len(labels), -1).sum(1).clamp(min=1).sum())


class Evaluation:
    def __init__(self, trainer: Trainer, family: Family, processes: Processes, *, keeps_arrays: bool) -> None:
        self.trainer, self.args, self.family, self.processes = trainer, trainer.args, family, processes
        self.scorer = Scorer(family, keeps_arrays)
        self.loss = self.count = self.rows = self.infinite = 0.0

    def run(self, batches: Iterable[Batch | Collated], prefix: str, pad_id: int | None) -> EvalLoopOutput:
        trainer = self.trainer
        trainer.model.to(self.args.device).eval()
        if callable(getattr(trainer.optimizer, "eval", None)):  # a schedule-free one swaps the weights
            trainer.optimizer.eval()
        trainer.callback_handler.eval_dataloader = batches
        self.processes.on_all(lambda: self._read(batches))
        self.scorer.gather(self.processes)
        loss, count, rows, infinite = self.processes.all_reduce(
            [self.loss, self.count, self.rows, self.infinite]
        )
        if not rows:
            raise DataError("There are no rows to score.")
        if infinite:
            warn(f"The loss leaves out {infinite:.0f} rows of batches on which it is not finite.")

        scored, metrics = self.scorer.rows, {}
        if count or infinite:
            metrics["loss"] = loss / count if count else math.inf
        predictions = labels = None
        if self.scorer.keeps_arrays and scored:
            predictions = stacked([row.prediction for row in scored], IGNORED)
            if self.scorer.transcribes and pad_id is not None:
                predictions[predictions == IGNORED] = pad_id  # so that `batch_decode` takes them as they are
        if self.scorer.is_labelled:
            metrics |= self.scorer.metrics()
            if predictions is not None:
                labels = stacked([row.labels for row in scored], IGNORED)
                metrics |= self._users_metrics(predictions, labels)
        named = {
            name if name.startswith(f"{prefix}_") else f"{prefix}_{name}": value
            for name, value in denumpify_detensorize(metrics).items()
        }
        return EvalLoopOutput(predictions=predictions, label_ids=labels, metrics=named, num_samples=int(rows))

    def _read(self, batches: Iterable[Batch | Collated]) -> None:
        trainer, args = self.trainer, self.args
        for given in batches:
            batch, references = given if isinstance(given, Collated) else (given, None)
            loss, predictions, labels = trainer.prediction_step(
                trainer.model, batch, args.prediction_loss_only
            )
            if isinstance(given, Collated) and references is None:
                loss = labels = None  # they held only the row's language and task, for decoding
            inputs = batch.get(self.family.model.main_input_name, next(iter(batch.values())))
            self.rows += len(inputs)
            if loss is not None and math.isfinite(loss := float(loss)):
                count = count_labels(batch["labels"], self.family)
                self.loss, self.count = self.loss + loss * count, self.count + count
            elif loss is not None:
                self.infinite += len(inputs)
            if predictions is not None:
                shown = predictions
                # For speech such a function takes the argmax of logits, and these are ids already.
                if trainer.preprocess_logits_for_metrics is not None and not self.scorer.transcribes:
                    shown = trainer.preprocess_logits_for_metrics(predictions, labels)
                wanted = inputs if "inputs" in args.include_for_metrics else None
                self.scorer.add(predictions, labels, references, loss=loss, shown=shown, inputs=wanted)
            trainer.control = trainer.callback_handler.on_prediction_step(
                args, trainer.state, trainer.control
            )

    def _users_metrics(self, predictions: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        compute, rows = self.trainer.compute_metrics, self.scorer.rows
        if compute is None:
            return {}
        # Copies, because such functions often overwrite the labels' padding.
        parts = {"predictions": predictions.copy(), "label_ids": labels.copy()}
        if "inputs" in self.args.include_for_metrics:
            parts["inputs"] = stacked([row.inputs for row in rows], IGNORED)
        if "loss" in self.args.include_for_metrics:
            parts["losses"] = np.array([row.loss for row in rows], np.float32)
        if self.args.batch_eval_metrics:
            tensors = {name: torch.from_numpy(part) for name, part in parts.items()}
            return dict(compute(EvalPrediction(**tensors), compute_result=True))
        return dict(compute(EvalPrediction(**parts)))
