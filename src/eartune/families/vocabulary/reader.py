"""What the readers of CTC and of transducers share."""

from eartune.decoding.hotwords import Alphabet, Bias, Preference, spotter_of
from eartune.errors import ModelError, OptionError
from eartune.families.predictor import Traits
from eartune.families.reader import Engine, Reader
from eartune.families.vocabulary.characters import Vocabulary
from eartune.options import DecodeOptions, Seconds
from eartune.progress import warn


class SpellingReader(Reader[Engine]):
    def __init__(
        self,
        traits: Traits,
        vocabulary: Vocabulary | None,
        frame_seconds: Seconds,
        *,
        lack: str | None = None,
    ) -> None:
        self.traits, self.frame_seconds = traits, frame_seconds
        self.known = vocabulary  # the tokenizer's, even where no head was trained for it
        self.lack = lack  # why the model cannot transcribe yet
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
    def alphabet(self) -> Alphabet:
        return self.vocabulary.alphabet

    def bias(self, options: DecodeOptions, preference: Preference) -> Bias | None:
        if not options.hotwords:
            return None
        pieces = self.vocabulary.pieces
        return Bias(
            spotter_of(options.hotwords, self.alphabet, preference), lambda token: pieces[token].encode()
        )

    def warn_once(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            warn(message)

    def require_transcription(self, task: str | None) -> None:
        if task == "translate":
            raise OptionError(
                f"A {self.traits.family} model writes what it hears, and cannot translate. Leave --task out."
            )

    def check(self, options: DecodeOptions) -> None:
        super().check(options)
        self.require_transcription(options.task)
        _ = self.vocabulary
