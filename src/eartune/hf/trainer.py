"""`transformers.Trainer` on the families' own collation, loss and decoding."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.utils.data import DataLoader
from transformers.trainer import TRAINING_ARGS_NAME
from transformers.trainer_pt_utils import LengthGroupedSampler
from transformers.trainer_utils import EvalLoopOutput, PredictionOutput

from eartune.errors import DataError, OptionError
from eartune.families.family import Family
from eartune.families.learner import CachesPadding, LearnsClasses
from eartune.families.network import TakesFeatures
from eartune.hf.adopt import adopt, find_processor, inner_model, is_peft
from eartune.hf.batching import UNLABELLED
from eartune.hf.collator import Collator
from eartune.hf.datasets import as_dataset, is_indexed, scoring_loader
from eartune.hf.evaluation import Evaluation, count_labels
from eartune.hf.gradients import average_gradients
from eartune.hf.saving import save_adapter, save_complete
from eartune.hf.scoring import read_references
from eartune.models.batch import IGNORED, Batch, padded_labels
from eartune.models.devices import attention_for_any_shape, keep_few_kernels
from eartune.options import DecodeOptions, PathLike
from eartune.progress import note, warn
from eartune.training.learner_state import refresh_state, restore_state, state_of
from eartune.training.processes import Processes

FIRST_ROWS = 16  # tried before training starts
LEARNER_STATE = "eartune_state.safetensors"  # in a checkpoint
HALF_TYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}


class Trainer(transformers.Trainer):
    """Takes the stock Trainer's arguments, and needs no collator and no `compute_metrics`.

    `evaluate` gives `eval_wer` and `eval_cer`, or `eval_accuracy` and `eval_macro_f1`. `predictions` is one
    array with a row for each row of the data: class logits, or decoded token ids.
    `window="full"` makes a Whisper compute all 30 s of each clip, and not read its padding from a cache.
    """

    def __init__(
        self,
        model: nn.Module | None = None,
        args: transformers.TrainingArguments | None = None,
        data_collator: object = None,
        train_dataset: object = None,
        eval_dataset: object = None,
        processing_class: object = None,
        *others: object,
        window: str | None = None,
        **keywords: object,
    ) -> None:
        if window not in (None, "cached", "full"):
            raise OptionError(f"window is {window!r}. Choose from: cached, full.")
        self._window = window
        keep_few_kernels()
        older_name = keywords.pop("tokenizer", None)
        processing_class = older_name if processing_class is None else processing_class
        args = copy.copy(args or transformers.TrainingArguments("tmp_trainer"))
        if args.deepspeed or args.fsdp:
            raise OptionError("eartune.hf.Trainer does not shard models. Leave out `deepspeed` and `fsdp`.")
        if args.accelerator_config.dispatch_batches is None:
            # Dispatching joins the processes' batches of a stream, which fails when each has its own length.
            args.accelerator_config = replace(args.accelerator_config, dispatch_batches=False)
        if (args.metric_for_best_model or "").split("_")[-1] in ("wer", "cer") and args.greater_is_better:
            # transformers takes every metric but the loss for a score, and would keep the worst checkpoint.
            args.greater_is_better = False
            note(f"A lower {args.metric_for_best_model} is better, so greater_is_better is set to False.")
        if isinstance(eval_dataset, Iterator):  # it is read at every evaluation
            eval_dataset = list(eval_dataset)
        if model is not None:
            inner_model(model)  # refuses anything else, before the stock Trainer trips over it
        self._processor = find_processor(data_collator, processing_class)
        super().__init__(
            model, args, data_collator, None, eval_dataset, processing_class, *others, **keywords
        )

        # With these the stock loop divides by the number of micro-batches, which `compute_loss` counts on.
        self.model_accepts_loss_kwargs = False
        self._mean_count: float | None = None
        self._decoding: dict[str, int] = {}
        self._processes = Processes(args.process_index, args.world_size, args.device)
        if args.n_gpu > 1:
            warn("Only the first GPU is used. Launch the script with torchrun or accelerate to use them all.")
        if (generation := getattr(args, "generation_config", None)) is not None:
            self.model.generation_config = transformers.Seq2SeqTrainer.load_generation_config(generation)
        if data_collator is None:
            self.data_collator = Collator(self.model, self._processor)
        if isinstance(self.data_collator, Collator):
            args.remove_unused_columns = False
        self.train_dataset = as_dataset(train_dataset, self.data_collator, training=True)
        if train_dataset is not None and not hasattr(self.train_dataset, "__len__") and args.max_steps <= 0:
            raise OptionError("The training rows are a stream of unknown length, so max_steps must be set.")
        self._adopted = self._adopt()

    @property
    def _family(self) -> Family:
        if self._adopted.model is not inner_model(self.model):  # `model_init` made another
            self._adopted = self._adopt()
        return self._adopted

    @property
    def _has_own_loss(self) -> bool:
        """Whether the loss is the family's, and not one that needs the stock model's output."""
        return self.compute_loss_func is None and self.label_smoother is None

    def _adopt(self) -> Family:
        model = inner_model(self.model)
        if any(weight.requires_grad and weight.dtype == torch.float16 for weight in model.parameters()):
            note("The model's weights are float16, in which small updates vanish, so they become float32.")
            model.float()
        family = adopt(self.model, self._processor)
        DecodeOptions(window=self._window).require_applicable(family.traits, "Trainer")
        if isinstance(family.learner, CachesPadding):
            family.learner.window = self._window or "cached"
        stored = model.dtype if model.dtype in HALF_TYPES.values() else None
        family.network.autocast_dtype = HALF_TYPES.get(self.accelerator.mixed_precision, stored)
        collator, rows = self.data_collator, self.train_dataset
        if isinstance(collator, Collator):
            collator._serve(family)
            if is_indexed(rows):
                # In this process, so that what is learnt from the first rows holds in every loader process.
                if isinstance(family.learner, LearnsClasses):
                    labels = (read.example.label for read in collator._read_all(rows))
                    family.learner.name_classes(label for label in labels if label is not None)
                if first := [rows[index] for index in range(min(FIRST_ROWS, len(rows)))]:
                    collator(first)
        return family

    # Training

    def get_train_dataloader(self) -> DataLoader[Batch]:
        self._adopted = self._family  # the collator must serve this run's model before it is handed out
        return super().get_train_dataloader()

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        rows = self.train_dataset if train_dataset is None else train_dataset
        args, collator = self.args, self.data_collator
        measured = args.length_column_name in (getattr(rows, "column_names", None) or ())
        if (
            args.train_sampling_strategy != "group_by_length"
            or measured
            or not isinstance(collator, Collator)
        ):
            return super()._get_train_sampler(rows)
        # The stock sampler cannot measure raw rows, and takes every (1, T) row to be of length one.
        lengths = [collator._batcher.length(read) for read in collator._read_all(rows)]
        return LengthGroupedSampler(args.train_batch_size * args.gradient_accumulation_steps, lengths=lengths)

    def get_batch_samples(
        self, epoch_iterator: Iterator[Batch], num_batches: int, device: torch.device
    ) -> Any:
        batches, items = super().get_batch_samples(epoch_iterator, num_batches, device)
        for batch in batches:
            if "labels" not in batch:
                raise DataError(
                    "The training rows have no transcript or label, so the batch has no `labels`."
                )
            if not isinstance(self.data_collator, Collator):
                read_references(self._family, batch["labels"])
        (count,) = self._processes.all_reduce(
            [sum(count_labels(batch["labels"], self._family) for batch in batches)]
        )
        if self._has_own_loss:
            refresh_state(self._family.learner, self.state.global_step, self._processes)
        self._mean_count = count / (max(len(batches), 1) * self._processes.size)
        return batches, items

    def compute_loss(
        self,
        model: nn.Module,
        inputs: Batch,
        return_outputs: bool = False,
        num_items_in_batch: Tensor | None = None,
    ) -> Any:
        """The summed loss over the labels of the whole update, however it is split."""
        family, labels = self._family, inputs["labels"]
        own_loss = self._has_own_loss
        outputs = model(**inputs) if return_outputs or not own_loss else None
        if self.compute_loss_func is not None:
            loss = self.compute_loss_func(outputs, labels, num_items_in_batch=num_items_in_batch)
            if model.training and num_items_in_batch is not None and self.args.average_tokens_across_devices:
                loss = loss * self._processes.size
        else:
            count = count_labels(labels, family)
            with family.network.autocast():
                total = (
                    family.learner.loss(dict(inputs)).total
                    if own_loss
                    else self._smoothed(outputs, labels) * count
                )
            loss = total / (self._mean_count if model.training and self._mean_count else count)
        return (loss, outputs) if return_outputs else loss

    def _smoothed(self, outputs: Any, labels: Tensor) -> Tensor:
        if outputs["logits"].shape[:-1] != labels.shape:
            raise OptionError("label_smoothing_factor does not apply to CTC or to transducers. Leave it out.")
        return self.label_smoother({"logits": outputs["logits"]}, labels)

    def training_step(
        self, model: nn.Module, inputs: Batch, num_items_in_batch: Tensor | None = None
    ) -> Tensor:
        with attention_for_any_shape():
            loss = super().training_step(model, inputs, num_items_in_batch)
        if self._processes.size > 1 and self.accelerator.sync_gradients:
            average_gradients(self.model, self._processes)
        return loss

    # Scoring

    def get_eval_dataloader(self, eval_dataset: object = None) -> DataLoader[Batch]:
        if eval_dataset is None:
            eval_dataset = self.eval_dataset
        elif isinstance(eval_dataset, str) and isinstance(self.eval_dataset, Mapping):
            eval_dataset = self.eval_dataset.get(eval_dataset, eval_dataset)
        if eval_dataset is None:
            raise OptionError("There is nothing to evaluate on. Pass an eval_dataset.")
        return self.get_test_dataloader(eval_dataset)

    def get_test_dataloader(self, test_dataset: object) -> DataLoader[Batch]:
        return scoring_loader(
            test_dataset, self.data_collator, self.args, self._processes, self._family.model
        )

    def evaluate(
        self,
        eval_dataset: object = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
        **decoding: int,
    ) -> dict[str, float]:
        """`num_beams` is taken as `Seq2SeqTrainer` takes it."""
        return self._decoded(decoding, super().evaluate, eval_dataset, ignore_keys, metric_key_prefix)

    def predict(
        self,
        test_dataset: object,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "test",
        **decoding: int,
    ) -> PredictionOutput:
        return self._decoded(decoding, super().predict, test_dataset, ignore_keys, metric_key_prefix)

    def _decoded(self, decoding: dict[str, int], method: Any, *arguments: Any) -> Any:
        if unknown := sorted(decoding.keys() - {"num_beams", "max_length", "max_new_tokens"}):
            raise OptionError(
                f"Decoding takes num_beams, and not {', '.join(unknown)}. "
                "Set a language and task on the processor, or give them in the rows."
            )
        before = self._decoding
        self._decoding = {**before, **decoding}  # a dict of data sets comes back here once for each
        try:
            return method(*arguments)
        finally:
            self._decoding = before

    def prediction_step(
        self,
        model: nn.Module,
        inputs: Batch,
        prediction_loss_only: bool,
        ignore_keys: list[str] | None = None,
    ) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        batch = {name: value.to(self.args.device) for name, value in inputs.items() if torch.is_tensor(value)}
        if "labels" in batch and not isinstance(self.data_collator, Collator):
            if batch["labels"].ndim == 1 and set(batch["labels"].tolist()) <= set(UNLABELLED):
                del batch["labels"]
            else:
                read_references(self._family, batch["labels"])  # refuses what the loss would fail on
        labels, loss = batch.get("labels"), None
        if labels is not None:
            with torch.no_grad():
                items = (labels != IGNORED).sum()
                loss = self.compute_loss(model, dict(batch), num_items_in_batch=items).detach().mean()
        if prediction_loss_only:
            return loss, None, None
        return loss, self._predict(batch), labels

    def _predict(self, batch: Batch) -> Tensor:
        """Class logits, or ids for `decode_labels` padded with `IGNORED`."""
        network = self._family.network
        if self._family.traits.classifies:
            with torch.no_grad(), network.autocast():
                return network(batch).float()
        assert isinstance(network, TakesFeatures)
        beams = self._decoding.get("num_beams") or getattr(self.args, "generation_num_beams", None) or 1
        found = self._family.predict(
            network.inputs_of(batch), DecodeOptions(beams=beams, window=self._window, logits=True)
        )
        return padded_labels([row.tokens for row in found]).to(network.device)

    def evaluation_loop(
        self,
        dataloader: DataLoader[Batch],
        description: str,
        prediction_loss_only: bool | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> EvalLoopOutput:
        # `prediction_loss_only` says here only that there is no `compute_metrics` to keep arrays for.
        evaluation = Evaluation(self, self._family, self._processes, keeps_arrays=not prediction_loss_only)
        tokenizer = self._processor.tokenizer
        pad_id = tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id
        with attention_for_any_shape():
            return evaluation.run(dataloader, metric_key_prefix, pad_id)

    # Saving

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        super()._load_optimizer_and_scheduler(checkpoint)
        if checkpoint and (path := Path(checkpoint) / LEARNER_STATE).is_file():
            restore_state(self._family.learner, load_file(path))

    def save_model(self, output_dir: PathLike | None = None, _internal_call: bool = False) -> None:
        """A folder that plain transformers loads. A peft model's checkpoints hold its adapter, for resuming."""
        folder = Path(output_dir or self.args.output_dir)
        if self.args.should_save:
            folder.mkdir(parents=True, exist_ok=True)
            if self.processing_class is not None:
                self.processing_class.save_pretrained(folder)
            if is_peft(self.model) and (_internal_call or getattr(self.model, "is_quantized", False)):
                save_adapter(self.model, self._processor, folder)
            else:
                save_complete(self.model, self._family, self._processor, folder)
            if _internal_call and (state := state_of(self._family.learner)):
                save_file(state, folder / LEARNER_STATE)
            torch.save(self.args, folder / TRAINING_ARGS_NAME)
        if self.args.push_to_hub and not _internal_call:
            self.push_to_hub(commit_message="Model save", revision=self.args.hub_revision)
