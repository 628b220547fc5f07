"""From a language as people write it to Whisper's code for it."""

import difflib
import re
from contextlib import suppress
from functools import lru_cache

from langcodes import Language
from transformers.models.whisper.tokenization_whisper import LANGUAGES, TO_LANGUAGE_CODE

_ISO_639_1 = {code: {"jw": "jv"}.get(code, code) for code in LANGUAGES}
_CODES: dict[str, str] = {
    **{
        Language.get(iso, normalize=False).to_alpha3(variant): code
        for code, iso in _ISO_639_1.items()
        for variant in "TB"  # the terminological and the bibliographic code: deu and ger
    },
    # Older codes, the standard members of macrolanguages, and names that people often use.
    **{"iw": "he", "jv": "jw", "nb": "no", "nob": "no", "fil": "tl", "arb": "ar", "cmn": "zh", "swh": "sw"},
    **{"deutsch": "de", "español": "es", "français": "fr", "farsi": "fa", "filipino": "tl"},
    **TO_LANGUAGE_CODE,
    **{code: code for code in LANGUAGES},
}


@lru_cache(maxsize=1024)
def language_code(language: str) -> str:
    """`German`, `de-DE`, `deu` and `<|de|>` all give `de`. A language that Whisper lacks gets its ISO code."""
    name = language.strip().strip("<|>").lower()
    primary = re.split(r"[-_(]", name)[0].strip()
    if known := _CODES.get(name) or _CODES.get(primary):
        return known
    code = primary if len(primary) <= 3 else name  # what is no known language keeps its own name
    with suppress(LookupError, ValueError):
        if len(code) == 3:
            code = Language.get(code).language or code
        elif len(code) > 3:
            found = Language.find(name)
            # `find` also takes a name with letters added, and a slip must not choose a language.
            if found.language_name().lower() == name or not misspelt(name):
                code = found.language or code
    return _CODES.get(code, code)


def language_name(code: str) -> str:
    return str(LANGUAGES.get(code, code)).title()


def misspelt(name: str) -> str | None:
    """The known language that `name` is probably a slip for."""
    close = difflib.get_close_matches(name, list(TO_LANGUAGE_CODE), n=1, cutoff=0.85)
    return close[0].title() if close and name not in _CODES else None
