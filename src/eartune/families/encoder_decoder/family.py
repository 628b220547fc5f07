"""A speech encoder-decoder as a family."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import torch
import transformers
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers.pytorch_utils import Conv1D

from eartune.data.example import Example, Problem
from eartune.decoding.search import Hypothesis, search, token_limit
from eartune.errors import ModelError, OptionError
from eartune.families.base import DataSize, Family, Item, Loss, Recipe
from eartune.families.encoder_decoder.decoder import CachedStepper, Memory, TextDecoder, require_decoder
from eartune.families.encoder_decoder.joining import join
from eartune.families.encoder_decoder.recipe import encoder_decoder_recipe
from eartune.families.encoder_decoder.tokens import SEGMENT, mend_ids
from eartune.families.predictor import Input, Traits
from eartune.models.batch import IGNORED, Batch
from eartune.models.source import Source, quiet
from eartune.models.wav2vec2.encoder import (
    MASK_EMBEDDING,
    Frames,
    SpeechEncoder,
    require_supported,
    set_dropout_rates,
)
from eartune.options import DecodeOptions, LoadOptions, TrainSettings
from eartune.prediction import Prediction
from eartune.progress import note, warn

MODEL_TYPE = "speech-encoder-decoder"
MAX_SECONDS = 30.0  # longer audio is cut before it is transcribed, so it is not trained on either
TOKENS_PER_SECOND = 6  # generous for speech; only to estimate memory


class EncoderDecoderFamily(Family):
    may_ignore_audio = True

    def __init__(self, model: Any, tokenizer: Any, extractor: Any | None) -> None:
        super().__init__(model)
        self.encoder = SpeechEncoder(model.encoder, extractor)
        self.decoder = TextDecoder(model.decoder)
        self.tokenizer = tokenizer
        self.tokens, self._mended = mend_ids(model, tokenizer, self.decoder.positions)
        self._is_new = False  # joined just now, and not yet trained
        self._is_prepared = False
        self._new_parts: list[nn.Module] = []
        self._has_warned_of_unknown = False

    # Loading and saving

    @classmethod
    def recognises(cls, config: Any, options: LoadOptions) -> bool:
        return config.model_type == MODEL_TYPE or options.decoder is not None

    @classmethod
    def load(cls, source: Source, options: LoadOptions) -> Self:
        is_new = source.config.model_type != MODEL_TYPE
        if is_new:
            model, tokenizer, lacking = join(source, options)
        else:
            _check_saved(source, options)
            model, lacking = source.load_model(
                transformers.SpeechEncoderDecoderModel, may_lack=[MASK_EMBEDDING]
            )
            tokenizer = source.load_tokenizer()
        family = cls(model, tokenizer, source.find_feature_extractor())
        family.encoder.initialise_lacking(lacking)
        family._is_new = is_new
        family._new_parts = [
            module
            for name, module in model.named_modules()
            if (own := {key for key, _ in module.named_parameters(name)}) and own <= lacking
            if not any(module.children())
        ]
        return family

    @classmethod
    def wrap(cls, model: Any, processor: Any) -> Self:
        family = cls(
            model, getattr(processor, "tokenizer", processor), getattr(processor, "feature_extractor", None)
        )
        family.encoder.draws_masks = True
        if family._mended:
            note(f"Set in both the model's config and its generation config: {', '.join(family._mended)}.")
        return family

    def save(self, folder: Path) -> None:
        self.model.generation_config.max_length = self.decoder.positions  # or `generate` stops at 20 tokens
        features = self.encoder.features
        # Without a processor's file, AutoProcessor gives back the tokenizer alone.
        kind = transformers.Wav2Vec2BertProcessor if features.filter_banks else transformers.Wav2Vec2Processor
        with quiet():
            for part in (self.model, kind(features.extractor, self.tokenizer), features.extractor):
                part.save_pretrained(folder)

    def exportable(self) -> Any:
        from eartune.families.encoder_decoder.export import exportable

        return exportable(self)

    @property
    def traits(self) -> Traits:
        return Traits("Encoder-decoder", "speech", MAX_SECONDS, self.encoder.features.min_seconds)

    # Before training

    def faults(self, example: Example, settings: TrainSettings) -> Iterator[Problem]:
        yield from self.encoder.faults(example)
        if (example.seconds or 0.0) > MAX_SECONDS + self.encoder.features.frame_seconds / 2:
            what = (
                f"The audio lasts {example.seconds:.1f} s, and the model hears {MAX_SECONDS:.0f} s at a time."
            )
            yield Problem.error(example, "too_long", what, SEGMENT)
        # Capitals take far more tokens than the lower case that an all-capitals corpus is trained in.
        yield from self.tokens.faults(example, lower_case=example.text.isupper() and not self._is_prepared)

    def decode_labels(self, ids: Sequence[int]) -> str:
        ids = self.tokens.check_labels(ids)
        unknown = self.tokenizer.unk_token_id
        if unknown in ids and unknown != self.tokens.end and not self._has_warned_of_unknown:
            self._has_warned_of_unknown = True
            warn(f"Some labels hold {self.tokenizer.unk_token}. What it stood for is lost and left out.")
        return self.tokens.text(ids)

    def can_score(self, examples: Sequence[Example]) -> bool:
        return not self._is_new or self._is_prepared

    def recipe(self, size: DataSize, settings: TrainSettings) -> Recipe:
        weights = sum(parameter.numel() for parameter in self.model.parameters())
        return encoder_decoder_recipe(weights, self._is_new, size, settings)

    def prepare(self, examples: Sequence[Example], settings: TrainSettings, steps: int) -> None:
        self._is_prepared = True
        if self._is_new:
            note(
                "The decoder's cross-attention starts untrained on speech, and needs much data: think of a "
                "hundred hours for open speech. With less, CTC (leave --decoder out) or Whisper does better."
            )
        capitals = " ".join(example.text for example in examples).isupper()
        if capitals and self.tokens.spell("A") != self.tokens.spell("a"):
            self.tokens.lower_case = True
            note("The transcripts are all capitals, which the decoder rarely saw, so it learns lower case.")
        self.encoder.freeze_front_end()
        if settings.freeze == "encoder":
            # The mask embedding belongs to no part, and a frozen encoder's input is never masked.
            for parameter in self.encoder.base.parameters(recurse=False):
                parameter.requires_grad_(False)
        if settings.dropout is not None:
            set_dropout_rates(self.model, settings.dropout)
            self.encoder.set_layer_drop(settings.dropout)

    def frozen_part(self) -> list[nn.Module]:
        return [part for part in self.encoder.base.children() if part is not self.encoder.adapter]

    def lora_targets(self) -> list[str]:
        body = self.model.decoder.base_model
        layers = {module for module in body.modules() if isinstance(module, nn.Linear | Conv1D)}
        if not self.encoder_frozen:
            layers.update(self.encoder.lora_layers())
        layers.difference_update(self._new_parts)
        return [name for name, module in self.model.named_modules() if module in layers]

    def new_parts(self) -> list[nn.Module]:
        return list(self._new_parts)

    # Planning

    def allows_speed(self, example: Example, speed: float) -> bool:
        seconds = (example.seconds or 0.0) / speed
        return seconds <= MAX_SECONDS and self.encoder.features.min_seconds * 2 <= seconds

    def activation_bytes(self, extent: float) -> float:
        decoder = self.decoder.activation_bytes(2 + TOKENS_PER_SECOND * extent, self.encoder.frames(extent))
        return self.encoder.activation_bytes(extent, self.encoder_frozen) + decoder

    # Learning

    def collate(self, items: Sequence[Item], device: torch.device) -> Batch:
        rows = [torch.tensor([*self.tokens.spell(item.unit.example.text), self.tokens.end]) for item in items]
        # Padding is told by position, because GPT-2's pad and end tokens share an id.
        batch = {"labels": pad_sequence(rows, True, IGNORED).to(device)}
        if clips := [item.samples for item in items if item.samples is not None]:
            batch |= self.encoder.features.collate(clips, device, [item.unit.noise_seed for item in items])
        return batch

    def loss(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Loss:
        labels, tokens = batch["labels"], batch.get("decoder_input_ids")
        if tokens is None:
            labels, tokens = self._shifted(labels)
        memory = self._memory(self.encoder.listen(batch) if encoded is None else Frames.of(encoded))
        labelled = labels != IGNORED
        logits = self.decoder.project(self.decoder.states(tokens, memory)[labelled])
        return Loss(cross_entropy(logits, labels[labelled], reduction="sum"), len(logits))

    def _shifted(self, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Labels and decoder inputs with one start token, whether or not a user's collator removed it."""
        start = self.tokens.start
        if start != self.tokens.end and bool((labels[:, 0] == start).all()):
            labels = labels[:, 1:]
        tokens = torch.cat([torch.full_like(labels[:, :1], start), labels[:, :-1]], 1)
        return labels, tokens.masked_fill(tokens == IGNORED, self.tokens.pad)

    def encode(self, batch: Batch) -> list[Tensor]:
        return self.encoder.listen(batch).clips()

    def _memory(self, frames: Frames) -> Memory:
        frames = self.encoder.shorten(frames)
        projection = getattr(self.model, "enc_to_dec_proj", None)
        return Memory(frames.hidden if projection is None else projection(frames.hidden), frames.mask())

    # Predicting

    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        features = self.encoder.features
        predictions = [Prediction()] * len(inputs)
        if not (clips := features.audible([row.samples for row in inputs])):
            return predictions
        with torch.inference_mode(), self.autocast():
            found, logits = self._generate(features.collate(list(clips.values()), self.device), options)
        for place, row, first in zip(clips, found, logits, strict=True):
            predictions[place] = Prediction(
                self.tokens.text(row.tokens),
                self.tokens.words(row.tokens, row.log_probabilities),
                stopped=row.stopped,
                logits=first.cpu().numpy().copy() if options.logits else None,
            )
        return predictions

    def predict_batch(self, batch: Batch, options: DecodeOptions) -> Tensor:
        with torch.no_grad(), self.autocast():
            found, logits = self._generate(batch, options)
        tokens = self.tokens
        # An untrained decoder can emit ids that no text gives, which `decode_labels` would refuse.
        wordless = tokens.special | tokens.reserved
        rows = [
            [number for number in row.tokens if number < tokens.size and number not in wordless]
            for row in found
        ]
        framed = [torch.tensor([tokens.start, *row, tokens.end]) for row in rows]
        return pad_sequence(framed, True, IGNORED).to(logits.device)

    def _generate(self, batch: Batch, options: DecodeOptions) -> tuple[list[Hypothesis], Tensor]:
        """Each row's tokens, and the logits of its first step."""
        frames = self.encoder.listen(batch)
        stepper = CachedStepper(self.decoder, self._memory(frames))
        frame_seconds = self.encoder.features.frame_seconds
        limits = [token_limit(length * frame_seconds, self.tokens.room) for length in frames.lengths]
        prefix = torch.full((len(limits), 1), self.tokens.start, device=frames.hidden.device)
        found = search(stepper, prefix, self.tokens.end, limits, options.beams)
        assert stepper.first_logits is not None
        return found, stepper.first_logits


def _check_saved(source: Source, options: LoadOptions) -> None:
    if options.decoder:
        raise ModelError(f"{source.name} has a decoder of its own. Leave --decoder out.")
    require_supported(source.config.encoder)
    require_decoder(source.config.decoder)
    if options.length_adapter and not getattr(source.config.encoder, "add_adapter", False):
        raise OptionError(f"{source.name} was joined without a length adapter. Leave --length-adapter out.")
