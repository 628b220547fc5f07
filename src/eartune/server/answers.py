"""What was heard, in the shapes that OpenAI's client reads."""

import json
import math
import zlib
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from fastapi.responses import JSONResponse, PlainTextResponse, Response

from eartune.families.whisper.languages import language_code, language_name
from eartune.prediction import Word
from eartune.server.hearing import Heard
from eartune.server.questions import Question

SEEK_FRAMES = 100  # a second
_LEAST_CONFIDENCE = 1e-30  # JSON has no minus infinity


def response_of(question: Question, heard: Heard) -> Response:
    transcript = heard.transcript
    if question.format in ("text", "srt", "vtt"):
        text = transcript._formatted("txt" if question.format == "text" else question.format)
        return PlainTextResponse(text, media_type="text/vtt" if question.format == "vtt" else None)
    answer = _brief(question, heard) | {"usage": {"type": "duration", "seconds": round(heard.seconds, 3)}}
    if question.format == "verbose_json":
        answer |= {
            "task": "translate" if question.translate else "transcribe",
            "language": language_name(language_code(heard.language or "unknown")).lower(),
            "duration": round(heard.seconds, 3),
        }
        if "segment" in question.granularities:
            answer["segments"] = list(_segments(heard))
        if "word" in question.granularities:
            answer["words"] = transcript.to_json()["words"]
    return JSONResponse(answer)


def delta_event(delta: str) -> str:
    return event({"type": "transcript.text.delta", "delta": delta})


def done_event(question: Question, heard: Heard) -> str:
    return event({"type": "transcript.text.done", **_brief(question, heard)})


def event(content: dict[str, Any]) -> str:
    return f"data: {json.dumps(content)}\n\n"


def _brief(question: Question, heard: Heard) -> dict[str, Any]:
    transcript = heard.transcript
    answer: dict[str, Any] = {"text": transcript.text}
    if not question.translate:
        answer["languages"] = [{"code": transcript.language}] if transcript.language else []
    if "logprobs" in question.include:
        answer["logprobs"] = [
            {"token": word.word, "bytes": list(word.word.encode()), "logprob": _logprob([word])}
            for part in sorted(heard.parts, key=lambda part: part.start)
            for word in part.prediction.words
        ]
    if "subtitles" in question.include:
        answer["subtitles"] = {"srt": transcript.to_srt(), "vtt": transcript.to_vtt()}
    return answer


def _segments(heard: Heard) -> Iterator[dict[str, Any]]:
    for number, segment in enumerate(heard.transcript.to_json()["segments"]):
        start, end, text = segment["start"], segment["end"], segment["text"].encode()
        # A segment is a part, or with several channels a stretch of one.
        words = [
            word
            for part in heard.parts
            if part.start < end and start < part.end and segment["text"] in part.prediction.text
            for word in part.prediction.words
        ]
        yield {
            "id": number,
            "seek": int(start * SEEK_FRAMES),
            **segment,
            "tokens": [],
            "temperature": 0.0,
            "avg_logprob": _logprob(words),
            "compression_ratio": round(len(text) / len(zlib.compress(text)), 4),
            "no_speech_prob": 0.0,  # stretches without speech never reach the model
        }


def _logprob(words: Sequence[Word]) -> float:
    logs = [math.log(max(word.confidence, _LEAST_CONFIDENCE)) for word in words]
    return round(fmean(logs), 4) if logs else 0.0
