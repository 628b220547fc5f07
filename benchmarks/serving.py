"""The sides of the serving cases: a server in a process of its own, and OpenAI's client on the same cores."""

import multiprocessing
import resource
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

import eartune
from benchmarks.decoding_peers import GREEDY, wer_of
from benchmarks.job import Job, Row, read_rows, subset
from benchmarks.meters import resident_peak

if TYPE_CHECKING:
    from openai import OpenAI

CLIENTS = 8
ALONE_SHARE = 1 / 4  # of the clips, which one client also sends by itself
Serve = Callable[..., None]  # given `on_ready`, which it calls with its URL


def eartune_server(job: Job, on_ready: Callable[[str], None]) -> None:
    eartune.serve(job.model, port=0, device=job.device, precision=job.precision, on_ready=on_ready)


def faster_whisper_server(job: Job, on_ready: Callable[[str], None], side_by_side: bool = False) -> None:
    """The endpoint that people write. `side_by_side` gives each request a core, instead of all in turn."""
    import uvicorn
    from fastapi import FastAPI, Form, UploadFile
    from faster_whisper import WhisperModel

    cores = torch.get_num_threads()
    threads, workers = (1, cores) if side_by_side else (cores, 1)
    model = WhisperModel(
        job.peer_model, job.device, compute_type="int8", cpu_threads=threads, num_workers=workers
    )
    app = FastAPI()

    @app.post("/v1/audio/transcriptions")
    def transcribe(file: UploadFile, language: str = Form()) -> dict[str, str]:
        segments, _ = model.transcribe(file.file, without_timestamps=True, **GREEDY | {"language": language})
        return {"text": " ".join(segment.text for segment in segments)}

    with socket.socket(proto=socket.IPPROTO_TCP) as bound:  # named, or asyncio leaves Nagle's delay on
        bound.bind(("127.0.0.1", 0))
        bound.listen()
        on_ready(f"http://127.0.0.1:{bound.getsockname()[1]}")
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([bound])


@contextmanager
def started(serve: Serve) -> Iterator[tuple["OpenAI", BaseProcess]]:
    import openai  # the other cases run without it

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.Process(target=serve, kwargs={"on_ready": sender.send})
    process.start()
    sender.close()  # so that a server that fails to start ends the wait
    try:
        direct = openai.DefaultHttpxClient(trust_env=False)
        with openai.OpenAI(
            base_url=f"{receiver.recv()}/v1", api_key="-", max_retries=0, http_client=direct
        ) as client:
            yield client, process
    finally:
        process.terminate()
        process.join()


def send(client: "OpenAI", rows: Sequence[Row], clients: int) -> tuple[list[str], dict[str, float]]:
    """Each client sends its next clip as soon as it has an answer."""

    def timed(row: Row) -> tuple[str, float]:
        began = time.perf_counter()
        text = client.audio.transcriptions.create(
            file=Path(row["audio"]), model="whisper-1", language="en"
        ).text
        return text, time.perf_counter() - began

    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as threads:
        texts, waits = zip(*threads.map(timed, rows), strict=True)
    median, slow = np.percentile(waits, [50, 95]).tolist()
    return list(texts), {"seconds": time.perf_counter() - began, "median": median, "p95": slow}


def measure(job: Job, serve: Serve, **options: bool) -> dict[str, Any]:
    rows = read_rows(job.table)
    with started(partial(serve, job, **options)) as (client, _):
        _, first = send(client, rows[:1], 1)
        _, alone = send(client, subset(job.table, max(1, round(ALONE_SHARE * len(rows)))), 1)
        texts, together = send(client, rows, CLIENTS)
    return {
        "seconds": together["seconds"],
        "first_call_seconds": first["seconds"],
        "peak_bytes": resident_peak(resource.RUSAGE_CHILDREN),
        "wer": wer_of(job, rows, texts),
        "latency": {"1": alone, str(CLIENTS): together},
    }
