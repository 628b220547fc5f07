"""MMS keeps a small adapter, a head and a vocabulary for each of its languages."""

import difflib
from typing import Any

from eartune.errors import ModelError
from eartune.models.source import quiet


class Languages:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.default: str = tokenizer.target_lang
        self.codes = sorted(tokenizer.vocab)

    @classmethod
    def of(cls, model: Any, tokenizer: Any) -> "Languages | None":
        has_adapters = getattr(model.config, "adapter_attn_dim", None) is not None
        return cls(model, tokenizer) if has_adapters and getattr(tokenizer, "target_lang", None) else None

    def refusal(self, language: str | None) -> str | None:
        if language is None or language in self.codes:
            return None
        start = language.lower()[:2]
        near = [code for code in self.codes if code.startswith(start)]
        near = (near or difflib.get_close_matches(language, self.codes) or self.codes)[:10]
        return (
            f"This model has no adapter for the language {language!r}. It names its {len(self.codes)} "
            f"languages by ISO 639-3 codes, such as {', '.join(near)}."
        )

    def switch(self, language: str | None) -> bool:
        """Load the language's weights and vocabulary, and tell whether that changed anything."""
        if refusal := self.refusal(language):
            raise ModelError(refusal)
        language = language or self.default
        if language == self.tokenizer.target_lang:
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
