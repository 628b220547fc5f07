"""CTC as a family."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from eartune.data.example import Example, Problem
from eartune.errors import ModelError, OptionError
from eartune.families.base import DataSize, Family, Item, Loss, Recipe
from eartune.families.ctc.head import HeadPlan, make_head, plan_head, show
from eartune.families.ctc.languages import Languages
from eartune.families.ctc.loss import summed_loss
from eartune.families.ctc.reading import read_ids, read_words
from eartune.families.ctc.recipe import ctc_recipe, diagnose_blanks
from eartune.families.ctc.rows import frames_needed, length_faults, read_labels, unknown_characters
from eartune.families.ctc.vocabulary import Vocabulary
from eartune.families.predictor import Input, Traits
from eartune.models.batch import IGNORED, Batch
from eartune.models.source import Source, quiet
from eartune.models.wav2vec2.encoder import (
    ARCHITECTURES,
    Frames,
    SpeechEncoder,
    load_pretrained,
    require_supported,
    set_dropout_rates,
)
from eartune.options import DecodeOptions, LoadOptions, Seconds, TrainSettings
from eartune.prediction import Prediction
from eartune.progress import note, warn


class CtcFamily(Family):
    def __init__(self, model: Any, tokenizer: Any | None, extractor: Any | None, has_head: bool) -> None:
        super().__init__(model)
        self.encoder = SpeechEncoder(model.base_model, extractor)
        self.tokenizer = tokenizer if isinstance(tokenizer, transformers.Wav2Vec2CTCTokenizer) else None
        self.languages = Languages.of(model, self.tokenizer)
        self.lack: str | None = None  # why the model cannot transcribe yet
        if not has_head:
            self.lack = "The checkpoint has no CTC head"
        elif self.tokenizer is None:
            self.lack = "The checkpoint has no tokenizer of characters for its head"
        self._vocabulary = self._read_vocabulary()
        self._plan: HeadPlan | None = None
        self._is_fixed = False  # the vocabulary will gain no more characters
        self._language: str | None = None
        self._said: set[str] = set()

    # Loading and saving

    @classmethod
    def recognises(cls, config: Any, options: LoadOptions) -> bool:
        named = config.architectures or ()
        return config.model_type in ARCHITECTURES or any(name.endswith("ForCTC") for name in named)

    @classmethod
    def load(cls, source: Source, options: LoadOptions) -> Self:
        require_supported(source.config)
        if options.length_adapter:
            raise OptionError("--length-adapter shortens what a decoder reads, so it goes with --decoder.")
        source.config.vocab_size = source.config.vocab_size or len(Vocabulary.empty().tokens)
        model, lacking = load_pretrained(source, transformers.AutoModelForCTC, ["lm_head"])
        has_head = not any("lm_head" in key for key in lacking)
        family = cls(model, source.find_tokenizer(), source.find_feature_extractor(), has_head)
        family.encoder.initialise_lacking(lacking)
        return family

    @classmethod
    def wrap(cls, model: Any, processor: Any) -> Self:
        require_supported(model.config)
        tokenizer = getattr(processor, "tokenizer", processor)
        if not hasattr(model, "lm_head"):
            raise ModelError(f"{type(model).__name__} has no CTC head. Load it with AutoModelForCTC.")
        if not isinstance(tokenizer, transformers.Wav2Vec2CTCTokenizer):
            raise ModelError(
                f"A CTC model's labels need its Wav2Vec2CTCTokenizer, not a {type(tokenizer).__name__}. "
                "Pass the processor that holds it."
            )
        if model.lm_head.out_features < tokenizer.vocab_size:
            raise ModelError(
                f"The tokenizer has {tokenizer.vocab_size} tokens and the model's head only "
                f"{model.lm_head.out_features}. Load the model with vocab_size=len(tokenizer), "
                "and ignore_mismatched_sizes=True if it had a head before."
            )
        family = cls(model, tokenizer, getattr(processor, "feature_extractor", None), has_head=True)
        family._is_fixed, family.languages, family.encoder.draws_masks = True, None, True
        if model.config.pad_token_id != family.blank_id:
            note(
                f"The model's pad_token_id, which is its blank, is set to the tokenizer's: {family.blank_id}."
            )
            model.config.pad_token_id = family.blank_id
        return family

    def _read_vocabulary(self) -> Vocabulary | None:
        if self.tokenizer is None:
            return None
        if self.lack:
            return Vocabulary.read(self.tokenizer, max(self.tokenizer.get_vocab().values()) + 1, None)
        vocabulary = Vocabulary.read(
            self.tokenizer, self.model.lm_head.out_features, self.model.config.pad_token_id
        )
        if vocabulary.blank_id not in range(len(vocabulary.tokens)):
            raise ModelError(
                "The tokenizer's pad token, which is the blank, is not among the head's "
                f"{len(vocabulary.tokens)} outputs. Use the tokenizer that the model was trained with."
            )
        return vocabulary

    def save(self, folder: Path) -> None:
        with quiet():
            for part in (self.model, self.tokenizer, self.encoder.features.extractor):
                if part is not None:
                    part.save_pretrained(folder)

    def exportable(self) -> Any:
        from eartune.families.ctc.export import exportable

        return exportable(self)

    @property
    def traits(self) -> Traits:
        return Traits("CTC", "speech", min_seconds=self.encoder.features.min_seconds, times_words=True)

    # The vocabulary

    @property
    def vocabulary(self) -> Vocabulary:
        if self.lack or self._vocabulary is None:
            raise ModelError(
                f"{self.lack}, so it cannot transcribe. Fine-tune it with `eartune train` first, or, if it "
                "was fine-tuned already, name its tokenizer with --tokenizer."
            )
        return self._vocabulary

    @property
    def blank_id(self) -> int:
        return self.vocabulary.blank_id

    @property
    def delimiter_id(self) -> int | None:
        """None where the vocabulary has no space, as some for Chinese do."""
        return self.vocabulary.ids.get(" ")

    @property
    def frame_seconds(self) -> Seconds:
        return self.encoder.frame_seconds

    def spell(self, text: str, language: str | None = None) -> list[int]:
        """The text's ids, in the vocabulary's case and without the characters that it lacks."""
        return self.vocabulary.spell(text, language or self._language)

    def decode_labels(self, ids: Sequence[int]) -> str:
        text, unknown = read_labels(ids, self._vocabulary)
        if unknown:
            self._warn_once("Some labels hold the unknown token. What it stood for is lost and left out.")
        return text

    def _speak(self, language: str | None) -> None:
        if self.languages and self.languages.switch(language):
            self._vocabulary = self._read_vocabulary()

    def _warn_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            warn(message)

    # Before training

    def faults(self, example: Example, settings: TrainSettings) -> Iterator[Problem]:
        if too_short := list(self.encoder.faults(example)):
            yield from too_short
            return
        written = self._written(example, settings.language)
        if not self.lack and (lacking := self.vocabulary.lacking(written)):
            yield unknown_characters(example, lacking, self._is_fixed)
        if example.seconds is not None:
            yield from length_faults(example, written, self.encoder.frames(example.seconds))

    def _written(self, example: Example, language: str | None) -> str:
        vocabulary = self._vocabulary or Vocabulary.empty()
        return vocabulary.written(example.text, example.language or language or self._language)

    def can_score(self, examples: Sequence[Example]) -> bool:
        return self.lack is None

    def settle(self, examples: Sequence[Example], settings: TrainSettings) -> TrainSettings:
        settings = super().settle(examples, settings)
        _require_transcription(settings.task)
        if self.languages and settings.language is None:
            note(f"Training starts from the {self.languages.default} adapter; --language picks another.")
        self._speak(settings.language)
        self._plan = plan_head(self._vocabulary, self.lack, examples, settings.language)
        return settings

    def recipe(self, size: DataSize, settings: TrainSettings) -> Recipe:
        change = self._plan.change if self._plan else "built" if self.lack else "kept"
        return ctc_recipe(self.encoder.weights, change, size, settings)

    def prepare(self, examples: Sequence[Example], settings: TrainSettings, steps: int) -> None:
        self._speak(settings.language)
        self._plan = plan = plan_head(self._vocabulary, self.lack, examples, settings.language)
        plan.announce()
        self.model.lm_head = make_head(self.model.lm_head, self._vocabulary, plan)
        self._vocabulary, self.tokenizer = plan.vocabulary, plan.vocabulary.tokenizer()
        self.lack, self.languages, self._is_fixed, self._language = None, None, True, settings.language
        config = self.model.config
        config.vocab_size, config.pad_token_id = len(plan.vocabulary.tokens), plan.vocabulary.blank_id
        config.bos_token_id, config.eos_token_id = self.tokenizer.bos_token_id, self.tokenizer.eos_token_id
        self.encoder.freeze_front_end()
        if settings.dropout is not None:
            set_dropout_rates(self.encoder.base.encoder, settings.dropout)
            self.encoder.set_layer_drop(settings.dropout)

    def frozen_part(self) -> list[torch.nn.Module]:
        return [self.encoder.base]

    def lora_targets(self) -> list[str]:
        layers = set(self.encoder.lora_layers())
        return [name for name, module in self.model.named_modules() if module in layers]

    def new_parts(self) -> list[torch.nn.Module]:
        return [self.model.lm_head] if self._plan and self._plan.change != "kept" else []

    # Planning

    def allows_speed(self, example: Example, speed: float) -> bool:
        # A frame is kept in hand, because resampling may round the length down.
        frames = self.encoder.frames((example.seconds or 0.0) / speed)
        return frames > max(1, frames_needed(self._written(example, None)))

    def activation_bytes(self, extent: float) -> float:
        logits = 3 * 4 * self.model.config.vocab_size * extent / self.frame_seconds
        return self.encoder.activation_bytes(extent, self.encoder_frozen) + logits

    # Learning

    def collate(self, items: Sequence[Item], device: torch.device) -> Batch:
        rows = []
        for example in (item.unit.example for item in items):
            for character in self.vocabulary.lacking(self._written(example, None)):
                self._warn_once(f"The vocabulary lacks {show([character])}, so the loss leaves it out.")
            # An empty row gets one ignored label: the stock loss cannot take labels of no width.
            rows.append(torch.tensor(self.spell(example.text, example.language) or [IGNORED]))
        batch = {"labels": pad_sequence(rows, True, IGNORED).to(device)}
        if clips := [item.samples for item in items if item.samples is not None]:
            batch |= self.encoder.features.collate(clips, device, [item.unit.noise_seed for item in items])
        return batch

    def loss(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Loss:
        frames = self._frames(batch) if encoded is None else Frames.of(encoded)
        logits = Frames(self._logits(frames), frames.lengths)
        return summed_loss(logits, batch["labels"], self.blank_id, self.model.config.ctc_zero_infinity)

    def encode(self, batch: Batch) -> list[Tensor]:
        return self._frames(batch).clips()

    def _frames(self, batch: Batch) -> Frames:
        return self.encoder.shorten(self.encoder.listen(batch))

    def _logits(self, frames: Frames) -> Tensor:
        return self.model.lm_head(self.model.dropout(frames.hidden)).float()

    def diagnose(self, shares: Mapping[str, Sequence[float]], steps: int) -> str | None:
        new_head = self._plan is None or self._plan.change == "built"
        return diagnose_blanks(shares.get("blank_share", ()), steps, new_head, self.encoder_frozen)

    # Predicting

    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        _require_transcription(options.task)
        if options.beams > 1:
            self._warn_once("--beams has no effect on a CTC model, which is decoded by its best path.")
        self._speak(options.language)
        pieces, features = self.vocabulary.pieces, self.encoder.features
        no_frames = np.zeros((0, len(pieces)), np.float32) if options.logits else None
        predictions = [Prediction(logits=no_frames)] * len(inputs)
        if not (clips := features.audible([row.samples for row in inputs])):
            return predictions
        with torch.inference_mode(), self.autocast():
            frames = self._frames(features.collate(list(clips.values()), self.device))
            logits = self._logits(frames)
            scores, best = (part.tolist() for part in logits.log_softmax(-1).max(-1))
        timing = self.frame_seconds if options.words else None
        for row, (place, length) in enumerate(zip(clips, frames.lengths, strict=True)):
            words = read_words(best[row][:length], scores[row], pieces, timing)
            kept = logits[row, :length].cpu().numpy().copy() if options.logits else None
            predictions[place] = Prediction(" ".join(word.word for word in words), words, logits=kept)
        return predictions

    def predict_batch(self, batch: Batch, options: DecodeOptions) -> Tensor:
        with torch.no_grad(), self.autocast():
            frames = self._frames(batch)
            best = self._logits(frames).argmax(-1)
        paths = Frames(best.cpu(), frames.lengths).clips()
        rows = [read_ids(path.tolist(), self.vocabulary.pieces, self.blank_id) or [IGNORED] for path in paths]
        return pad_sequence([torch.tensor(row) for row in rows], True, IGNORED).to(best.device)


def _require_transcription(task: str | None) -> None:
    if task == "translate":
        raise OptionError("A CTC model writes what it hears, and cannot translate. Leave --task out.")
