"""The training peers: transformers' Trainer, as a careful user sets it up."""

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from transformers import (
    AutoFeatureExtractor,
    AutoModelForCTC,
    AutoModelForSequenceClassification,
    AutoProcessor,
    AutoTokenizer,
    DataCollatorWithPadding,
    ParakeetForTDT,
    PrinterCallback,
    SpeechEncoderDecoderModel,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    WhisperForConditionalGeneration,
    set_seed,
)
from transformers.trainer_pt_utils import get_length_grouped_indices

from benchmarks.job import RATE, Job, Row, read_audio, read_rows, seconds_of
from benchmarks.meters import UpdateMeter, clock, wake

Features = dict[str, Any]


@dataclass
class Recipe:
    model: Any
    processor: Any
    features: Callable[[Row], Features]
    collate: Callable[[list[Features]], Any]
    length: Callable[[Row], float]  # without padding, in values of the model's input


def padded_labels(batch: list[Features]) -> torch.Tensor:
    labels = [torch.tensor(features["labels"]) for features in batch]
    return torch.nn.utils.rnn.pad_sequence(labels, batch_first=True, padding_value=-100)


def mel_values(processor: Any) -> Callable[[Row], float]:
    extractor = processor.feature_extractor
    return lambda row: seconds_of(row) * RATE / extractor.hop_length * extractor.feature_size


def whisper(job: Job, dtype: torch.dtype = torch.float32) -> Recipe:
    processor = AutoProcessor.from_pretrained(job.model)
    processor.tokenizer.set_prefix_tokens(language="en", task="transcribe")
    model = WhisperForConditionalGeneration.from_pretrained(job.model, dtype=dtype)
    model.generation_config.update(language="en", task="transcribe", forced_decoder_ids=None)
    model.model.encoder.embed_positions.requires_grad_(False)

    def features(row: Row) -> Features:
        mel = processor.feature_extractor(read_audio(row["audio"]), sampling_rate=RATE, return_tensors="pt")
        # Whisper was trained on a leading space and never on capitals. The model adds the start token.
        labels = processor.tokenizer(" " + row["text"].lower()).input_ids[1:]
        return {"input_features": mel.input_features[0], "labels": labels}

    def collate(batch: list[Features]) -> Features:
        mels = torch.stack([features["input_features"] for features in batch])
        return {"input_features": mels, "labels": padded_labels(batch)}

    return Recipe(model, processor, features, collate, mel_values(processor))


def waveform_recipe(job: Job, model: Any, encoder: Any, spell: Callable[[str], list[int]]) -> Recipe:
    extractor = AutoFeatureExtractor.from_pretrained(job.model)
    model.freeze_feature_encoder()
    torch.nn.init.uniform_(encoder.masked_spec_embed)  # wav2vec2-base-960h has none, and would train to NaN

    def features(row: Row) -> Features:
        values = extractor(read_audio(row["audio"]), sampling_rate=RATE).input_values[0]
        return {"input_values": values, "labels": spell(row["text"])}

    def collate(batch: list[Features]) -> Features:
        inputs = extractor.pad(
            {"input_values": [features["input_values"] for features in batch]}, return_tensors="np"
        )
        return {name: torch.from_numpy(value) for name, value in inputs.items()} | {
            "labels": padded_labels(batch)
        }

    return Recipe(model, extractor, features, collate, lambda row: seconds_of(row) * RATE)


def ctc(job: Job) -> Recipe:
    tokenizer = AutoTokenizer.from_pretrained(job.model)
    model = AutoModelForCTC.from_pretrained(job.model, ctc_loss_reduction="mean", ctc_zero_infinity=True)
    return waveform_recipe(job, model, model.base_model, lambda text: tokenizer(text.upper()).input_ids)


def encoder_decoder(job: Job) -> Recipe:
    tokenizer = AutoTokenizer.from_pretrained(job.decoder)
    model = SpeechEncoderDecoderModel.from_encoder_decoder_pretrained(job.model, job.decoder)
    model.config.decoder_start_token_id = tokenizer.cls_token_id
    model.config.pad_token_id = tokenizer.pad_token_id
    model.encoder.requires_grad_(not job.frozen)
    return waveform_recipe(job, model, model.encoder, lambda text: tokenizer(text).input_ids[1:])


def transducer(job: Job) -> Recipe:
    processor = AutoProcessor.from_pretrained(job.model)
    model = ParakeetForTDT.from_pretrained(job.model, dtype=torch.float32)

    def features(row: Row) -> Features:
        found = processor(read_audio(row["audio"]), row["text"], sampling_rate=RATE)
        return {name: value[0] for name, value in found.items()}

    def collate(batch: list[Features]) -> Features:
        padding = dict.fromkeys(("labels", "decoder_input_ids"), model.config.pad_token_id)
        return {
            name: torch.nn.utils.rnn.pad_sequence([row[name] for row in batch], True, padding.get(name, 0))
            for name in batch[0]
        }

    return Recipe(model, processor, features, collate, mel_values(processor))


