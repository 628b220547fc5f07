"""The decoding peers: greedy, with the language given, and timed from audio files to text."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from transformers import AutoProcessor, pipeline

import eartune
from benchmarks.job import RATE, Job, Row, read_audio, read_rows, write_rows
from benchmarks.meters import clock, peak_bytes

Transcriber = Callable[[Iterable[np.ndarray]], list[str]]
WARM_UP_SECONDS = 35  # more than a window, so that whatever cuts long audio is loaded too
# For faster-whisper: no second tries at higher temperatures and no earlier text as a prompt, which would cost it time.
GREEDY = {"language": "en", "beam_size": 1, "temperature": 0.0, "condition_on_previous_text": False}


def warm_up_audio(rows: list[Row]) -> np.ndarray:
    return read_audio(rows[0]["audio"])[: WARM_UP_SECONDS * RATE]


def transformers_pipeline(job: Job) -> Transcriber:
    dtype = torch.bfloat16 if job.on_gpu else torch.float32
    recogniser = pipeline("automatic-speech-recognition", job.model, device=job.device, dtype=dtype)
    greedy = {"language": "en", "task": "transcribe", "num_beams": 1}

    def transcribe(clips: Iterable[np.ndarray]) -> list[str]:
        ordered = list(enumerate(clips))
        ordered.sort(key=lambda pair: len(pair[1]))  # so that the rows of a batch finish together
        outputs = recogniser([clip for _, clip in ordered], batch_size=job.batch_size, generate_kwargs=greedy)
        texts = {index: output["text"] for (index, _), output in zip(ordered, outputs, strict=True)}
        return [texts[index] for index in sorted(texts)]

    return transcribe


def transformers_parakeet(job: Job) -> Transcriber:
    """Its own `generate`, in batches of like length."""
    dtype = torch.bfloat16 if job.on_gpu else torch.float32
    name = job.peer_model or job.model
    model = pipeline("automatic-speech-recognition", name, device=job.device, dtype=dtype).model
    processor = AutoProcessor.from_pretrained(name)

    def transcribe(clips: Iterable[np.ndarray]) -> list[str]:
        ordered, texts = sorted(enumerate(clips), key=lambda pair: len(pair[1])), {}
        for first in range(0, len(ordered), job.batch_size):
            places, batch = zip(*ordered[first : first + job.batch_size], strict=True)
            found = model.generate(**processor(list(batch), sampling_rate=RATE).to(job.device, dtype))
            said = processor.batch_decode(getattr(found, "sequences", found), skip_special_tokens=True)
            texts.update(zip(places, said, strict=True))
        return [texts[index] for index in sorted(texts)]

    return transcribe


def faster_whisper(job: Job, batched: bool = False, timestamps: bool = False) -> Transcriber:
    from faster_whisper import BatchedInferencePipeline, WhisperModel  # the training cases run without it

    model = WhisperModel(job.peer_model, job.device, compute_type="int8", cpu_threads=torch.get_num_threads())
    engine = BatchedInferencePipeline(model) if batched else model

    def text_of(clip: np.ndarray) -> str:
        segments, _ = engine.transcribe(clip, without_timestamps=not timestamps, **GREEDY)
        return " ".join(segment.text for segment in segments)

    return lambda clips: [text_of(clip) for clip in clips]


def decode(job: Job, make: Callable[..., Transcriber], **options: bool) -> dict[str, Any]:
    transcribe, rows = make(job, **options), read_rows(job.table)
    began = clock(job)
    transcribe([warm_up_audio(rows)])
    start = clock(job)
    texts = transcribe(read_audio(row["audio"]) for row in rows)
    figures = {
        "first_call_seconds": start - began,
        "seconds": clock(job) - start,
        "peak_bytes": peak_bytes(job),
    }
    return figures | {"wer": wer_of(job, rows, texts)}


def wer_of(job: Job, rows: list[Row], texts: list[str]) -> float:
    scored = [{"text": row["text"], "hypothesis": text} for row, text in zip(rows, texts, strict=True)]
    return eartune.score(write_rows(job.out / "scored.csv", scored)).wer
