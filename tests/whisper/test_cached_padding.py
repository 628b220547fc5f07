"""Cached padding: against the 30 s window, in decoding and training, and on disk."""

import csv
import logging
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import peft
import pytest
import torch
from safetensors.torch import load_file
from support.gradients import gradient
from support.runs import distance, job, logged
from support.speech import SENTENCES, babble, write_manifest
from support.whisper import save_terse_whisper, save_whisper

import eartune
from eartune.audio.clip import FileClip
from eartune.audio.decode import load
from eartune.data.example import Example
from eartune.data.plan import Unit
from eartune.families.learner import Item
from eartune.families.predictor import Input
from eartune.families.registry import load_family
from eartune.families.whisper import calibration, padding_cache, reader
from eartune.families.whisper.padding import Padding
from eartune.options import DecodeOptions, LoadOptions, TrainSettings
from eartune.prediction import Prediction

CPU = torch.device("cpu")
CLIPS = [Input(Example(), babble(seconds, seed)) for seed, seconds in enumerate([0.3, 2.2, 0.9, 29.6, 0.5])]
with_and_without_live = pytest.mark.parametrize("setting", [(64, 0), (128, 48)])


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EARTUNE_CACHE", str(tmp_path / "cache"))
    return lambda: sorted((tmp_path / "cache").glob("padding-*/*"))


@pytest.fixture
def made(monkeypatch):
    """Each padding that is made."""
    paddings, calibrate = [], padding_cache.calibrate
    monkeypatch.setattr(
        padding_cache, "calibrate", lambda *parts: paddings.append(calibrate(*parts)) or paddings[-1]
    )
    return paddings


def whisper(tiny, **keywords):
    return load_family(tiny(save_whisper, **keywords), LoadOptions())


def items(lengths=(1.3, 0.6, 1.0), window=1.8):
    return [
        Item(Unit((Example(text, seconds=seconds),), seconds, window=window), babble(seconds, row))
        for row, (seconds, text) in enumerate(zip(lengths, SENTENCES, strict=False))
    ]


@pytest.mark.parametrize("live", [0, 700, 1500])
def test_keeping_every_position_of_a_clips_own_padding_gives_the_stock_model(tiny, live):
    family, clip, tokens = whisper(tiny), babble(1.0), torch.tensor([[5, 9, 2, 7]])
    network, features = family.network, family.network.features([clip], 30.0)
    with torch.no_grad():
        stock = family.model(features, decoder_input_ids=tokens, output_hidden_states=True)
        layers = zip(family.model.model.encoder.layers, stock.encoder_hidden_states, strict=False)
        states = [layer.self_attn_layer_norm(own) for layer, own in layers] + [
            stock.encoder_last_hidden_state
        ]
        padding = Padding(torch.arange(1500), torch.zeros(1500), torch.cat(states)[:, : 1500 - live])

        def logits(padding):
            encoded = network.encoder(network.features([clip], 1.5), padding, torch.tensor([75]))
            return family.model.proj_out(network.decoder(network.decoder.embed(tokens), encoded))

        assert torch.allclose(logits(padding), stock.logits, atol=1e-4)
        assert not torch.allclose(
            logits(padding._replace(log_weights=-torch.ones(1500))), stock.logits, atol=1e-2
        )


def test_sampling_keeps_what_is_attended_and_weighs_the_rest_up():
    attention = torch.full((1500,), 1e-4)
    attention[:60], attention[[700, 1499]] = 0, 1.0
    positions, log_weights = calibration._sample_positions(attention, 64)
    assert len(set(positions.tolist())) == 64 and positions.min() >= 60
    assert positions[-2:].tolist() == [700, 1499] and log_weights[-2:].tolist() == [0, 0]
    assert log_weights.exp().sum() == pytest.approx(1440)


@pytest.mark.parametrize(
    ("setting", "options"),
    [((64, 0), {"words": True}), ((128, 48), {"words": True}), ((64, 0), {"beams": 3})],
)
def test_a_clip_is_heard_alike_alone_and_in_a_batch(tiny, monkeypatch, setting, options):
    monkeypatch.setattr(calibration, "SETTINGS", [setting])
    monkeypatch.setattr(reader, "token_limit", lambda seconds, room: 400 * (seconds < 1) + 8)
    family, options = whisper(tiny), DecodeOptions(window="cached", logits=True, **options)
    together = family.predict(CLIPS, options)
    assert len(family.padding_cache.get().live_positions) == setting[1]
    for clip, found in zip(CLIPS, together, strict=True):
        (alone,) = family.predict([clip], options)
        assert (alone.text, alone.language) == (found.text, found.language)
        assert [word.start for word in alone.words] == [word.start for word in found.words]
        np.testing.assert_allclose(alone.logits, found.logits, atol=1e-4)
    assert len({found.text for found in together}) > 1


def test_threads_share_one_padding_and_give_the_serial_words(tiny, made):
    model = eartune.load(tiny(save_terse_whisper))

    def words(seed):
        return model.transcribe((babble(0.4, seed), 16_000), words=True, language="en").words

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(words, range(4))) == [words(seed) for seed in range(4)]
    assert len(made) == 1


