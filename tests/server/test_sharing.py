"""Requests share the model, and none harms another."""

import gc
import signal
import socket
import threading

import openai
import pytest
from support.ctc import save_ctc
from support.longform import SOUNDS, sentence, talk
from support.serving import Client, HeldListener, encoded, serving, until

import eartune
from eartune.audio.clip import BytesClip

CLIPS = [encoded(sound) for sound in SOUNDS]
LONG, LONG_WORDS = talk(150)


@pytest.fixture
def listener():
    return HeldListener(poison=len(SOUNDS[11]))


@pytest.fixture
def client(listener):
    with serving(listener.model) as client:
        yield client
        listener.release()


def occupy(listener, client, data=CLIPS[0]):
    listener.hold()
    answer = client.begin(data)
    until(lambda: listener.begun)
    return answer


def test_requests_that_wait_share_a_batch_if_their_options_agree(listener, client):
    answers = [
        occupy(listener, client),
        *map(client.begin, CLIPS[1:6]),
        client.begin(CLIPS[6], prompt="Other."),
    ]
    until(lambda: client.queued() == 7)
    listener.release()
    assert [answer.result().text for answer in answers] == [f"w{number}" for number in range(7)]
    assert list(map(len, listener.batches)) == [1, 5, 1]
    assert (client.metric("eartune_batch_rows_sum"), client.metric("eartune_batch_rows_count")) == (7, 3)


def test_answers_at_once_equal_those_of_transcribe(tiny):
    model = eartune.load(tiny(save_ctc))
    clips = [encoded(sentence(number)) for number in range(6)]
    with serving(model) as client:
        texts = [answer.result().text for answer in list(map(client.begin, clips))]
    assert texts == [model.transcribe(clip).text for clip in clips] and len(set(texts)) > 1


def test_a_short_request_waits_for_one_turn_of_a_long_one(listener, client):
    long, short = occupy(listener, client, encoded(LONG)), client.begin(CLIPS[1])
    until(lambda: client.queued() == 2)
    listener.step()
    listener.step()
    assert short.result().text == "w1" and not long.done()
    assert sum(listener.batches[0]) < 75 and len(listener.batches[1]) == 1
    listener.release()
    assert long.result().text.split() == LONG_WORDS


def test_short_requests_without_end_do_not_starve_a_long_one(listener, client):
    short, long = occupy(listener, client, encoded(talk(4)[0])), client.begin(encoded(talk(20)[0]))
    until(lambda: client.queued() == 2)
    for turn in range(1, 9):
        if any(max(batch) > 15 for batch in listener.batches):
            break
        queued = client.queued()
        client.begin(encoded(talk(4)[0]))  # so that one is always waiting
        until(lambda: client.queued() > queued)  # noqa: B023
        listener.step()
        until(lambda: listener.begun > turn or long.done())  # noqa: B023
    assert 3 < turn < 8 and short.done()
    listener.release()
    long.result()


def test_a_bad_file_and_a_clip_that_breaks_the_model_fail_alone(listener, client, caplog):
    first = occupy(listener, client)
    for bad, said in ((b"", "empty"), (b"<html></html>", "not audio"), (CLIPS[1][:9000], "cut off")):
        with pytest.raises(openai.BadRequestError, match=f"clip.wav is {said}"):
            client.transcribe(bad, stream=True)
    good, poisoned, other = map(client.begin, (CLIPS[1], CLIPS[11], CLIPS[2]))
    until(lambda: client.queued() == 4)
    listener.release()
    assert [answer.result().text for answer in (first, good, other)] == ["w0", "w1", "w2"]
    assert isinstance(poisoned.exception(), openai.InternalServerError)
    assert "secret" in caplog.text and "secret" not in str(poisoned.exception())


def test_a_stream_that_fails_late_ends_in_an_error(client):
    samples = LONG.copy()
    samples[-100] = float("nan")
    stream = client.transcribe(encoded(samples), stream=True)
    assert next(stream).delta
    with pytest.raises(openai.APIError, match="NaN"):
        list(stream)
    until(lambda: client.metric("eartune_requests_total", status="400") == 1)


@pytest.mark.parametrize("stream", ["false", "true"])
def test_a_client_that_leaves_frees_its_work(listener, client, stream):
    listener.hold()
    listener.step()
    with client.connection(encoded(LONG), stream=stream), client.connection(CLIPS[1], share=0.5):
        until(lambda: listener.begun == 2 and client.metric("eartune_requests_in_progress") == 2)
    until(lambda: client.metric("eartune_requests_total", status="499") == 2)
    listener.release()
    assert client.transcribe(CLIPS[2]).text == "w2"
    assert len(listener.batches) == 3 and client.metric("eartune_requests_in_progress") == 0


def test_no_upload_outlives_its_request(listener, client):
    def held():
        return sum(type(each) is BytesClip and each.name == "clip.wav" for each in gc.get_objects())

    gc.collect()
    gc.disable()  # which, beside torch's many objects, seldom gets to old ones
    try:
        answer = occupy(listener, client)
        assert held()
        with client.connection(CLIPS[1]), client.connection(CLIPS[1], stream="true"):
            until(lambda: client.queued() == 3)
        until(lambda: client.queued() == 1)
        listener.release()
        answer.result()
        for stream in ("false", "true"):
            for data in (CLIPS[1], b"not audio", CLIPS[1][:9000]):
                client.post(data, stream=stream)
        client.post(CLIPS[1], response_format="xml")
        until(lambda: not held())
    finally:
        gc.enable()


def test_sigterm_finishes_what_was_accepted(listener):
    answers, before = [], signal.getsignal(signal.SIGTERM)

    def is_refused(address):
        with socket.socket() as probe:
            return probe.connect_ex((address.host, address.port)) != 0

    def use(client):
        try:
            answers.extend([occupy(listener, client, encoded(LONG)), client.begin(CLIPS[1])])
            until(lambda: client.metric("eartune_requests_in_progress") == 2)
        finally:
            signal.raise_signal(signal.SIGTERM)
            listener.step()  # the handler runs on the thread that is held
            until(lambda: is_refused(client.http.base_url))
            listener.release()

    eartune.serve(
        listener.model, port=0, on_ready=lambda url: threading.Thread(target=use, args=[Client(url)]).start()
    )
    assert [answer.result().text.split() for answer in answers] == [LONG_WORDS, ["w1"]]
    assert signal.getsignal(signal.SIGTERM) is before
