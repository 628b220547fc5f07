"""A loaded model, as `eartune.load` returns it."""

from collections.abc import Iterable
from typing import Any, overload

from eartune.data.example import Example
from eartune.errors import DataError, ModelError
from eartune.families.predictor import Predictor
from eartune.inference.predict import predict, require_usable
from eartune.inference.recordings import is_several, recordings_of
from eartune.inference.transcripts import transcripts_of
from eartune.options import DecodeOptions
from eartune.results.classify import Classification


class Model:
    """Any family and any export. Get one from `eartune.load`; every function that takes a model takes it."""

    def __init__(self, predictor: Predictor, name: str) -> None:
        self._predictor, self._name = predictor, name

    def __repr__(self) -> str:
        return f"<eartune.Model {self._name!r}: {self._predictor.traits.family}>"

    def transcribe(
        self,
        audio: Any,
        *,
        sampling_rate: int | None = None,
        words: bool = False,
        language: str | None = None,
        task: str | None = None,
        beams: int = 1,
        window: str | None = None,
        batch_size: int | None = None,
    ) -> Any:
        """A `Transcript` for one recording of any length; for several or a folder, a list in their order.

        A recording is a path, a file's bytes, samples with their `sampling_rate`, or a `datasets` audio cell.
        One of several that cannot be read has its `error` set, and the others are done.
        """
        options = DecodeOptions(
            language=language, task=task, beams=beams, window=window, batch_size=batch_size, words=words
        )
        transcripts = list(transcripts_of(self._predictor, recordings_of(audio, sampling_rate), options))
        return transcripts if is_several(audio) else transcripts[0]

    @overload
    def classify(  # type: ignore[overload-overlap]
        self, texts: str, *, max_length: int | None = None, batch_size: int | None = None
    ) -> Classification: ...

    @overload
    def classify(
        self,
        texts: Iterable[str | tuple[str, str]],
        *,
        max_length: int | None = None,
        batch_size: int | None = None,
    ) -> list[Classification]: ...

    def classify(
        self, texts: Any, *, max_length: int | None = None, batch_size: int | None = None
    ) -> Classification | list[Classification]:
        """A label and every class's probability, for one text or for each of several texts or pairs."""
        options = DecodeOptions(max_length=max_length, batch_size=batch_size)
        if not isinstance(texts, Iterable):
            raise DataError(f"A {type(texts).__name__} cannot be classified. Give a text or a list of texts.")
        given = [texts] if isinstance(texts, str) else texts
        results = self._classify([_text_row(text, line) for line, text in enumerate(given, 1)], options)
        return results[0] if isinstance(texts, str) else results

    def _classify(self, examples: list[Example], options: DecodeOptions) -> list[Classification]:
        traits = self._predictor.traits
        if not traits.classifies:
            raise ModelError(f"{self._name} is a speech model. Use `transcribe`, or name a text classifier.")
        require_usable(self._predictor, examples, options)
        results = []
        for example, prediction in zip(examples, predict(self._predictor, examples, options), strict=True):
            scores = dict(zip(traits.labels, prediction.probabilities, strict=True))
            label = max(scores, key=scores.__getitem__)
            results.append(Classification(example.text, label, scores, example.pair))
        return results


def _text_row(given: Any, line: int) -> Example:
    match given:
        case str():
            return Example(text=given, file="texts", line=line)
        case (str() as text, str() as pair):
            return Example(text=text, pair=pair, file="texts", line=line)
    raise DataError(f"texts:{line}  This is a {type(given).__name__}, and must be a text or a pair of texts.")
