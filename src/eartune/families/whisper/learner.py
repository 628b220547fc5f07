"""Teaching Whisper: in windows of the clips' own length, with each row's own prefix."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from eartune.audio.clip import Samples, describe
from eartune.data.example import Example, Problem
from eartune.data.plan import Unit
from eartune.families.learner import (
    SEGMENT,
    DataSize,
    Item,
    Learner,
    Loss,
    Recipe,
    misfit,
    next_token_logits,
    next_token_loss,
)
from eartune.families.predictor import Input
from eartune.families.whisper import windows
from eartune.families.whisper.engine import WhisperEngine
from eartune.families.whisper.language_choice import settle_language
from eartune.families.whisper.network import WhisperNetwork, speech_seconds
from eartune.families.whisper.padding import POSITIONS, Padding
from eartune.families.whisper.padding_cache import PaddingCache
from eartune.families.whisper.reader import WhisperReader
from eartune.families.whisper.targets import mask_time, target_tokens
from eartune.families.whisper.windows import FRAME, FULL_WINDOW, pad_to_window
from eartune.models.batch import Batch, padded_labels
from eartune.models.dropout import set_dropout_rates
from eartune.models.transfer import to_device
from eartune.options import Seconds, TrainSettings
from eartune.progress import note

TINY_WIDTH = 384
TINY_RATE, TINY_HIGH_RATE = 2e-5, 5e-5
ENOUGH_UPDATES = 110
# A model that has had fewer updates than this has not learnt short windows, and is still decoded at 30 s.
STEPS_TO_LEARN_WINDOWS = 20
REFRESH_UPDATES = 8  # between refreshes of the cached padding
# Log-mel values are floored at this distance below their peak, and never fall under the lowest.
LOG_MEL_RANGE, LOWEST_LOG_MEL = 2.0, -1.5


class WhisperLearner(Learner):
    may_ignore_audio = has_style = True

    def __init__(self, network: WhisperNetwork, reader: WhisperReader, cache: PaddingCache) -> None:
        self.network, self.reader, self.prompts = network, reader, reader.prompts
        self.cache, self.window = cache, "full"
        self.padding: Padding | None = None  # follows the weights, some updates behind
        self.is_prepared = False

    def faults(self, example: Example, settings: TrainSettings) -> Iterator[Problem]:
        prompts = self.prompts
        if example.audio is not None and (example.seconds or 0) > FULL_WINDOW + FRAME / 2:
            what = (
                f"{describe(example.audio)} lasts {example.seconds:.1f} s, and Whisper hears 30 s at a time."
            )
            yield Problem.error(example, "too_long", what, SEGMENT)
        # Capitals take far more tokens than the lower case that an all-capitals corpus is trained in.
        may_lower = not self.is_prepared or settings.style != "learn"
        text = example.text.lower() if example.text.isupper() and may_lower else example.text
        if (tokens := len(prompts.spell(text))) > prompts.room:
            total = tokens + prompts.max_tokens - prompts.room
            what = f"The text is {total} tokens with its prefix, and Whisper takes {prompts.max_tokens}."
            yield Problem.error(example, "too_many_tokens", what, SEGMENT)
        if refusal := prompts.refusal(example.language, example.task, may_stand_in=not self.is_prepared):
            yield Problem.error(example, "unknown_language", refusal)

    def decode_labels(self, ids: Sequence[int]) -> str:
        return self.prompts.read_labels(ids)

    def settle(self, examples: Sequence[Example], settings: TrainSettings) -> TrainSettings:
        engine = WhisperEngine(self.network)

        def detect(clip: Samples) -> Tensor:
            with torch.no_grad(), self.network.autocast():
                encoded = engine.encode([Input(Example(), pad_to_window(clip, FULL_WINDOW))])
                return self.reader.language_probabilities(engine, encoded, 1)[0]

        settings = settle_language(self.prompts, detect, examples, settings)
        if settings.window in (None, "auto"):
            settings = replace(settings, window="fitted" if self.prompts.fitted else "cached")
        # Until it has learnt its windows, a fitted run is scored at 30 s.
        self.reader.has_padding = settings.window != "fitted"
        return settings

    def recipe(self, size: DataSize, settings: TrainSettings) -> Recipe:
        hours = size.seconds / 3600
        # About eight clips up to an hour of audio, growing with the square root to 64 at 64 hours.
        batch = 8 * min(8.0, max(1.0, math.sqrt(hours))) * size.seconds / size.rows
        per_epoch = size.updates_in_epoch(settings, batch)
        epochs = min(8, max(3 if hours < 30 else 2, round(ENOUGH_UPDATES / per_epoch)))
        # Many small steps forget less than a few large ones, so only a short run takes larger ones.
        steps = min(
            per_epoch * (settings.epochs or (math.inf if settings.max_steps else epochs)),
            settings.max_steps or math.inf,
        )
        lr = min(TINY_HIGH_RATE, TINY_RATE * max(1.0, math.sqrt(ENOUGH_UPDATES / steps)))
        # Wider models want gentler rates.
        scale = min(1.0, TINY_WIDTH / self.network.model.config.d_model) ** 1.5 * (10 if settings.lora else 1)
        return Recipe(lr * scale, epochs, batch, high_lr=TINY_HIGH_RATE * scale)

    def prepare(self, examples: Sequence[Example], settings: TrainSettings, steps: int) -> None:
        prompts, stock = self.prompts, self.network.model.model
        self.is_prepared, self.window = True, settings.window or "cached"
        if self.window == "cached":
            self.padding = self.cache.get()
        self.cache.writes = False
        if self.padding:
            self.network.cpu_batch = FULL_WINDOW
            self.network.kept, self.network.live = (
                len(self.padding.positions),
                len(self.padding.live_positions),
            )
        if prompts.multilingual:
            prompts.language, prompts.task = settings.language, settings.task or "transcribe"
        if _is_all_capitals(examples):
            prompts.lower_case = True
            note(
                "The transcripts are all capitals, which Whisper never writes, so it learns them in lower case."
            )
        self._allow_what_is_taught(examples)
        prompts.fitted = None
        if self.window == "fitted" and steps >= STEPS_TO_LEARN_WINDOWS:
            # The odd outlier does not teach the model windows of its length.
            shortest, longest = np.quantile([example.seconds or 0.0 for example in examples], [0.01, 0.99])
            prompts.fitted = (windows.fitted_window(shortest), windows.fitted_window(longest))
        stock.encoder.embed_positions.requires_grad_(False)  # `from_pretrained` thaws it
        if settings.dropout is not None:
            set_dropout_rates(stock, 0.0)  # the option stands for all that the config asks
            for layer in (*stock.encoder.layers, *stock.decoder.layers):
                layer.dropout = settings.dropout

    def _allow_what_is_taught(self, examples: Sequence[Example]) -> None:
        """Stock Whisper never writes quotes, brackets or nothing at all. It must, if the transcripts do."""
        prompts = self.prompts
        used: set[int] = set()
        first: set[int] = set()
        for example in examples:
            tokens = prompts.spell(example.text)
            used.update(tokens)
            first.add(tokens[0] if tokens else prompts.end)
        prompts.suppressed = [token for token in prompts.suppressed if token not in used]
        prompts.suppressed_first = [token for token in prompts.suppressed_first if token not in first]

    @property
    def _kind(self) -> str:
        return "full" if self.window == "cached" and self.padding is None else self.window

    def is_stale(self, updates: int) -> bool:
        if self.padding is None or not updates:
            return self.window == "cached" and not updates
        can_change = any(weight.requires_grad for weight in self.network.encoder.parameters())
        return can_change and self.padding.states.numel() > 0 and updates % REFRESH_UPDATES == 0

    def refresh(self, updates: int) -> Batch:
        was_training = self.network.model.training
        self.network.eval()
        if self.padding and updates:
            self.padding = self.cache.refreshed(self.padding)
        elif not self.is_prepared:
            self.padding = self.cache.get()
        self.network.train(was_training)
        return self.state()

    def state(self) -> Batch:
        return self.padding._asdict() if self.padding else {}

    def restore(self, state: Batch) -> None:
        self.padding = Padding.of({name: value.to(self.network.device) for name, value in state.items()})

    def allows_speed(self, example: Example, speed: float) -> bool:
        return (example.seconds or 0.0) / speed <= FULL_WINDOW

    def pack(self, units: list[Unit], rng: np.random.Generator, updates: int) -> list[Unit]:
        if self._kind == "full":
            return units
        packed = windows.pack(units, self.prompts, rng, updates)
        return [replace(unit, window=None) for unit in packed] if self.padding else packed

    def set_windows(self, update: list[Unit]) -> list[Unit]:
        if self._kind == "full":
            return [replace(unit, window=FULL_WINDOW) for unit in update]
        fitted = [unit for unit in update if unit.window is not None]
        window = math.inf
        for unit in sorted((unit for unit in update if unit.window is None), key=lambda unit: -unit.length):
            # Clips share the longest one's window, until it would be mostly waste for them.
            own = windows.fitted_window(unit.length)
            if window > max(own + 1.0, own * 1.15):
                window = own
            fitted.append(replace(unit, window=window))
        return fitted

    def set_starting_windows(self, units: list[Unit]) -> list[Unit]:
        if self._kind == "fitted":
            return [replace(unit, window=FULL_WINDOW) for unit in units]
        return self.set_windows(units)

    def starts_trained(self) -> bool:
        return True

    def collate(self, items: Sequence[Item], device: torch.device) -> Batch:
        targets = [target_tokens(item.unit, self.prompts) for item in items]
        # Padding is told by position, because the pad and end tokens share an id.
        batch = {
            "decoder_input_ids": padded_labels([row[:-1] for row in targets], self.prompts.end),
            "labels": padded_labels([row[1:] for row in targets]),
        }
        if clips := [item.samples for item in items if item.samples is not None]:
            features = self.network.features(clips, items[0].unit.window or FULL_WINDOW, device)
            batch["input_features"] = mask_time(features, [item.unit for item in items])
        elif given := [
            self._padded(item, item.processed["input_features"]) for item in items if item.processed
        ]:
            batch["input_features"] = to_device(torch.stack(given), device)
        if self.padding and not self.network.is_in_trainer:
            batch |= _cached(self.padding, [item.unit.length for item in items])
        return batch

    def _padded(self, item: Item, features: Tensor) -> Tensor:
        config = self.network.model.config
        bins, frames = config.num_mel_bins, 2 * config.max_source_positions
        if len(features) != bins or not 0 < features.shape[1] <= frames:
            raise misfit(item, f"({bins}, {frames})")
        silence = max(float(features.max()) - LOG_MEL_RANGE, LOWEST_LOG_MEL)
        return torch.nn.functional.pad(features, (0, frames - features.shape[1]), value=silence)

    def loss(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Loss:
        self.cache.writes &= not self.network.model.training
        if (
            self.network.is_in_trainer
            and self.window == "cached"
            and batch["input_features"].shape[2] == 2 * POSITIONS
        ):
            padding = self.padding if self.network.model.training else self.cache.get()
            batch = batch | _cached(padding, speech_seconds(batch["input_features"])) if padding else batch
        start, end = self.prompts.start, self.prompts.end
        return next_token_loss(self.network, batch, encoded, start=start, end=end, pad=end)

    def logits(self, batch: Batch) -> Sequence[Tensor]:
        start, end = self.prompts.start, self.prompts.end
        return next_token_logits(self.network, batch, start=start, end=end, pad=end)


def _cached(padding: Padding, lengths: Sequence[Seconds]) -> Batch:
    """Each clip hears its own window, whatever it is padded to."""
    frames = [windows.frames_in(windows.fitted_window(seconds)) for seconds in lengths]
    return {"windows": to_device(torch.tensor(frames), padding.states.device), **padding._asdict()}


def _is_all_capitals(examples: Sequence[Example]) -> bool:
    cased = [example.text for example in examples if example.text.lower() != example.text.upper()]
    # A stray "<unk>" or "[noise]" does not make a corpus mixed-case, nor do acronyms make Chinese upper-case.
    return len(cased) * 2 > len(examples) and sum(text.isupper() for text in cased) >= 0.9 * len(cased)
