"""Speech rows to a batch, through the family's own collation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from eartune.audio.decode import AudioError, load
from eartune.data.example import Example
from eartune.data.plan import Unit
from eartune.errors import DataError
from eartune.families.base import Family, Item
from eartune.hf.examples import Collated, Read, Rows, refuse_errors
from eartune.models.batch import Batch
from eartune.options import SAMPLING_RATE, TrainSettings

# Whisper's log-mel values are floored at this distance below their peak, and never fall under the lowest.
LOG_MEL_RANGE, LOWEST_LOG_MEL = 2.0, -1.5


class SpeechBatcher:
    def __init__(self, family: Family, reader: Rows) -> None:
        self.family, self.reader = family, reader
        self.settings: TrainSettings | None = None  # holds the language heard, if nothing names one

    def length(self, read: Read) -> int:
        return read.features.numel() if read.features is not None else len(self._samples(read.example))

    def collate(self, rows: Sequence[Any], *, to_learn: bool) -> Collated:
        """A row that cannot be learnt from can often still be scored, so only `to_learn` refuses it."""
        reads = self.reader.read(rows)
        features = [read.features for read in reads if read.features is not None]
        if 0 < len(features) < len(reads):
            raise DataError("Some rows hold `input_features` and others audio. Give all rows in one form.")
        clips: list[Any] = [None if features else self._samples(read.example) for read in reads]
        examples = [
            replace(self._with_text(read), seconds=None if clip is None else len(clip) / SAMPLING_RATE)
            for read, clip in zip(reads, clips, strict=True)
        ]
        if self.settings is None:
            self.settings = TrainSettings() if features else self.family.settle(examples, TrainSettings())
        settings = self.settings
        if settings.language and self.family.traits.language is None:
            examples = [
                example
                if example.language or example.label_ids
                else replace(example, language=settings.language)
                for example in examples
            ]
        for example in examples:
            heard = example if to_learn else replace(example, text="")
            refuse_errors(self.family.faults(heard, settings))

        items = [
            Item(Unit((example,), example.seconds or 0.0), clip)
            for example, clip in zip(examples, clips, strict=True)
        ]
        batch = self.family.collate(items, torch.device("cpu"))
        if features:
            batch |= self._padded(features, examples)
        for row, (read, clip) in enumerate(zip(reads, clips, strict=True)):
            if read.is_normalised and "input_values" in batch:  # they reach the model as the user made them
                batch["input_values"][row, : len(clip)] = torch.from_numpy(clip)
        references = [replace(example, audio=None, label_ids=None) for example in examples]
        return Collated(batch, references if all(read.has_target for read in reads) else None)

    def _samples(self, example: Example) -> Any:
        assert example.audio is not None
        try:
            return load(example.audio)
        except AudioError as error:
            raise DataError(f"{example.where}  {error}") from error

    def _with_text(self, read: Read) -> Example:
        """Labels are read and spelt again, which gives them the start and end that decoding expects."""
        example = read.example
        if example.label_ids is None or example.text:
            return example
        try:
            return replace(example, text=self.family.decode_labels(example.label_ids))
        except DataError as error:
            raise DataError(f"{example.where}  {error}") from error

    def _padded(self, features: list[Tensor], examples: Sequence[Example]) -> Batch:
        config = self.family.model.config
        if not hasattr(config, "num_mel_bins"):  # each is (frames, width), and padding is masked
            width = getattr(getattr(config, "encoder", config), "feature_projection_input_dim", None)
            for row, example in zip(features, examples, strict=True):
                if row.shape[1] != width:
                    raise _misfit(example, row, f"(frames, {width})" if width else "`input_values`")
            mask = pad_sequence([torch.ones(len(row), dtype=torch.long) for row in features], True)
            return {"input_features": pad_sequence(features, True), "attention_mask": mask}
        bins, frames = config.num_mel_bins, 2 * config.max_source_positions
        window = torch.empty(len(features), bins, frames)
        for padded, row, example in zip(window, features, examples, strict=True):
            if len(row) != bins or not 0 < row.shape[1] <= frames:
                raise _misfit(example, row, f"({bins}, {frames})")
            padded.fill_(max(float(row.max()) - LOG_MEL_RANGE, LOWEST_LOG_MEL))  # what silence would give
            padded[:, : row.shape[1]] = row
        return {"input_features": window}


def _misfit(example: Example, features: Tensor, wanted: str) -> DataError:
    return DataError(
        f"{example.where}  `input_features` has the shape {tuple(features.shape)}, and the model takes "
        f"{wanted}. Use the model's own feature extractor, or give the audio itself."
    )
