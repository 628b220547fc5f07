"""The official client, unchanged, gets what `transcribe` gives, in the shapes that its own types define."""

import math

import numpy as np
import openai
import pytest
import srt
from openai.types import Model, audio
from support.classifier import TOPICS, save_classifier
from support.ctc import save_ctc
from support.exports import save_brief_whisper
from support.longform import RATE, sentence, silence, talk
from support.serving import TRANSCRIBE, HeldListener, encoded, serving

import eartune
from eartune.options import Hotword

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # the client's word for its `translations`
CLIP = encoded(sentence(0))


@pytest.fixture(scope="module")
def whisper(tiny):
    return eartune.load(tiny(save_brief_whisper))


@pytest.fixture(scope="module")
def client(whisper):
    with serving(whisper) as client:
        yield client


def strictly(kind, answer):
    """The client itself builds its objects without checking them."""
    return kind.model_validate(answer.to_dict(), strict=True)


def test_json_and_text(client, whisper):
    wanted, answer = whisper.transcribe(CLIP), strictly(audio.Transcription, client.transcribe(CLIP))
    assert answer.text == wanted.text != whisper.transcribe(encoded(sentence(1))).text
    assert [language.code for language in answer.languages] == [wanted.language]
    assert answer.usage.seconds == pytest.approx(len(sentence(0)) / RATE, abs=0.001)
    assert client.transcribe(CLIP, response_format="text") == wanted.text + "\n"


def test_subtitles(client, whisper):
    wanted = whisper.transcribe(CLIP, words=True)
    assert client.transcribe(CLIP, response_format="vtt") == wanted.to_vtt()
    assert client.transcribe(CLIP, response_format="srt") == wanted.to_srt()
    assert list(srt.parse(wanted.to_srt()))


def test_verbose_json_has_the_times_that_were_asked_for(client, whisper):
    def verbose(**fields):
        answer = client.transcribe(CLIP, response_format="verbose_json", language="de", **fields)
        return strictly(audio.TranscriptionVerbose, answer)

    wanted = whisper.transcribe(CLIP, words=True, language="de")
    both = verbose(timestamp_granularities=["word", "segment"])
    assert (both.language, both.text) == ("german", wanted.text)
    assert (
        [(w.start, w.end, w.word) for w in both.words]
        == [(w.start, w.end, w.word) for w in wanted.words]
        != []
    )
    assert [(s.start, s.end, s.text) for s in both.segments] == [
        (s.start, s.end, s.text) for s in wanted.segments
    ]
    assert both.segments[0].avg_logprob < 0
    assert verbose().words is None and verbose(timestamp_granularities=["word"]).segments is None


def test_language_and_translation(client, whisper):
    texts = {language: whisper.transcribe(CLIP, language=language).text for language in ("de", "ja")}
    assert texts["de"] != texts["ja"]
    assert client.transcribe(CLIP, language="de").text == texts["de"]
    assert client.transcribe(CLIP, languages=["ja"]).text == texts["ja"]
    assert client.transcribe(CLIP, language="auto").text == whisper.transcribe(CLIP).text

    def translate(format):
        return client.openai.audio.translations.create(file=CLIP, model="whisper-1", response_format=format)

    wanted = whisper.transcribe(CLIP, task="translate", words=True)
    assert translate("json").text == wanted.text != whisper.transcribe(CLIP).text
    assert strictly(audio.TranslationVerbose, translate("verbose_json")).language == "english"
    assert [translate(format) for format in ("text", "srt", "vtt")] == [
        wanted.text + "\n",
        wanted.to_srt(),
        wanted.to_vtt(),
    ]


def test_a_prompt_and_keywords_steer_as_in_transcribe(client, whisper):
    plain = client.transcribe(CLIP, language="en").text
    respelt = plain.swapcase().split()  # random weights need not come near any other word
    for field, keyword, value in (("prompt", "prompt", "Dear all,"), ("keywords", "hotwords", respelt)):
        steered = client.transcribe(CLIP, language="en", **{field: value}).text
        assert steered == whisper.transcribe(CLIP, language="en", **{keyword: value}).text != plain


def test_a_request_adds_keywords_to_the_servers_and_replaces_its_prompt():
    listener = HeldListener()
    with serving(listener.model, hotwords=[("Oslo", 2)], prompt="Minutes.") as client:
        client.transcribe(CLIP, keywords=["Zürich", "a, b: 3"], prompt="Dear\nall,")
        assert listener.options.hotwords == (Hotword("Zürich"), Hotword("a, b: 3"), Hotword("Oslo", 2))
        assert listener.options.prompt == "Dear all,"
        client.transcribe(CLIP)
        assert (listener.options.hotwords, listener.options.prompt) == ((Hotword("Oslo", 2),), "Minutes.")


