"""Which model aligns a text, where the user names none."""

import re
import unicodedata

ENGLISH_ALIGNER = "facebook/wav2vec2-base-960h"
MULTILINGUAL_ALIGNER = "nvidia/parakeet-tdt-0.6b-v3"
_ITS_OTHER_LANGUAGES = re.compile("bg|cs|da|de|el|es|et|fi|fr|hr|hu|it|lt|lv|mt|nl|pl|pt|ro|ru|sk|sl|sv|uk")
_ITS_SCRIPTS = ("LATIN", "CYRILLIC", "GREEK")

# Together a fifth or so of any English text, and next to none of the other languages'.
_ENGLISH_WORD = re.compile("the|and|of|that|it|you|with|this|for|she|they|have|not|but|his|her|be")
_ENGLISH_SHARE = 0.05
_FEWEST_WORDS = 20  # from which their absence means anything


def default_aligner(text: str, language: str | None) -> str:
    """The multilingual model is seven times the size, so it is taken only where it is needed."""
    words = re.findall(r"[^\W\d_]+", text.lower())
    if language:
        code = re.split("[-_]", language.strip().lower())[0]
        is_foreign = (
            bool(_ITS_OTHER_LANGUAGES.fullmatch(code)) if len(code) == 2 else not code.startswith("en")
        )
    else:
        is_telling = len(words) >= _FEWEST_WORDS or 2 * sum(word.isascii() for word in words) < len(words)
        is_foreign = is_telling and sum(
            bool(_ENGLISH_WORD.fullmatch(word)) for word in words
        ) < _ENGLISH_SHARE * len(words)
    in_its_scripts = sum(unicodedata.name(word[0], "").startswith(_ITS_SCRIPTS) for word in words)
    return MULTILINGUAL_ALIGNER if is_foreign and 2 * in_its_scripts > len(words) else ENGLISH_ALIGNER
