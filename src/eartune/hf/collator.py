"""Raw or processed rows to a padded batch that the model takes as it is."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from transformers import PreTrainedTokenizerBase

from eartune.errors import OptionError
from eartune.families.family import Family
from eartune.families.learner import LearnsClasses
from eartune.hf.adopt import adopt, find_processor
from eartune.hf.batching import SpeechBatcher, TextBatcher
from eartune.hf.examples import Read, RowReader
from eartune.models.batch import Batch
from eartune.options import DataOptions, DecodeOptions, takes_options

ROWS_AT_ONCE = 32


class Collator:
    """Pads each batch to its longest row, for Whisper, CTC, transducers, encoder-decoders and classifiers.

    A row is a dict or a tuple. It holds audio in any form and its text, or a text and its label, or what a
    processor made of them (`input_values`, `input_features`, `input_ids`, `labels`), with or without a
    leading axis of one. `max_length` allows a classifier's texts to be cut to that many tokens.
    """

    @takes_options("train", DataOptions)
    def __init__(
        self, model: torch.nn.Module, processor: object, *, max_length: int | None = None, **reading: Any
    ) -> None:
        DecodeOptions.declared["max_length"].check(max_length)
        self.processor = find_processor(processor)
        self._max_length = max_length
        self._options = DataOptions.from_keywords(reading)
        self._serve(adopt(model, self.processor))

    @property
    def tokenizer(self) -> PreTrainedTokenizerBase:
        """The stock Trainer saves this beside the model."""
        return self.processor.tokenizer

    def __call__(self, rows: Sequence[object]) -> Batch:
        batch, references = self._batcher.collate(rows, to_learn=True)
        if references is None:
            return {
                name: value for name, value in batch.items() if name not in ("labels", "decoder_input_ids")
            }
        return batch

    def _read_all(self, data: Sequence[object]) -> Iterator[Read]:
        for start in range(0, len(data), ROWS_AT_ONCE):
            rows = [data[index] for index in range(start, min(start + ROWS_AT_ONCE, len(data)))]
            yield from self._batcher.reader.read(rows)

    def _serve(self, family: Family) -> None:
        reader = RowReader(family.traits.modality, self._options)
        self._batcher: SpeechBatcher | TextBatcher
        if isinstance(family.learner, LearnsClasses):
            family.learner.allow_cutting(self._max_length)
            self._batcher = TextBatcher(family, reader)
        elif self._max_length is not None:
            raise OptionError(
                "max_length cuts a classifier's texts. Transcripts are never cut: leave it out."
            )
        else:
            self._batcher = SpeechBatcher(family, reader)

    # Loader processes that are spawned get a pickled copy, and need no weights.

    def __getstate__(self) -> dict[str, Any]:
        model = self._batcher.family.model
        outline = (type(model), model.config, getattr(model, "generation_config", None))
        return {**vars(self), "_batcher": (outline, self._batcher.settings)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        (kind, config, generation), settings = state.pop("_batcher")
        vars(self).update(state)
        with torch.device("meta"):
            model = kind(config)
        if generation is not None:
            model.generation_config = generation
        self._serve(adopt(model, self.processor))
        if isinstance(self._batcher, SpeechBatcher):
            self._batcher.settings = settings