@pytest.mark.parametrize("failure", [Prediction(), Prediction("la la", stopped="loop")])
def test_a_clip_that_loops_or_comes_out_empty_is_heard_again_at_30_s(tiny, monkeypatch, failure):
    def decode(self, engine, encoded, inputs, options):
        is_full = encoded.states.shape[1] == 1500
        return [
            (Prediction("30 s") if is_full else failure if item.seconds < 1 else Prediction("own"), 0.0)
            for item in inputs
        ]

    monkeypatch.setattr(reader.WhisperReader, "_decode", decode)
    found = whisper(tiny).predict(CLIPS[:2], DecodeOptions(window="cached"))
    assert [each.text for each in found] == ["30 s", "own"]


def test_a_long_clip_that_skips_to_its_last_words_is_heard_again_at_30_s(tiny, monkeypatch):
    texts = {28: "handsome-ridden, Surrey.", 27: "a word or two, " * 8, 6: "Yes."}

    def decode(self, engine, encoded, inputs, options):
        is_full = encoded.states.shape[1] == 1500
        return [(Prediction("30 s" if is_full else texts[round(item.seconds)]), 0.0) for item in inputs]

    monkeypatch.setattr(reader.WhisperReader, "_decode", decode)
    clips = [Input(Example(), babble(seconds, 0)) for seconds in texts]
    found = whisper(tiny).predict(clips, DecodeOptions(window="cached"))
    assert [each.text for each in found] == ["30 s", texts[27], texts[6]]


def test_it_is_made_once_for_a_set_of_weights_and_only_for_a_job_that_it_speeds_up(
    tiny, tmp_path, cache, made, cli
):
    folder, few, many = (
        tiny(save_terse_whisper),
        write_manifest(tmp_path, 1, "few.csv"),
        write_manifest(tmp_path, 8),
    )
    assert (eartune.evaluate(folder, few, language="en").window, cache()) == ("full", [])
    assert eartune.evaluate(folder, many, window="full", language="en").window == "full" and not made
    assert cli("evaluate", folder, many, "--language", "en", "--json").json["window"] == "cached"
    assert eartune.evaluate(folder, few, language="en").window == "cached"  # now that it costs nothing
    (path,), stored = cache(), cache()[0].read_bytes()
    assert len(made) == 1

    path.write_bytes(stored[:-100] + bytes(100))
    assert eartune.evaluate(folder, few, window="cached", language="en").window == "cached"
    assert len(made) == 2 and path.read_bytes() == stored

    family = load_family(folder, LoadOptions())
    before = family.padding_cache.get()
    family.model.model.encoder.conv1.weight.data *= 1.1
    assert not torch.equal(family.padding_cache.get().states, before.states)
    assert len(cache()) == 2


def test_a_model_that_fails_the_check_hears_30_s_and_says_so(tiny, tmp_path, monkeypatch, caplog, made):
    monkeypatch.setattr(calibration, "ALLOWED_SHARE", -1.0)
    options = job("whisper", tiny, tmp_path, rows=4) | {"max_steps": 2, "no_eval": True}
    with caplog.at_level(logging.INFO, "eartune"):
        assert eartune.evaluate(options["model"], options["data"], window="cached").window == "full"
    assert "hears 30 s" in caplog.text
    eartune.train(**options, out=tmp_path / "default")
    eartune.train(**options, out=tmp_path / "full", window="full")
    assert distance(tmp_path / "default", tmp_path / "full") == 0
    assert made == [None]  # the verdict is kept too


@with_and_without_live
def test_an_update_is_the_same_however_it_is_padded_and_split(tiny, monkeypatch, setting):
    monkeypatch.setattr(calibration, "SETTINGS", [setting])
    family = whisper(tiny)
    family.learner.prepare([Example("a cat", seconds=1.0)], TrainSettings(language="en", window="cached"), 10)
    whole = gradient(family, items())
    assert (gradient(family, items()[:1], items(window=3.0)[1:]) - whole).norm() < 1e-4 * whole.norm()

    batch = family.learner.collate(items(), CPU)
    frozen = family.learner.loss(batch, family.network.encode_frozen(batch)).total.item()
    assert frozen == pytest.approx(family.learner.loss(batch).total.item(), rel=1e-5)

    family.learner.padding = None
    assert (gradient(family, items()) - whole).norm() > 0.1 * whole.norm()


@pytest.mark.parametrize("more", [{}, {"lora": True}, {"freeze": "encoder"}])
def test_the_padding_follows_the_weights_and_resumes_exactly(tiny, tmp_path, monkeypatch, more):
    options = job("whisper", tiny, tmp_path, rows=4) | {
        "max_steps": 12,
        "save_every": 1,
        "no_eval": True,
        **more,
    }
    eartune.train(**options, out=tmp_path / "whole")
    assert logged(tmp_path / "whole")[0]["padding"] < 0.6  # 30 s windows give 0.97
    last = load_file(tmp_path / "whole/checkpoints/step-00000012/learner.safetensors")
    first = load_family(options["model"], LoadOptions()).padding_cache.get()
    assert torch.equal(last["positions"], first.positions)
    assert torch.equal(last["states"], first.states) == ("freeze" in more)

    for kept in (True, False):
        run = shutil.copytree(tmp_path / "whole", tmp_path / f"resumed-{kept}")
        for path in (run / "model", run / "checkpoints/step-00000012"):
            shutil.rmtree(path)
        if not kept:
            monkeypatch.setattr("eartune.training.loop.restore_state", lambda learner, state: None)
        assert eartune.train(**options, out=run).resumed_from == 11
        assert (distance(tmp_path / "whole", run) == 0) == (kept or "freeze" in more)


