"""A request's fields, checked. One that cannot be obeyed is refused, or named as ignored."""

import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from eartune.audio.clip import BytesClip
from eartune.server.bodies import Form
from eartune.server.refusals import Refusal

FORMATS = ("json", "text", "srt", "vtt", "verbose_json")
MOST_TEXTS = 2_048
MOST_PROMPT_CHARACTERS = 10_000

_SINGLE = ("model", "language", "prompt", "response_format", "temperature", "stream", "chunking_strategy")
_LISTS = ("languages", "keywords", "timestamp_granularities", "include")
# The formats in which each has a place.
_GOES_WITH = {
    "stream": ("json", "text"),
    "timestamp_granularities": ("verbose_json",),
    "include": ("json", "verbose_json"),
}
_NO_SPEAKERS = "eartune does not tell speakers apart."


@dataclass(frozen=True)
class Question:
    """What is asked about one recording."""

    clip: BytesClip
    translate: bool
    format: str
    language: str | None
    prompt: str | None
    keywords: Sequence[str]
    stream: bool
    granularities: Sequence[str]
    include: Sequence[str]
    ignored: Sequence[str]  # hints that many apps always send, and that refusing would shut out


def question_of(form: Form, translate: bool) -> Question:
    fields = {
        name: values for name, values in form.fields.items() if not name.startswith("chunking_strategy[")
    }
    for name in ("known_speaker_names", "known_speaker_references"):
        if name in fields:
            raise Refusal(f"{_NO_SPEAKERS} Leave `{name}` out.", name, "unsupported_parameter")
    _require_known(fields, (*_SINGLE, *_LISTS))
    for name in _SINGLE:
        if len(set(fields.get(name, ()))) > 1:
            raise Refusal(f"`{name}` is given twice, with different values.", name)
    single = {name: values[0] for name, values in fields.items()}
    if single.get("response_format") == "diarized_json":
        raise Refusal(
            f"{_NO_SPEAKERS} Choose from: {', '.join(FORMATS)}.", "response_format", "unsupported_value"
        )
    format = (_chosen(fields, "response_format", FORMATS) or ["json"])[0]
    stream = bool({"true", "1"} & set(_chosen(fields, "stream", ("true", "false", "1", "0"))))
    for name, formats in _GOES_WITH.items():
        if (stream if name == "stream" else name in fields) and format not in formats:
            raise Refusal(
                f"`{name}` needs a `response_format` of {' or '.join(formats)}, not {format}.", name
            )
    if len(single.get("prompt", "")) > MOST_PROMPT_CHARACTERS:
        raise Refusal(
            f"`prompt` has over {MOST_PROMPT_CHARACTERS:,} characters. Send only its end.", "prompt"
        )
    languages = list(dict.fromkeys(fields.get("languages", ())))
    if languages and "language" in fields:
        raise Refusal("Give `language` or `languages`, and not both.", "languages")
    language = languages[0] if len(languages) == 1 else single.get("language", "auto")
    ignored = {
        "temperature": _temperature(single.get("temperature", "0")) > 0,
        "languages": len(languages) > 1,
        "chunking_strategy": len(fields) < len(form.fields)
        or single.get("chunking_strategy", "auto") != "auto",
    }
    return Question(
        form.clip,
        translate,
        format,
        language=None if language.lower() == "auto" else language,  # as apps made for whisper.cpp say it
        prompt=" ".join(single.get("prompt", "").split()) or None,
        keywords=fields.get("keywords", ()),
        stream=stream,
        granularities=_chosen(fields, "timestamp_granularities", ("word", "segment")) or ["segment"],
        include=_chosen(fields, "include", ("logprobs", "subtitles")),
        ignored=[name for name, is_ignored in ignored.items() if is_ignored],
    )


def texts_of(body: object) -> list[str | tuple[str, str]]:
    how = "a text, or a list of texts or of pairs of texts"
    if not isinstance(body, dict):
        raise Refusal(f"The body must be an object whose `input` is {how}.", "input")
    _require_known(body, ("input", "model"))
    texts = [given] if isinstance(given := body.get("input"), str) else given
    if not isinstance(texts, list) or not texts:
        raise Refusal(f"`input` must be {how}.", "input")
    if len(texts) > MOST_TEXTS:
        raise Refusal(
            f"`input` has over {MOST_TEXTS:,} texts. Send fewer at a time.", "input", "too_large", 413
        )
    return texts


def _require_known(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name[:100], known, 1)
            advice = f"Did you mean `{close[0]}`?" if close else f"There are: {', '.join(known)}."
            raise Refusal(
                f"There is no field named {name[:100]!r}. {advice}", name[:100], "unknown_parameter"
            )


def _chosen(fields: Mapping[str, list[str]], name: str, choices: Sequence[str]) -> list[str]:
    chosen = [part.strip() for value in fields.get(name, ()) for part in value.lower().split(",")]
    for value in chosen:
        if value not in choices:
            raise Refusal(f"`{name}` is {value[:100]!r}. Choose from: {', '.join(choices)}.", name)
    return chosen


def _temperature(given: str) -> float:
    with suppress(ValueError):
        if 0 <= float(given) <= 1:
            return float(given)
    raise Refusal(f"`temperature` is {given[:100]!r}, and must be from 0 to 1.", "temperature")
