"""A loaded model, as `eartune.load` returns it."""

from collections.abc import Iterable, Iterator
from typing import Any, overload

from eartune.audio.channels import channel_choice
from eartune.data.example import Example
from eartune.errors import DataError, ModelError
from eartune.families.predictor import Predictor
from eartune.inference.predict import predict, require_usable
from eartune.inference.recordings import is_several, recordings_of
from eartune.inference.steering import decode_options
from eartune.inference.transcripts import transcripts_of
from eartune.options import DataOptions, DecodeOptions, takes_options
from eartune.options.steering import SteeringOptions
from eartune.results.classify import Classification
from eartune.results.transcribe import Transcript


class Model:
    """Any family and any export. Get one from `eartune.load`; every function that takes a model takes it."""

    def __init__(self, predictor: Predictor, name: str) -> None:
        self._predictor, self._name = predictor, name

    def __repr__(self) -> str:
        return f"<eartune.Model {self._name!r}: {self._predictor.traits.family}>"

    @overload
    def transcribe(self, audio: list[Any] | Iterator[object], **keywords: Any) -> list[Transcript]: ...

    @overload
    def transcribe(self, audio: object, **keywords: Any) -> Transcript: ...

    @takes_options("transcribe", DecodeOptions, SteeringOptions, DataOptions)
    def transcribe(
        self, audio: object, *, sampling_rate: int | None = None, **keywords: Any
    ) -> Transcript | list[Transcript]:
        """A `Transcript` for one recording of any length; for several or a folder, a list in their order.

        A recording is a path, a file's bytes, samples with their `sampling_rate`, or a `datasets` audio cell.
        One of several that cannot be read has its `error` set, and the others are done.
        """
        options = decode_options(keywords, self._predictor, "transcribe")
        recordings, channel = recordings_of(audio, sampling_rate), channel_choice(keywords.get("channel"))
        transcripts = list(transcripts_of(self._predictor, recordings, options, channel))
        return transcripts if is_several(audio) else transcripts[0]

    @overload
    def classify(self, texts: str, **keywords: Any) -> Classification: ...

    @overload
    def classify(self, texts: Iterable[str | tuple[str, str]], **keywords: Any) -> list[Classification]: ...

    @takes_options("classify", DecodeOptions)
    def classify(self, texts: object, **keywords: Any) -> Classification | list[Classification]:
        """A label and every class's probability, for one text or for each of several texts or pairs."""
        options = DecodeOptions.from_keywords(keywords)
        if not isinstance(texts, Iterable):
            raise DataError(f"A {type(texts).__name__} cannot be classified. Give a text or a list of texts.")
        given = [texts] if isinstance(texts, str) else texts
        results = self._classify([_text_row(text, line) for line, text in enumerate(given, 1)], options)
        return results[0] if isinstance(texts, str) else results

    def _classify(self, examples: list[Example], options: DecodeOptions) -> list[Classification]:
        traits = self._predictor.traits
        if not traits.classifies:
            raise ModelError(f"{self._name} is a speech model. Use `transcribe`, or name a text classifier.")
        options.require_applicable(traits, "classify")
        require_usable(self._predictor, examples, options)
        results = []
        for example, prediction in zip(examples, predict(self._predictor, examples, options), strict=True):
            scores = dict(zip(traits.labels, prediction.probabilities, strict=True))
            label = max(scores, key=scores.__getitem__)
            results.append(Classification(example.text, label, scores, example.pair))
        return results


def _text_row(given: object, line: int) -> Example:
    match given:
        case str():
            return Example(text=given, file="texts", line=line)
        case (str() as text, str() as pair):
            return Example(text=text, pair=pair, file="texts", line=line)
    raise DataError(f"texts:{line}  This is a {type(given).__name__}, and must be a text or a pair of texts.")
