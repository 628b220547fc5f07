"""Whisper as a family: fitted and packed windows on the stock model's weights."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from eartune.audio.clip import describe
from eartune.data.example import Example, Problem
from eartune.data.plan import Unit
from eartune.decoding.search import Stepper
from eartune.errors import ModelError
from eartune.families.base import DataSize, Family, Item, Loss, Recipe
from eartune.families.predictor import Input, Traits
from eartune.families.whisper import adapting, windows
from eartune.families.whisper.network import LogMel, NetworkStepper, WhisperNetwork
from eartune.families.whisper.prompts import Prompts
from eartune.families.whisper.recipe import whisper_recipe
from eartune.families.whisper.targets import mask_time, target_tokens
from eartune.families.whisper.transcriber import Transcriber, pad_to_window
from eartune.families.whisper.windows import FRAME, FULL_WINDOW
from eartune.models.batch import IGNORED, Batch
from eartune.models.source import Source, quiet
from eartune.options import DecodeOptions, LoadOptions, Seconds, TrainSettings
from eartune.prediction import Prediction, Word
from eartune.progress import note

# A model that has had fewer updates than this has not learnt short windows, and is still decoded at 30 s.
STEPS_TO_LEARN_WINDOWS = 20


class WhisperFamily(Family):
    may_ignore_audio = True

    def __init__(self, model: Any, tokenizer: Any, extractor: Any | None) -> None:
        super().__init__(model)
        config = model.config
        if config.max_source_positions * FRAME != FULL_WINDOW or config.activation_function != "gelu":
            raise ModelError(
                "This Whisper was altered: eartune needs the stock 30 s window and GELU activation."
            )
        if extractor is None or extractor.feature_size != config.num_mel_bins:
            extractor = transformers.WhisperFeatureExtractor(feature_size=config.num_mel_bins)
        self.tokenizer, self.extractor = tokenizer, extractor
        self.log_mel = LogMel(extractor)
        self.prompts = Prompts(tokenizer, config, model.generation_config)
        self.fits_windows = False  # in training
        self.is_prepared = False

    @classmethod
    def recognises(cls, config: Any, options: LoadOptions) -> bool:
        if config.model_type == "whisper" and (options.decoder or options.length_adapter):
            raise ModelError(
                "Whisper has a decoder of its own. --decoder and --length-adapter go with a wav2vec2-family encoder."
            )
        return bool(config.model_type == "whisper")

    @classmethod
    def load(cls, source: Source, options: LoadOptions) -> Self:
        model, _ = source.load_model(transformers.WhisperForConditionalGeneration)
        if not options.weights:
            with suppress(OSError):  # an old checkpoint has none, and what config.json implies serves
                model.generation_config = transformers.GenerationConfig.from_pretrained(source.name)
        return cls(model, source.load_tokenizer(), source.find_feature_extractor())

    @classmethod
    def wrap(cls, model: Any, processor: Any) -> Self:
        tokenizer = getattr(processor, "tokenizer", processor)
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise ModelError("Whisper's labels need its tokenizer: pass the WhisperProcessor.")
        family = cls(model, tokenizer, getattr(processor, "feature_extractor", None))
        prompts = family.prompts
        # The usual script names the language on the processor, and builds its labels with it.
        named = Example(language=getattr(tokenizer, "language", None), task=getattr(tokenizer, "task", None))
        prompts.language, prompts.task = prompts.settle(named)
        prompts.record.fitted = None  # Trainer goes on with 30 s windows only
        model.model.encoder.embed_positions.requires_grad_(False)
        return family

    def save(self, folder: Path) -> None:
        adapting.write_generation_config(self.prompts, self.model)
        with quiet():
            for part in (self.model, self.tokenizer, self.extractor):
                part.save_pretrained(folder)

    def exportable(self) -> Any:
        from eartune.families.whisper.export import exportable

        return exportable(self)

    @property
    def traits(self) -> Traits:
        language, task = self.prompts.language, self.prompts.task
        return Traits("Whisper", "speech", FULL_WINDOW, language=language, task=task, times_words=True)

    @property
    def network(self) -> WhisperNetwork:
        return WhisperNetwork(self.model)

    def faults(self, example: Example, settings: TrainSettings) -> Iterator[Problem]:
        prompts = self.prompts
        if example.audio is not None and (example.seconds or 0) > FULL_WINDOW + FRAME / 2:
            what = (
                f"{describe(example.audio)} lasts {example.seconds:.1f} s, and Whisper hears 30 s at a time."
            )
            yield Problem.error(example, "too_long", what, _SEGMENT)
        # Capitals take far more tokens than the lower case that an all-capitals corpus is trained in.
        text = example.text.lower() if example.text.isupper() and not self.is_prepared else example.text
        if (tokens := len(prompts.spell(text))) > prompts.room:
            total = tokens + prompts.max_tokens - prompts.room
            what = f"The text is {total} tokens with its prefix, and Whisper takes {prompts.max_tokens}."
            yield Problem.error(example, "too_many_tokens", what, _SEGMENT)
        if refusal := prompts.refusal(example.language, example.task, may_stand_in=not self.is_prepared):
            yield Problem.error(example, "unknown_language", refusal)

    def input_faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        return self.prompts.faults(example, options)

    def decode_labels(self, ids: Sequence[int]) -> str:
        return self.prompts.read_labels(ids)

    def settle(self, examples: Sequence[Example], settings: TrainSettings) -> TrainSettings:
        with torch.inference_mode(), self.autocast():
            settings = adapting.settle_language(_TorchTranscriber(self), examples, settings)
        return replace(settings, window="full" if settings.window == "full" else "fitted")

    def recipe(self, size: DataSize, settings: TrainSettings) -> Recipe:
        return whisper_recipe(self.model.config.d_model, size, settings)

    def prepare(self, examples: Sequence[Example], settings: TrainSettings, steps: int) -> None:
        prompts = self.prompts
        self.is_prepared, self.fits_windows = True, settings.window != "full"
        if prompts.multilingual:
            prompts.language, prompts.task = settings.language, settings.task or "transcribe"
        if adapting.is_all_capitals(examples):
            prompts.lower_case = True
            note(
                "The transcripts are all capitals, which Whisper never writes, so it learns them in lower case."
            )
        adapting.allow_what_is_taught(prompts, examples)

        prompts.record.fitted = None
        if self.fits_windows and steps >= STEPS_TO_LEARN_WINDOWS:
            # The odd outlier does not teach the model windows of its length.
            shortest, longest = np.quantile([example.seconds or 0.0 for example in examples], [0.01, 0.99])
            prompts.record.fitted = (windows.training_window(shortest), windows.training_window(longest))
        self.model.model.encoder.embed_positions.requires_grad_(False)  # `from_pretrained` thaws it
        if settings.dropout is not None:
            for layer in (*self.model.model.encoder.layers, *self.model.model.decoder.layers):
                layer.dropout = settings.dropout

    def frozen_part(self) -> list[torch.nn.Module]:
        return [self.model.model.encoder]

    def lora_targets(self) -> list[str]:
        kinds = ("q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2")
        return [name for name, _ in self.model.named_modules() if name.endswith(kinds)]

    def allows_speed(self, example: Example, speed: float) -> bool:
        return (example.seconds or 0.0) / speed <= FULL_WINDOW

    def arrange(self, units: list[Unit], rng: np.random.Generator, updates: int) -> list[Unit]:
        return windows.pack(units, self.prompts, rng, updates) if self.fits_windows else units

    def fit(self, update: list[Unit]) -> list[Unit]:
        if not self.fits_windows:
            return [replace(unit, window=FULL_WINDOW) for unit in update]
        fitted = [unit for unit in update if unit.window is not None]
        window = math.inf
        for unit in sorted((unit for unit in update if unit.window is None), key=lambda unit: -unit.length):
            # Clips share the longest one's window, until it would be mostly waste for them.
            own = windows.training_window(unit.length)
            if window > max(own + 1.0, own * 1.15):
                window = own
            fitted.append(replace(unit, window=window))
        return fitted

    def activation_bytes(self, extent: float) -> float:
        config = self.model.config
        frames, tokens = extent / FRAME, min(8 + 6 * extent, config.max_target_positions)
        encoder = 0 if self.encoder_frozen else config.encoder_layers * 17 + 8
        per_frame = (encoder + 2 * config.decoder_layers) * config.d_model
        per_token = 22 * config.decoder_layers * config.d_model + 3 * config.vocab_size
        return 4 * (frames * per_frame + tokens * per_token)

    def collate(self, items: Sequence[Item], device: torch.device) -> Batch:
        targets = [torch.tensor(target_tokens(item.unit, self.prompts)) for item in items]
        # Padding is told by position, because the pad and end tokens share an id.
        batch = {
            "decoder_input_ids": pad_sequence([row[:-1] for row in targets], True, self.prompts.end).to(
                device
            ),
            "labels": pad_sequence([row[1:] for row in targets], True, IGNORED).to(device),
        }
        if clips := [item.samples for item in items if item.samples is not None]:
            features = self.features(pad_to_window(clips, items[0].unit.window or FULL_WINDOW), device)
            batch["input_features"] = mask_time(features, [item.unit for item in items])
        return batch

    def features(self, samples: Tensor, device: torch.device) -> Tensor:
        with torch.autocast(device.type, enabled=False):
            return self.log_mel.to(device)(samples.to(device))

    def loss(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Loss:
        labels, tokens = batch["labels"], batch.get("decoder_input_ids")
        if tokens is None:
            labels, tokens = self._shifted(labels)
        network = self.network
        source = batch["input_features"] if encoded is None else torch.stack(list(encoded))
        recompute = self.model.model.decoder.layers[0].gradient_checkpointing
        states = network.hidden_states(
            source, tokens, encoded is not None, recompute and torch.is_grad_enabled()
        )
        labelled = labels != IGNORED
        logits = network.project(states[labelled])
        return Loss(cross_entropy(logits.float(), labels[labelled], reduction="sum"), len(logits))

    def _shifted(self, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Labels and decoder inputs with one start token, whether or not a user's collator removed it."""
        if bool((labels[:, 0] == self.prompts.start).all()):
            labels = labels[:, 1:]
        tokens = torch.cat([torch.full_like(labels[:, :1], self.prompts.start), labels[:, :-1]], 1)
        return labels, tokens.masked_fill(tokens == IGNORED, self.prompts.end)

    def encode(self, batch: Batch) -> list[Tensor]:
        return list(self.network.encode(batch["input_features"]))

    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        with torch.inference_mode(), self.autocast():
            return _TorchTranscriber(self).predict(inputs, options)

    def predict_batch(self, batch: Batch, options: DecodeOptions) -> Tensor:
        prompts, features = self.prompts, batch["input_features"]
        with torch.no_grad(), self.autocast():
            transcriber = _TorchTranscriber(self)
            encoded = transcriber.network.encode(features)
            prefixes = []
            for row in range(len(features)):
                labels = tuple(batch["labels"][row, :4].tolist()) if "labels" in batch else None
                language, task = prompts.settle(Example(label_ids=labels), options)
                prefixes.append(
                    prompts.prefix(language or transcriber.detect(encoded[row : row + 1], 1)[0], task)
                )
            found, _ = transcriber.generate(encoded, prefixes, [prompts.room] * len(features), options)
        rows = [[*prefix, *row.tokens, prompts.end] for prefix, row in zip(prefixes, found, strict=True)]
        return pad_sequence([torch.tensor(row) for row in rows], True, IGNORED).to(features.device)


_SEGMENT = "Cut it with `eartune segment`, or leave it out with --skip-bad."


class _TorchTranscriber(Transcriber):
    def __init__(self, family: WhisperFamily) -> None:
        super().__init__(family.prompts)
        self.family, self.network = family, family.network
        if family.device.type != "cpu":
            self.seconds_at_once = math.inf  # the prediction path halves a batch that does not fit

    def encode(self, samples: Tensor) -> Tensor:
        features = self.family.features(samples, self.family.device)
        # A CPU is fastest on about a window's worth at a time, whose activations stay in its cache.
        rows = max(1, 3000 // features.shape[2]) if features.is_cpu else len(features)
        return torch.cat([self.network.encode(part) for part in features.split(rows)])

    def stepper(self, encoded: Tensor) -> Stepper:
        return NetworkStepper(self.network, encoded)

    def time_words(
        self,
        encoded: Tensor,
        row: int,
        prefix: list[int],
        tokens: list[int],
        words: list[tuple[Word, int]],
        seconds: Seconds,
    ) -> tuple[Word, ...]:
        from eartune.families.whisper import timing

        return timing.time_words(self.family, encoded[row], prefix, tokens, words, seconds)
