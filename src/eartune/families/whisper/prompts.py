"""Whisper's tokens: the prefix for a language and task, text, and timestamps. Ids are looked up by name."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from tokenizers import Tokenizer
from transformers.models.whisper.tokenization_whisper import LANGUAGES

from eartune.data.example import Example
from eartune.decoding.search import Suppression
from eartune.errors import DataError, ModelError, OptionError
from eartune.families.whisper.languages import language_code, misspelt
from eartune.longform.joining import sentence_separator
from eartune.models.record import read_record, update_record
from eartune.options import TASKS, DecodeOptions, Seconds

if TYPE_CHECKING:
    from transformers import PreTrainedModel

MULTILINGUAL_VOCABULARY = 51_865  # the .en models have one token fewer


class Prompts:
    """Needs no weights, so that an export's runtime decodes with the same prefix and suppression."""

    def __init__(
        self, tokenizer: Tokenizer, config: Mapping[str, Any], generation: Mapping[str, Any]
    ) -> None:
        """The last two are what config.json and generation_config.json hold."""
        generation = {name: value for name, value in generation.items() if value is not None}
        record = read_record(config)
        # The shortest and longest fitted window that the model was trained on; None if it knows only 30 s.
        self.fitted: tuple[Seconds, Seconds] | None = tuple(record.get("fitted_windows") or ()) or None
        # A language that Whisper lacks -> the code used for it.
        self.stand_ins = {language_code(name): code for name, code in record.get("stand_ins", {}).items()}
        vocabulary = tokenizer.get_vocab()

        def named(token: str) -> int:
            if token not in vocabulary:
                raise ModelError(f"The tokenizer has no {token}, so it is not Whisper's. See --tokenizer.")
            return int(vocabulary[token])

        self.start, self.end = named("<|startoftranscript|>"), named("<|endoftext|>")
        self.no_timestamps = named("<|notimestamps|>")
        self.first_timestamp = self.no_timestamps + 1
        self.vocabulary_size: int = config["vocab_size"]
        if self.no_timestamps >= self.vocabulary_size or config["decoder_start_token_id"] not in (
            self.start,
            None,
        ):
            raise ModelError(
                f"The tokenizer starts a transcript with id {self.start}, and the model with "
                f"{config['decoder_start_token_id']}: they are not of one Whisper. Name the right one with --tokenizer."
            )
        self.multilingual = bool(
            generation.get("is_multilingual", config["vocab_size"] >= MULTILINGUAL_VOCABULARY)
        )
        self.languages = {
            code: vocabulary[f"<|{code}|>"] for code in LANGUAGES if f"<|{code}|>" in vocabulary
        }
        self.tasks = {task: named(f"<|{task}|>") for task in TASKS}
        self.max_tokens: int = config["max_target_positions"]

        language, task = self._own_language_and_task(config, generation)
        self.language = language if self.multilingual else "en"  # for rows and calls that name none
        self.task = task or "transcribe"
        self.suppressed: list[int] = list(generation.get("suppress_tokens", ()))
        self.suppressed_first: list[int] = list(generation.get("begin_suppress_tokens", ()))
        self.lower_case = False  # spell training text in lower case

        # A copy of our own: the user's text must never be read as a special token, or be padded or cut.
        self.tokenizer = Tokenizer.from_str(tokenizer.to_str())
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self._encode = lru_cache(maxsize=1 << 16)(self._encode_plainly)
        self._space = self._encode(" ")

    def _own_language_and_task(
        self, config: Mapping[str, Any], generation: Mapping[str, Any]
    ) -> tuple[str | None, str | None]:
        """As in transformers, the older `forced_decoder_ids` count where neither is named."""
        if "language" in generation or "task" in generation:
            own = generation.get("language")
            return self._stood_for(language_code(own)) if isinstance(own, str) else None, generation.get(
                "task"
            )
        forced = generation.get("forced_decoder_ids") or config.get("forced_decoder_ids") or ()
        named = self.named_in([token for _, token in forced])
        is_own = "forced_decoder_ids" in generation and not generation.get("_from_model_config")
        # Every stock config.json says this, and so does that of a model tuned from it for any language.
        return (None, None) if named == ("en", "transcribe") and not is_own else named

    def _stood_for(self, code: str) -> str:
        return next((language for language, used in self.stand_ins.items() if used == code), code)

    @property
    def room(self) -> int:
        """How many tokens fit between the prefix and the end token."""
        return self.max_tokens - (4 if self.multilingual else 2) - 1

    @property
    def suppression(self) -> Suppression:
        """The model's suppressed tokens, and every control token and timestamp but the end."""
        controls = range(self.end + 1, min(self.first_timestamp + 1501, self.vocabulary_size))
        always = sorted({*controls, *(token for token in self.suppressed if 0 <= token < self.end)})
        return Suppression(always, [token for token in self.suppressed_first if token < self.vocabulary_size])

    def lacks(self, language: str) -> bool:
        code = language_code(language)
        return self.multilingual and code not in self.languages and code not in self.stand_ins

    def refusal(self, language: str | None, task: str | None, *, may_stand_in: bool = False) -> str | None:
        """Why this model cannot take the language or task."""
        if task not in (None, *TASKS):
            return f"The task is {task!r}, and Whisper's are transcribe and translate."
        if not self.multilingual:
            if (language and language_code(language) != "en") or task == "translate":
                wish = "translate" if task == "translate" else f"take the language {language!r}"
                return (
                    f"This Whisper knows only English and cannot {wish}. Use a model without .en in its name."
                )
        elif language and self.lacks(language):
            if meant := misspelt(language_code(language)):
                return (
                    f"Whisper has no language {language!r}. Did you mean {meant}? If not, give its ISO code."
                )
            if not may_stand_in:
                return f"This Whisper has no language {language!r}. Name a related one, or train it on that language."
        return None

    def settle(self, example: Example, options: DecodeOptions | None = None) -> tuple[str | None, str]:
        """A row's language code and task: its own, else the call's, else the model's. None means detect."""
        language, task = example.language, example.task
        if example.label_ids:
            labelled = self.named_in(example.label_ids)
            language, task = language or labelled[0], task or labelled[1]
        language = language or (options and options.language) or self.language
        task = task or (options and options.task) or self.task
        if refusal := self.refusal(language, task):
            raise OptionError(refusal)
        return language_code(language) if language else None, task

    def named_in(self, labels: Sequence[int]) -> tuple[str | None, str | None]:
        """The language and task in the prefix of ready-made labels."""
        given = set(labels[:4]) if self.multilingual else set()
        language = next((code for code, token in self.languages.items() if token in given), None)
        return language and self._stood_for(language), next(
            (task for task, token in self.tasks.items() if token in given), None
        )

    def prefix(self, language: str, task: str, *, timestamps: bool = False) -> list[int]:
        tokens = [self.start]
        if self.multilingual:
            tokens += [self.languages[self.stand_ins.get(language, language)], self.tasks[task]]
        return tokens if timestamps else [*tokens, self.no_timestamps]

    def prefix_of(self, example: Example, *, timestamps: bool = False) -> list[int]:
        language, task = self.settle(example)
        if language is None and example.label_ids and not timestamps:
            # As the stock tokenizer writes it when it has no language.
            return [self.start, self.no_timestamps]
        if language is None:
            raise OptionError(
                f"{example.where} names no language, and neither does the model. Give the rows a `language`, "
                "or set one on the tokenizer or in the model's generation_config."
            )
        return self.prefix(language, task, timestamps=timestamps)

    def write(self, model: "PreTrainedModel") -> None:
        """Make plain `generate` use the same prefix and suppression, and record what only eartune reads."""
        generation = model.generation_config
        generation.decoder_start_token_id, generation.no_timestamps_token_id = self.start, self.no_timestamps
        generation.eos_token_id = generation.pad_token_id = self.end
        generation.is_multilingual = self.multilingual
        generation.suppress_tokens = self.suppressed or None
        generation.begin_suppress_tokens = self.suppressed_first or None
        generation.max_length = self.max_tokens
        generation.forced_decoder_ids = None
        # transformers rebuilds a generation config that it derived itself, and would lose all of the above.
        generation._from_model_config = False
        if self.multilingual:
            generation.lang_to_id = {f"<|{code}|>": token for code, token in self.languages.items()}
            generation.task_to_id = dict(self.tasks)
            generation.language = self.stand_ins.get(language_code(self.language or ""), self.language)
            generation.task = self.task
        for stale in ("forced_decoder_ids", "suppress_tokens", "begin_suppress_tokens"):
            if getattr(model.config, stale, None) is not None:
                setattr(model.config, stale, None)
        update_record(
            model.config, fitted_windows=self.fitted and list(self.fitted), stand_ins=self.stand_ins
        )

    def spell(self, text: str) -> tuple[int, ...]:
        """Whisper was pretrained with a space before the first word, in scripts that have spaces."""
        text = " ".join((text.lower() if self.lower_case else text).split())
        if not text:
            return ()
        spaced = self._encode(" " + text)
        return self._encode(text) if spaced[: len(self._space)] == self._space else spaced

    def spell_in_turn(self, texts: Sequence[str]) -> list[tuple[int, ...]]:
        """Sentences that share a window, each after the separator that its script has."""
        spelt, before = [], ""
        for text in (" ".join((each.lower() if self.lower_case else each).split()) for each in texts):
            spelt.append(
                self._encode(sentence_separator(before, text) + text) if before and text else self.spell(text)
            )
            before = text or before
        return spelt

    def _encode_plainly(self, text: str) -> tuple[int, ...]:
        # Cut at each "<|" so that no control token or timestamp can be matched.
        pieces = text.replace("<|", "<\0|").split("\0")
        return tuple(
            id for piece in pieces for id in self.tokenizer.encode(piece, add_special_tokens=False).ids
        )

    def text_of(self, tokens: Sequence[int]) -> str:
        """Not stripped, so that pieces can be joined."""
        words = [token for token in tokens if 0 <= token < self.end or token > self.first_timestamp + 1500]
        return str(self.tokenizer.decode(words, skip_special_tokens=False))

    def read_labels(self, ids: Sequence[int]) -> str:
        tokens = [token for token in ids if token >= 0]
        if any(token >= self.vocabulary_size for token in tokens):
            raise DataError(
                f"The labels hold id {max(tokens)}, and this Whisper has {self.vocabulary_size} tokens. "
                "They were made with another tokenizer: give the text instead."
            )
        if tokens and max(tokens) < self.end:
            raise DataError(
                "The labels hold neither Whisper's prefix nor its end token, so another tokenizer seems to have "
                "made them. Give the text instead, or make them with Whisper's tokenizer and its special tokens."
            )
        return self.text_of(tokens).strip()
