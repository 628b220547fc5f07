"""A real server on a free local port, and a listener that can be held still while requests gather."""

import io
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import openai
import soundfile
from prometheus_client.parser import text_string_to_metric_families
from support.longform import RATE, Listener

from eartune.inference.model import Model
from eartune.jobs.serve import server_of
from eartune.server.address import bound_socket, url_of

TRANSCRIBE = "/v1/audio/transcriptions"
PATIENCE = 60  # seconds, after which a test that would hang fails


def encoded(samples, format="WAV", subtype="FLOAT", rate=RATE):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=format)
    return file.getvalue()


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class HeldListener(Listener):
    """While it is held, each batch waits for a `step`. It fails on a batch with a clip of `poison` samples."""

    def __init__(self, poison=None, **traits):
        super().__init__(**traits)
        self.poison, self.options = poison, None
        self.is_held, self.begun, self._steps = False, 0, threading.Semaphore(0)
        self.model = Model(self, "listener")

    def check(self, options):
        pass

    def hold(self):
        self.is_held, self.begun = True, 0
        self.batches.clear()

    def step(self):
        self._steps.release()

    def release(self):
        self.is_held = False
        self._steps.release()

    def predict(self, inputs, options):
        self.begun += 1
        assert not self.is_held or self._steps.acquire(timeout=PATIENCE)
        if any(len(given.samples) == self.poison for given in inputs):
            raise ValueError("a secret of the model's")
        self.options = options
        return super().predict(inputs, options)


class Client:
    def __init__(self, url, key=None):
        self.url, self.threads = url, ThreadPoolExecutor(12)
        self.http = httpx2.Client(base_url=url, trust_env=False, verify=False, timeout=PATIENCE)
        self.openai = openai.OpenAI(
            base_url=f"{url}/v1", api_key=key or "-", max_retries=0, http_client=self.http
        )

    def transcribe(self, data, **fields):
        return self.openai.audio.transcriptions.create(file=("clip.wav", data), model="whisper-1", **fields)

    def begin(self, data, **fields):
        return self.threads.submit(self.transcribe, data, **fields)

    def post(self, data, path=TRANSCRIBE, headers=None, **fields):
        return self.http.post(path, files={"file": ("clip.wav", data)}, data=fields, headers=headers)

    def connection(self, data, share=1.0, **fields):
        """A socket on which this share of a request's body has been sent."""
        request = self.http.build_request("POST", TRANSCRIBE, files={"file": ("clip.wav", data)}, data=fields)
        head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
        connection, body = (
            socket.create_connection((request.url.host, request.url.port), PATIENCE),
            request.read(),
        )
        connection.sendall(
            f"POST {TRANSCRIBE} HTTP/1.1\r\n{head}\r\n".encode() + body[: int(share * len(body))]
        )
        return connection

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


@contextmanager
def serving(model, key=None, **keywords):
    server = server_of(model, keywords, key)
    with bound_socket("127.0.0.1", 0) as bound, ThreadPoolExecutor(1) as thread:
        ready, client = threading.Event(), Client(url_of(bound), key)
        client.queued = lambda: len(server.shared._calls)
        running = thread.submit(server.run, bound, ready.set)
        assert ready.wait(PATIENCE)
        try:
            yield client
        finally:
            client.http.close()
            server.shared.close()
        running.result()
