"""Who may ask, and for how much."""

import io
import sys
import tempfile

import av
import openai
import pytest
from support.longform import RATE, SOUNDS, talk
from support.serving import TRANSCRIBE, Client, HeldListener, encoded, serving, until

from eartune.server import bodies
from eartune.server.address import bound_socket

CLIP = encoded(SOUNDS[1])


@pytest.fixture(scope="module")
def listener():
    return HeldListener()


@pytest.fixture(scope="module")
def client(listener):
    with serving(listener.model, max_upload_mb=2, max_seconds=10, max_requests=2) as client:
        yield client


def as_browsers_record(samples):
    """WebM that was written as it came, and so states no length."""
    file = io.BytesIO()
    with av.open(file, "w", "webm", options={"live": "1"}) as container:
        stream = container.add_stream("libopus", RATE, layout="mono", options={"compression_level": "0"})
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate = RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    with av.open(io.BytesIO(file.getvalue())) as container:
        assert not container.duration
    return file.getvalue()


def test_a_large_upload_is_refused_before_it_is_sent(client):
    with client.connection(bytes(5 << 20), share=0) as connection:
        assert connection.recv(1000).startswith(b"HTTP/1.1 413")
    for size in ((2 << 20) + 1, 5 << 20):
        with pytest.raises(openai.APIStatusError, match=r"413.*over 2 MB"):
            client.transcribe(bytes(size))
    request = client.http.build_request("POST", TRANSCRIBE, files={"file": bytes(5 << 20)})
    kind = {"content-type": request.headers["content-type"]}
    assert client.http.post(TRANSCRIBE, content=iter([request.read()]), headers=kind).status_code == 413


@pytest.mark.parametrize("encode", [encoded, as_browsers_record])
def test_a_long_recording_is_refused_unheard(listener, client, encode):
    samples, _ = talk(12)
    listener.batches.clear()
    answer = client.post(encode(samples))
    assert (answer.status_code, answer.json()["error"]["code"], listener.batches) == (413, "too_long", [])
    assert client.transcribe(encode(samples[: 9 * RATE])).usage.seconds == pytest.approx(9, abs=0.05)


def test_a_full_queue_is_a_quick_429_and_health_still_answers(listener, client):
    until(lambda: not client.metric("eartune_requests_in_progress"))
    listener.hold()
    accepted = [client.begin(CLIP), client.begin(CLIP)]
    until(lambda: client.queued() == 2)
    with pytest.raises(openai.RateLimitError) as raised:
        client.transcribe(CLIP)
    assert raised.value.response.headers["retry-after"] == "1"
    assert client.http.get("/health").json() == {"status": "ok"}
    listener.release()
    assert [answer.result().text for answer in accepted] == ["w1", "w1"]


def test_a_stalled_upload_loses_its_place(client, monkeypatch):
    monkeypatch.setattr(bodies, "PATIENCE", 0.05)
    with client.connection(CLIP, share=0.5) as connection:
        assert connection.recv(1000).startswith(b"HTTP/1.1 408")


def test_only_uploads_are_read_and_none_reaches_the_disk(client, tmp_path, monkeypatch):
    (path := tmp_path / "clip.wav").write_bytes(CLIP)
    for name in (str(path), f"{client.url}/health"):
        for body in ({"files": {"file": (None, name)}}, {"data": {"file": name}}, {"json": {"file": name}}):
            answer = client.http.post(TRANSCRIBE, **body)
            assert (answer.status_code, answer.json()["error"]["param"]) == (400, "file")
    assert client.post(f"ffconcat version 1.0\nfile {path}\n".encode()).status_code == 400
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    large = encoded(talk(3)[0].repeat(3), subtype="DOUBLE", rate=3 * RATE)
    assert len(large) > 1 << 20 and client.post(large).status_code == 200


def test_without_a_key_only_local_names_and_pages_are_answered(client):
    for headers, status in (
        ({"host": "localhost:1", "origin": "http://[::1]:3000"}, 200),
        ({"host": "elsewhere.invalid"}, 403),
        ({"origin": "https://elsewhere.invalid"}, 403),
        ({"origin": "null"}, 403),
    ):
        assert client.post(CLIP, headers=headers).status_code == status


def test_a_key_guards_all_but_health_and_the_page():
    with serving(HeldListener().model, key="sesame") as client:
        assert client.transcribe(CLIP, extra_headers={"host": "elsewhere.invalid"}).text == "w1"
        with pytest.raises(openai.AuthenticationError, match="EARTUNE_API_KEY"):
            Client(client.url, "sesam").transcribe(CLIP)
        statuses = {
            path: client.http.get(path).status_code for path in ("/", "/health", "/metrics", "/v1/models")
        }
        assert statuses == {"/": 200, "/health": 200, "/metrics": 401, "/v1/models": 401}


def test_what_stops_a_start_is_said_before_any_model_is_loaded(cli, monkeypatch):
    monkeypatch.setenv("EARTUNE_API_KEY", " ")
    outcome = cli("serve", "./no-model", "--host", "0.0.0.0", "--port", 0)
    assert outcome.code == 2 and "Set EARTUNE_API_KEY" in outcome.err
    with bound_socket("127.0.0.1", 0) as taken:
        taken.listen()
        assert "Choose another --port" in cli("serve", "./no-model", "--port", taken.getsockname()[1]).err
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert 'pip install ".[serve]"' in cli("serve", "./no-model", "--port", 0).err
