"""From a clip's frames to its words."""

from collections.abc import Sequence

from torch import Tensor

from eartune.decoding.ctc import best_path, words_of
from eartune.errors import ModelError, OptionError
from eartune.families.ctc.vocabulary import Vocabulary
from eartune.families.engines import FrameEngine
from eartune.families.predictor import Input, Traits
from eartune.families.reader import Reader
from eartune.options import DecodeOptions, Seconds
from eartune.prediction import Prediction
from eartune.progress import warn


class CtcReader(Reader[FrameEngine]):
    """Also the `Speller` that forced alignment needs."""

    def __init__(
        self,
        traits: Traits,
        vocabulary: Vocabulary | None,
        frame_seconds: Seconds,
        *,
        lack: str | None = None,
        only_language: str | None = None,
    ) -> None:
        self.traits, self.frame_seconds = traits, frame_seconds
        self.known = vocabulary  # the tokenizer's, even where no head was trained for it
        self.lack = lack  # why the model cannot transcribe yet
        self.only_language = only_language  # of an export whose source has other weights for each language
        self._warnings: set[str] = set()

    @property
    def vocabulary(self) -> Vocabulary:
        if self.lack or self.known is None:
            raise ModelError(
                f"{self.lack}, so it cannot transcribe. Fine-tune it with `eartune train` first, or, if it "
                "was fine-tuned already, name its tokenizer with --tokenizer."
            )
        return self.known

    @property
    def blank_id(self) -> int:
        return self.vocabulary.blank_id

    @property
    def delimiter_id(self) -> int | None:
        """None where the vocabulary has no space, as some for Chinese do."""
        return self.vocabulary.ids.get(" ")

    def spell(self, text: str, language: str | None = None) -> list[int]:
        return self.vocabulary.spell(text, language)

    def warn_once(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            warn(message)

    def check(self, options: DecodeOptions) -> None:
        require_transcription(options.task)
        if self.only_language and options.language not in (None, self.only_language):
            raise OptionError(
                f"This export holds the adapter for {self.only_language} alone. Export its source with "
                f"--language {options.language}."
            )
        if options.beams > 1:
            self.warn_once("--beams has no effect on a CTC model, which is decoded by its best path.")
        _ = self.vocabulary

    def read(self, engine: FrameEngine, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        return [self._read(logits, options) for logits in engine.frame_logits(inputs)]

    def _read(self, logits: Tensor, options: DecodeOptions) -> Prediction:
        scores, best = (part.tolist() for part in logits.log_softmax(-1).max(-1))
        path, pieces = best_path(best, self.blank_id), self.vocabulary.pieces
        words = words_of(path, scores, pieces, self.frame_seconds if options.words else None)
        text = " ".join(word.word for word in words)
        if not options.logits:
            return Prediction(text, words)
        tokens: list[int] = []
        for token, _, _ in path:
            if pieces[token]:  # with a blank between equal letters, BOOK survives being collapsed once more
                tokens += [self.blank_id, token] if tokens[-1:] == [token] else [token]
        return Prediction(text, words, tokens=tuple(tokens), logits=logits.cpu().numpy().copy())


def require_transcription(task: str | None) -> None:
    if task == "translate":
        raise OptionError("A CTC model writes what it hears, and cannot translate. Leave --task out.")
