"""Giving a predictor its inputs in batches of like length, as large as suit it and fit in memory."""

from collections.abc import Callable, Sequence

import torch

from eartune.errors import RunError
from eartune.families.predictor import Input, Predictor
from eartune.models.devices import attention_for_any_shape, is_out_of_memory
from eartune.options import DecodeOptions
from eartune.prediction import Prediction
from eartune.progress import note

# On a CPU. A decoder's step costs much the same for one row as for dozens, since it reads the same weights.
MOST_ROWS = 48
PADDED_SECONDS = 480.0
PADDED_CHARACTERS = 16_000
GPU_FACTOR = 4


def length_of(given: Input) -> float:
    """Seconds of speech, or characters of text."""
    return given.seconds or len(given.example.text) + len(given.example.pair or "")


class Batcher:
    def __init__(self, predictor: Predictor, options: DecodeOptions) -> None:
        self.predictor, self.options = predictor, options
        self.scale = GPU_FACTOR if predictor.on_gpu else 1
        self.budget = PADDED_SECONDS if predictor.traits.modality == "speech" else PADDED_CHARACTERS
        self._fitting: int | None = None  # rows, once memory has run out

    def rows(self, longest: float) -> int:
        """How many inputs go into a batch whose longest has this length."""
        rows = self.options.batch_size
        if rows is None:
            rows = int(self.scale * min(MOST_ROWS, self.budget / max(longest, 1)) / self.options.beams)
        return max(1, min(rows, self._fitting or rows))

    def predict(self, inputs: Sequence[Input], done: Callable[[Sequence[Input]], None]) -> list[Prediction]:
        """In the order of the inputs. The longest go first, so that a lack of memory shows at once."""
        order = sorted(range(len(inputs)), key=lambda index: -length_of(inputs[index]))
        results: dict[int, Prediction] = {}
        while len(results) < len(order):
            rows = self.rows(length_of(inputs[order[len(results)]]))
            chosen = order[len(results) : len(results) + rows]
            batch = [inputs[index] for index in chosen]
            if (predictions := self._if_it_fits(batch)) is None:
                torch.cuda.empty_cache()
                self._fitting = len(batch) // 2
                note(
                    f"Memory ran out for {len(batch)} rows at once, so {self._fitting} are predicted at a time."
                )
            else:
                results.update(zip(chosen, predictions, strict=True))
                done(batch)
        return [results[index] for index in range(len(inputs))]

    def _if_it_fits(self, batch: Sequence[Input]) -> list[Prediction] | None:
        # Returning from the handler frees the failed attempt's tensors, which its traceback holds.
        try:
            with attention_for_any_shape():
                return self.predictor.predict(batch, self.options)
        except Exception as error:  # onnxruntime's errors are of types of its own
            if not is_out_of_memory(error):
                raise
            if len(batch) == 1:
                raise RunError(
                    f"Memory ran out while predicting {batch[0].example.where or 'one row'} alone. "
                    "Use a smaller model, fewer --beams, or another --device."
                ) from error
            return None