def test_a_stream_gives_text_before_the_rest_is_heard():
    listener, (samples, words) = HeldListener(), talk(100)
    with serving(listener.model) as client:
        listener.hold()
        listener.step()
        stream = client.transcribe(encoded(samples), stream=True, include=["logprobs"])
        first = next(stream)
        assert len(listener.batches) == 1
        listener.release()
        *deltas, done = first, *stream
        assert len(listener.batches) > 1
        assert [event.text for event in client.transcribe(encoded(silence(2)), stream=True)] == [""]
    deltas = [strictly(audio.TranscriptionTextDeltaEvent, event).delta for event in deltas]
    assert "".join(deltas) == strictly(audio.TranscriptionTextDoneEvent, done).text == " ".join(words)
    assert [each.token for each in done.logprobs] == words
    assert done.logprobs[0].logprob == pytest.approx(math.log(0.9), abs=1e-4)


def test_each_channel_apart():
    listener, (left, _), (right, _) = HeldListener(), talk(2, seed=1), talk(2, seed=2)
    call = encoded(np.stack([np.r_[left, 0 * right], np.r_[0 * left, right]], axis=1))
    with serving(listener.model, channel="each") as client:
        answer, events = (
            client.transcribe(call, response_format="verbose_json"),
            client.transcribe(call, stream=True),
        )
        assert [segment.channel for segment in answer.segments] == [0, 1]
        assert next(events).delta == answer.text == listener.model.transcribe(call, channel="each").text


def test_models(client):
    (model,) = client.openai.models.list()
    assert strictly(Model, model).id.startswith("save_brief_whisper")  # and not its whole path
    assert client.openai.models.retrieve(model.id) == model
    with pytest.raises(openai.NotFoundError, match=model.id):
        client.openai.models.retrieve("another")


@pytest.mark.parametrize(
    ("fields", "param", "said"),
    [
        ({"language": "Germn"}, "language", "Did you mean German"),
        ({"language": "de", "languages": ["en"]}, "languages", "not both"),
        ({"response_format": "xml"}, "response_format", "json, text, srt"),
        ({"response_format": "diarized_json"}, "response_format", "speakers"),
        ({"known_speaker_names": ["Ann"]}, "known_speaker_names", "speakers"),
        ({"timestamp_granularities": ["word"]}, "timestamp_granularities", "verbose_json"),
        ({"response_format": "srt", "stream": True}, "stream", "json or text"),
        ({"temperature": float("nan")}, "temperature", "from 0 to 1"),
        ({"keywords": ["x" * 200]}, "keywords", "keywords:1 .* 100 characters"),
        ({"prompt": "x" * 20_000}, "prompt", "10,000"),
        ({"extra_body": {"langauge": "de"}}, "langauge", "Did you mean `language`"),
    ],
)
def test_a_field_that_cannot_be_obeyed_is_named(client, fields, param, said):
    with pytest.raises(openai.BadRequestError, match=said) as raised:
        client.transcribe(CLIP, **fields)
    assert (raised.value.param, raised.value.type) == (param, "invalid_request_error")


def test_hints_that_change_nothing_are_named_in_a_header(client):
    hints = {"temperature": "0.2", "languages[]": ["de", "en"], "chunking_strategy[type]": "server_vad"}
    assert (
        client.post(CLIP, **hints).headers["eartune-ignored"] == "temperature, languages, chunking_strategy"
    )
    plain = client.post(CLIP, temperature="0", language="", chunking_strategy="auto", stream="False")
    assert plain.status_code == 200 and "eartune-ignored" not in plain.headers


def test_a_wrong_path_or_method_is_an_error_of_the_same_shape(client):
    for answer, status in (
        (client.post(CLIP, "/audio/transcriptions"), 404),
        (client.http.get(TRANSCRIBE), 405),
    ):
        assert answer.status_code == status and "/v1" in answer.json()["error"]["message"]
    assert "speech model" in client.http.post("/v1/classify", json={"input": "a"}).json()["error"]["message"]


def test_a_ctc_model_refuses_what_only_whisper_can_do(tiny):
    model = eartune.load(tiny(save_ctc))
    with serving(model) as client:
        assert client.transcribe(CLIP, language="en").text == model.transcribe(CLIP).text != ""
        with pytest.raises(openai.BadRequestError, match="`prompt` does not apply"):
            client.transcribe(CLIP, prompt="Hello.")
        with pytest.raises(openai.BadRequestError, match="cannot translate"):
            client.openai.audio.translations.create(file=CLIP, model="any")


def test_a_classifier(tiny):
    model = eartune.load(tiny(save_classifier, architecture="bert", labels=tuple(TOPICS)))
    texts = ["the cat", ("a dog", "ran home"), "rain"]
    with serving(model) as client:

        def classify(**body):
            return client.http.post("/v1/classify", **body)

        wanted = [result.to_json() for result in model.classify(texts)]
        assert classify(json={"input": texts}).json()["results"] == wanted
        assert wanted[0]["scores"] != wanted[2]["scores"]
        assert classify(json={"input": "rain"}).json()["results"][0]["label"] == wanted[2]["label"]
        for bad in (
            b"{",
            b"[]",
            b'{"input": [3]}',
            b'{"input": []}',
            b'{"text": "a"}',
            b'{"input": "\\ud800"}',
        ):
            assert classify(content=bad).status_code == 400
        error = classify(json={"input": ["rain", None]}).json()["error"]
        assert error["param"] == "input" and error["message"].startswith("input:2 ")
        assert classify(json={"input": ["a"] * 3000}).status_code == 413
        assert "/v1/classify" in client.post(CLIP).json()["error"]["message"]