def classifier(job: Job) -> Recipe:
    tokenizer = AutoTokenizer.from_pretrained(job.model)
    labels = sorted({row["label"] for row in read_rows(job.table)})
    model = AutoModelForSequenceClassification.from_pretrained(job.model, num_labels=len(labels))
    model.base_model.requires_grad_(not job.frozen)

    def features(row: Row) -> Features:
        return {**tokenizer(row["text"]), "label": labels.index(row["label"])}

    collate = DataCollatorWithPadding(tokenizer)
    return Recipe(model, tokenizer, features, collate, lambda row: len(features(row)["input_ids"]))


class LazyRows(torch.utils.data.Dataset):
    def __init__(self, rows: list[Row], features: Callable[[Row], Features]) -> None:
        self.rows, self.features = rows, features

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Features:
        return self.features(self.rows[index])


class ByLength(torch.utils.data.Sampler):
    """Trainer's grouping as it is on a large corpus. Left to itself it hardly groups a few dozen rows."""

    def __init__(self, lengths: list[float], batch_size: int) -> None:
        self.lengths, self.batch_size = lengths, batch_size

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[int]:
        return iter(get_length_grouped_indices(self.lengths, self.batch_size, mega_batch_mult=50))


class SampledTrainer(Trainer):
    sampler: ByLength | None = None

    def _get_train_sampler(self, *arguments: Any) -> Any:
        return self.sampler or super()._get_train_sampler(*arguments)


class Stopwatch(TrainerCallback):
    """Runs from the first forward pass, so Trainer's start-up and that of its loaders are left out."""

    def __init__(self, job: Job, model: Any) -> None:
        self.job = job
        self.start = self.end = 0.0
        self.padded_length = 0
        model.register_forward_pre_hook(self._on_forward, with_kwargs=True)

    def _on_forward(self, model: Any, _: Any, inputs: Features) -> None:
        self.start = self.start or clock(self.job)
        name = model.main_input_name if model.main_input_name in inputs else "input_values"
        self.padded_length += inputs[name].numel()

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self.end = clock(self.job)


def train(
    job: Job, make: Callable[[Job], Recipe], grouped: bool = False, save: bool = False
) -> dict[str, Any]:
    set_seed(job.seed)
    torch.backends.cuda.enable_cudnn_sdp(False)  # as eartune does: it builds a kernel for each new shape
    wake(job)
    recipe, rows = make(job), read_rows(job.table)
    lengths = [recipe.length(row) for row in rows]

    # A GPU leaves the cores free to load audio ahead. On a CPU it is quicker to do it once, beforehand.
    workers = min(8, os.cpu_count() or 1) if job.on_gpu and "audio" in rows[0] else 0
    start = clock(job)
    dataset = LazyRows(rows, recipe.features) if workers else [recipe.features(row) for row in rows]
    preparing = clock(job) - start if "audio" in rows[0] else 0.0  # eartune tokenises in its untimed audit

    arguments = TrainingArguments(
        output_dir=str(job.out),
        per_device_train_batch_size=job.batch_size,
        num_train_epochs=job.epochs,
        learning_rate=job.lr,
        warmup_steps=math.ceil(0.1 * job.epochs * len(rows) / job.batch_size),
        optim="adamw_torch_fused",
        bf16=job.on_gpu,
        use_cpu=not job.on_gpu,
        seed=job.seed,
        dataloader_num_workers=workers,
        dataloader_persistent_workers=workers > 0,
        dataloader_pin_memory=job.on_gpu,
        remove_unused_columns=False,
        logging_nan_inf_filter=False,  # it waits for the GPU at every step
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    meter, stopwatch = UpdateMeter(job), Stopwatch(job, recipe.model)
    trainer = SampledTrainer(
        recipe.model, arguments, data_collator=recipe.collate, train_dataset=dataset, callbacks=[stopwatch]
    )
    trainer.remove_callback(PrinterCallback)
    trainer.sampler = ByLength(lengths, job.batch_size) if grouped else None
    loss = trainer.train().training_loss
    if not math.isfinite(loss):
        raise RuntimeError(f"The peer's loss is {loss}, so its time would mean nothing.")
    if save:
        recipe.model.config.use_cache = True  # Trainer turns it off
        recipe.model.save_pretrained(job.out / "model")
        recipe.processor.save_pretrained(job.out / "model")
    return meter.figures() | {
        "seconds": preparing + stopwatch.end - stopwatch.start,
        "padding": 1 - job.epochs * sum(lengths) / stopwatch.padded_length,
    }