def test_a_cache_folder_that_cannot_be_used_costs_only_time(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("EARTUNE_CACHE", str(tmp_path / ("long" * 100)))
    for window in (None, "cached"):
        assert eartune.transcribe(tiny(save_terse_whisper), (babble(0.3), 16_000), window=window).text


def test_what_is_made_in_inference_mode_trains_and_a_switched_adapter_is_noticed(tiny):
    family = whisper(tiny)
    with torch.inference_mode():
        base = family.padding_cache.get()
    assert not base.states.is_inference()
    adapted = peft.get_peft_model(
        family.model, peft.LoraConfig(target_modules=["fc1"], init_lora_weights=False)
    )
    assert not torch.equal(family.padding_cache.get().states, base.states)
    with adapted.disable_adapter():
        assert torch.equal(family.padding_cache.get().states, base.states)


def test_a_model_trained_for_fitted_windows_keeps_them(tiny, tmp_path):
    options = job("whisper", tiny, tmp_path, rows=4) | {"max_steps": 20, "no_eval": True}
    fitted = eartune.train(**options, out=tmp_path / "fitted", window="fitted").model
    assert eartune.evaluate(eartune.load(fitted), options["data"]).window == "fitted"
    further = eartune.train(**options | {"model": fitted}, out=tmp_path / "further").model
    assert eartune.evaluate(further, options["data"]).window == "fitted"


@pytest.fixture
def accented(corpora):
    with (corpora / "accented" / "train.csv").open() as file:
        rows = list(csv.DictReader(file))[::200]
    return [
        (load(FileClip(str(corpora / "accented" / row["audio"]))), row["text"].capitalize()) for row in rows
    ]


@pytest.mark.real
def test_real_weights_agree_with_their_30_s_window_and_a_spoiled_cache_does_not(accented):
    family = load_family("openai/whisper-tiny", LoadOptions())
    network, padding = family.network, family.padding_cache.get()
    with torch.no_grad():
        for speech in (calibration.check_speech(), [calibration.Speech(*row) for row in accented]):
            references = [calibration.Reference.of(network, family.prompts, each) for each in speech]
            assert calibration.agrees(network, padding, references)
        for spoiled in (
            padding._replace(states=padding.states.roll(1, 0)),
            padding._replace(states=padding.states.flip(1)),
            padding._replace(log_weights=torch.zeros_like(padding.log_weights)),
        ):
            assert not calibration.agrees(network, spoiled, references)

        (samples, text), prompts = accented[0], family.prompts
        timed = [
            *prompts.prefix("en", "transcribe", timestamps=True),
            prompts.first_timestamp,
            *prompts.spell(text),
        ]
        window = calibration.Speech(samples, text).window
        short = network.encoder(
            network.features([samples], window), padding, torch.tensor([round(window * 50)])
        )
        ends = [
            network.project(network.decoder(network.decoder.embed(torch.tensor([timed])), encoded)[:, -1])[
                0, prompts.first_timestamp :
            ].argmax()
            for encoded in (short, network.encoder(network.features([samples], 30.0)))
        ]
        assert abs(ends[0] - ends[1]) <= 10 < ends[1]  # the closing timestamp, in fiftieths of a second

    clips = [Input(Example(), samples) for samples, _ in accented]
    cached, full = (
        family.predict(clips, DecodeOptions(window=kind, words=True)) for kind in ("cached", "full")
    )
    alike = [(ours, theirs) for ours, theirs in zip(cached, full, strict=True) if ours.text == theirs.text]
    assert len(alike) >= 2 and [each.language for each in cached] == [each.language for each in full]
    gaps = [
        abs(a.end - b.end) for ours, theirs in alike for a, b in zip(ours.words, theirs.words, strict=True)
    ]
    assert np.median(gaps) < 0.03


@pytest.mark.real
def test_the_real_gradient_follows_the_30_s_windows_and_a_fitted_one_does_not(accented):
    def gradient_in(window):
        family = load_family("openai/whisper-tiny", LoadOptions())
        examples = [Example(text, seconds=len(samples) / 16_000) for samples, text in accented]
        family.learner.prepare(examples, TrainSettings(language="en", window=window), 100)
        units = [family.learner.set_windows([Unit((each,), each.seconds)])[0] for each in examples]
        return gradient(
            family, *([Item(unit, row[0])] for unit, row in zip(units, accented, strict=True))
        ).double()

    full, cached, fitted = map(gradient_in, ("full", "cached", "fitted"))
    assert torch.cosine_similarity(cached, full, 0) > 0.9 > torch.cosine_similarity(fitted, full, 0)
