"""MMS keeps a small adapter, a head and a vocabulary for each of its languages."""

import copy
import difflib

from transformers import PreTrainedModel, Wav2Vec2CTCTokenizer

from eartune.errors import ModelError
from eartune.models.source import quiet


class Languages:
    def __init__(self, model: PreTrainedModel, tokenizer: Wav2Vec2CTCTokenizer) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.default: str = tokenizer.target_lang
        self.codes = sorted(tokenizer.vocab)

    @classmethod
    def of(cls, model: PreTrainedModel, tokenizer: Wav2Vec2CTCTokenizer | None) -> "Languages | None":
        has_adapters = getattr(model.config, "adapter_attn_dim", None) is not None
        return cls(model, tokenizer) if has_adapters and getattr(tokenizer, "target_lang", None) else None

    @property
    def current(self) -> str:
        return self.tokenizer.target_lang

    def copy(self) -> tuple[PreTrainedModel, Wav2Vec2CTCTokenizer]:
        """A model that may switch language, and shares with this one the weights that all languages have."""
        shared = {
            id(weight): weight
            for name, weight in self.model.named_parameters()
            if "adapter_layer" not in name and not name.startswith("lm_head")
        }
        return copy.deepcopy(self.model, shared), copy.deepcopy(self.tokenizer)

    def switch(self, language: str | None) -> bool:
        """Load the language's weights and vocabulary, and tell whether that changed anything."""
        if language is not None and language not in self.codes:
            near = [code for code in self.codes if code.startswith(language.lower()[:2])]
            near = (near or difflib.get_close_matches(language, self.codes) or self.codes)[:10]
            raise ModelError(
                f"This model has no adapter for the language {language!r}. It names its {len(self.codes)} "
                f"languages by ISO 639-3 codes, such as {', '.join(near)}."
            )
        language = language or self.default
        if language == self.current:
            return False
        try:
            with quiet():
                self.model.load_adapter(language)
        except (OSError, ValueError) as error:
            raise ModelError(
                f"The adapter for {language} cannot be loaded from {self.model.name_or_path}. "
                "Check that the model's files are all there, and for a hub model your connection."
            ) from error
        self.model.target_lang = None  # or tying weights would load the adapter again, over the trained one
        self.tokenizer.set_target_lang(language)
        return True
