"""A job's keywords as the `Rules` that it scores by, with the files that they name read."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from eartune.data.replacements import read_replacements
from eartune.errors import OptionError
from eartune.options.scoring import ScoringOptions
from eartune.progress import warn
from eartune.results.scores import Normalizer
from eartune.scoring.languages import language_code, usual_language
from eartune.scoring.rules import DEFAULT, NONE, SPOKEN, Normalize, Rules

WHISPER, CUSTOM = Normalizer("whisper", 1), Normalizer("custom", 1)
SPELLINGS_FROM = "openai/whisper-tiny"  # every Whisper has the same list


def scoring_rules(keywords: Mapping[str, Any]) -> Rules:
    asked = ScoringOptions.from_keywords(keywords)
    pairs = () if asked.replace is None else read_replacements(asked.replace)
    if callable(asked.normalizer):
        return Rules(CUSTOM, _users_own(asked.normalizer), pairs)
    if asked.normalizer == WHISPER.name:
        return Rules(WHISPER, _whispers(), pairs)
    own = {each.name: each for each in (DEFAULT, SPOKEN, NONE)}
    return Rules(own[asked.normalizer or DEFAULT.name], None, pairs)


def _users_own(function: Callable[[str], str]) -> Normalize:
    def normalize(text: str, language: str | None) -> str:
        try:
            normalized = function(text)
        except Exception as error:
            raise OptionError(
                f"The normalizer raised {type(error).__name__} on {text!r:.80}: {error}"
            ) from error
        if not isinstance(normalized, str):
            raise OptionError(
                f"The normalizer gave a {type(normalized).__name__} for {text!r:.80}, and must give text."
            )
        return " ".join(normalized.split())

    normalize("a test", None)  # before hours are decoded
    return normalize


def _whispers() -> Normalize:
    """As in Whisper's paper: one normaliser for English, and a simpler one for all other languages."""
    from transformers.models.whisper.english_normalizer import BasicTextNormalizer, EnglishTextNormalizer

    english, other = EnglishTextNormalizer(_american_spellings()), BasicTextNormalizer()

    def normalize(text: str, language: str | None) -> str:
        is_english = (language_code(language) or usual_language(text.lower())) == "en"
        return " ".join((english if is_english else other)(text).split())

    return normalize


def _american_spellings() -> dict[str, str]:
    from transformers.utils import cached_file

    try:
        return dict(json.loads(Path(str(cached_file(SPELLINGS_FROM, "normalizer.json"))).read_bytes()))
    except OSError:
        warn(
            f"Whisper's list of British spellings cannot be fetched from {SPELLINGS_FROM}, so `colour` and `color` "
            "differ here, and do not in papers. Give a copy of its normalizer.json to --replace."
        )
        return {}
