"""`--style`, `--keep` and `--blend`, on tiny models that are first taught something to lose."""

import json
import logging
from itertools import pairwise

import numpy as np
import pytest
import soundfile
import torch
from support.runs import command, distance, job, logged, weights
from support.speech import babble
from support.whisper import save_whisper

import eartune
import eartune.sample
from eartune.data.example import Example
from eartune.errors import RunInterrupted
from eartune.jobs.train import scorer
from eartune.jobs.train.findings import losses_kept
from eartune.results.scores import Style
from eartune.results.train import Kept
from eartune.training.loop import Loop
from eartune.training.replay import divergence
from eartune.training.sampler import Replay

STYLED = ["A cat.", "The dog, Al.", "See it!", "Red hat?"]
PLAIN = ["A CAT", "THE DOG AL", "SEE IT", "RED HAT"]
OTHER = ["Go on.", "It is, Bo.", "No.", "One more."]
BY_HEART = {"language": "en", "no_eval": True, "no_augment": True, "batch_size": 8}


def rows_of(folder, texts, seed=0):
    """Each clip has a faint whistle of its own. By babble alone, a tiny model tells some apart only with luck."""
    rows = []
    for row, text in enumerate(texts):
        samples, path = babble(0.6 + row * 0.37 % 1, 1000 * seed + row), folder / f"whistled-{seed}-{row}.wav"
        hertz = 2800 * 1.09 ** (4 * seed + row)
        soundfile.write(
            path, samples + 0.02 * np.sin(2 * np.pi * hertz * np.arange(len(samples)) / 16_000), 16_000
        )
        rows.append({"audio": str(path), "text": text})
    return rows


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("clips")


def without_packing(patch):
    """A model that learns a few clips by heart also learns which followed which in a window, and runs on."""
    patch.setattr("eartune.families.whisper.windows.PACKED_SHARE", 0)


@pytest.fixture(scope="module")
def taught_run(tiny, folder):
    rows, run = rows_of(folder, STYLED) + rows_of(folder, OTHER, 1), folder / "taught"
    model = tiny(save_whisper, light=True)
    with pytest.MonkeyPatch.context() as patch:
        without_packing(patch)
        eartune.train(rows, run, model=model, lr=1e-2, epochs=90, freeze="encoder", **BY_HEART)
    assert said(run, rows) == STYLED + OTHER
    return run


@pytest.fixture
def taught(taught_run, monkeypatch):
    """Options to train a Whisper that writes STYLED for the clips of seed 0, and OTHER for those of seed 1."""
    without_packing(monkeypatch)
    return BY_HEART | {"model": taught_run, "lr": 3e-3}


def said(run, rows):
    return [each.text for each in eartune.load(run).transcribe([row["audio"] for row in rows])]


def test_the_models_style_outlives_transcripts_that_have_none(taught, folder, tmp_path, caplog):
    rows = rows_of(folder, [*PLAIN[:3], "RED BAT"])
    with caplog.at_level(logging.INFO, "eartune"):
        result = eartune.train(rows, tmp_path / "kept", epochs=40, **taught)
    assert said(tmp_path / "kept", rows) == [*STYLED[:3], "Red bat?"]
    assert "keeps its own case and punctuation" in caplog.text and result.labelling_seconds > 0
    assert caplog.text.count("Nothing here measures forgetting") == 1

    result = eartune.train(rows, tmp_path / "learnt", epochs=60, style="learn", test=rows * 3, **taught)
    assert said(tmp_path / "learnt", rows) == [row["text"].lower() for row in rows]
    (finding,) = result.findings
    assert "from 56 to 0 punctuation marks" in finding and "--style keep" in finding
    card = (tmp_path / "learnt/model/README.md").read_text()
    assert "| punctuation in 100 words | 55.6 | 0.0 |" in card and "Nothing here" not in card


def test_transcripts_that_have_a_style_teach_it_unless_told_otherwise(taught, folder, tmp_path):
    rows = rows_of(folder, ["A cat!", "The dog Al!", "See it!", "Red hat!"])
    assert eartune.train(rows, tmp_path / "default", epochs=40, **taught).labelling_seconds == 0
    assert said(tmp_path / "default", rows) == [row["text"] for row in rows]
    eartune.train(rows, tmp_path / "kept", epochs=40, style="keep", **taught)
    assert said(tmp_path / "kept", rows) == STYLED


def interrupt_at(monkeypatch, step):
    take = Loop._take

    def taking(self, *arguments):
        epoch = take(self, *arguments)
        self.stop.signal = 15 * (self.state.step == step)
        return epoch

    monkeypatch.setattr(Loop, "_take", taking)


def test_a_streams_later_rows_are_styled_by_the_starting_weights_once(taught, folder, tmp_path, monkeypatch):
    monkeypatch.setattr("eartune.data.stream.BUFFER_ROWS", 2)
    monkeypatch.setattr("eartune.training.prefetch.UPDATES_AHEAD", 0)
    rows = rows_of(folder, PLAIN) + rows_of(folder, ["GO ON", "IT IS BO", "NO", "ONE MORE"], 1)
    options = taught | {"max_steps": 6, "lr": 0.1}  # after one update it would say something else
    eartune.train(iter(rows), tmp_path / "whole", **options)
    heard = [json.loads(path.read_text())["hypotheses"] for path in tmp_path.glob("whole/cache/*/start-*")]
    assert sorted(text for block in heard for text, _ in block) == sorted(STYLED + OTHER)
    assert said(tmp_path / "whole", rows) != STYLED + OTHER

    with monkeypatch.context() as patch, pytest.raises(RunInterrupted):
        interrupt_at(patch, 2)
        eartune.train(iter(rows), tmp_path / "broken", **options)
    assert eartune.train(iter(rows), tmp_path / "broken", **options).resumed_from == 2
    assert distance(tmp_path / "whole", tmp_path / "broken") == 0
    monkeypatch.delattr(scorer.Scorer, "decode")
    eartune.train(iter(rows), tmp_path / "whole", **options | {"max_steps": 8})


def test_replay_holds_the_model_on_speech_that_has_no_transcripts(taught, folder, tmp_path):
    new, old = rows_of(folder, ["Up we go.", "Sit, Jo.", "Why?", "Big fish."], 2), rows_of(folder, OTHER, 1)
    (tmp_path / "recordings").mkdir()
    for copy in range(3):  # so that whichever clips are held out, others like them are replayed
        for number, row in enumerate(old):
            samples = soundfile.read(row["audio"])[0] * (1 - copy / 100)
            soundfile.write(tmp_path / f"recordings/{number}-{copy}.wav", samples, 16_000)
    result = eartune.train(new, tmp_path / "kept", epochs=90, keep=tmp_path / "recordings", **taught)
    assert said(tmp_path / "kept", new + old) == [row["text"] for row in new + old]
    (kept,) = result.to_json()["kept"]
    assert kept | {"data": str(tmp_path / "recordings"), "drift": 0, "rows": 2, "replayed": 10} == kept
    assert logged(tmp_path / "kept")[0]["replay_divergence"] < 1e-4

    again = eartune.train(new, tmp_path / "kept", epochs=90, keep=tmp_path / "recordings", **taught)
    assert again.kept == result.kept
    with pytest.raises(eartune.OptionError, match="--keep data had 12 usable rows, and now has 0"):
        eartune.train(new, tmp_path / "kept", epochs=90, **taught)

    control = eartune.train(new, tmp_path / "lost", epochs=30, test=old, **taught)
    assert said(tmp_path / "lost", old) != OTHER
    assert "got worse" in control.findings[0] and "--keep" in control.findings[0]


@pytest.mark.parametrize(
    ("family", "extra"),
    [("whisper", {"lora": True}), ("ctc", {}), ("encoder-decoder", {"freeze": "encoder"})],
)
def test_a_run_that_replays_resumes_exactly(family, extra, tiny, tmp_path, monkeypatch):
    options = job(family, tiny, tmp_path, rows=8) | {"max_steps": 4, "blend": 0.3, **extra}
    options["keep"] = [{"audio": row["audio"]} for row in rows_of(tmp_path, OTHER, 1)]
    monkeypatch.setattr("eartune.jobs.train.keeping._transcribed", lambda clips, *_: list(clips))
    whole = eartune.train(**options, out=tmp_path / "whole")
    assert any("replay_divergence" in line for line in logged(tmp_path / "whole"))
    with monkeypatch.context() as patch, pytest.raises(RunInterrupted):
        interrupt_at(patch, 2)
        eartune.train(**options, out=tmp_path / "broken")
    assert eartune.train(**options, out=tmp_path / "broken").kept == whole.kept
    assert distance(tmp_path / "whole", tmp_path / "broken") == 0


def test_sources_whose_clips_are_as_long_as_each_others_are_told_apart(taught, folder, tmp_path):
    sources = []
    for seed, texts in enumerate((STYLED, OTHER)):
        samples = soundfile.read(rows_of(folder, texts, seed)[0]["audio"], dtype="float32")[0]
        samples = np.pad(samples, (0, 3 * 16_000 - len(samples)))
        sources.append([{"audio": (samples * gain, 16_000)} for gain in (1, 0.99)])
    result = eartune.train(rows_of(folder, STYLED, 2), tmp_path, max_steps=1, keep=sources, blend=1, **taught)
    assert [kept.drift for kept in result.kept] == [0, 0]


def test_style_that_is_lost_on_kept_speech_is_a_finding():
    kept = Kept("talks", 0.0, 9, 36, "wer", 200, Style(0.15, 0.1), Style(0.0, 0.1))
    (finding,) = losses_kept(kept, 0.2, could_keep_style=True)
    assert "from 15 to 0 punctuation marks" in finding and "--style keep" in finding
    assert "--blend above 0.2" in next(losses_kept(kept, 0.2, could_keep_style=False))


def test_a_long_recording_to_keep_is_cut_at_its_pauses(taught, folder, tmp_path, monkeypatch):
    clips = [
        soundfile.read(path, dtype="float32")[0] for path in sorted(eartune.sample.FOLDER.glob("clips/test*"))
    ]
    soundfile.write(tmp_path / "talk.wav", np.concatenate(clips), 16_000)
    seen = []
    monkeypatch.setattr(
        "eartune.jobs.train.keeping._transcribed", lambda clips, *_: seen.extend(clips) or clips
    )
    interrupt_at(monkeypatch, 1)
    with pytest.raises(RunInterrupted):  # a short run would not read all of the recording
        eartune.train(
            rows_of(folder, STYLED), tmp_path / "run", max_steps=60, keep=tmp_path / "talk.wav", **taught
        )
    spans = sorted((clip.audio.start, clip.audio.end) for clip in seen)
    assert len(spans) > 1 and all(0 < end - start <= 30 for start, end in spans)
    assert all(one[1] <= two[0] + 1e-6 for one, two in pairwise(spans))


def test_bad_recordings_to_keep_are_named_before_training(taught, folder, tmp_path):
    soundfile.write(tmp_path / "silence.wav", np.zeros(16_000), 16_000)
    rows = rows_of(folder, STYLED)
    with pytest.raises(eartune.DataError, match="hears no words"):
        eartune.train(rows, tmp_path / "run", keep=tmp_path / "silence.wav", **taught)
    with pytest.raises(eartune.DataError, match=r"gone\.wav"):
        eartune.train(rows, tmp_path / "run", keep=[{"audio": str(tmp_path / "gone.wav")}], **taught)


def test_each_source_gives_every_update_its_share_and_goes_round():
    short, long = (
        [Example(f"s{n}", seconds=1.0) for n in range(6)],
        [Example(f"l{n}", seconds=4.0) for n in range(2)],
    )
    steps = [[row.text for row in Replay([short, long], 2.0).examples(step)] for step in range(1, 6)]
    assert steps == [["s0", "s1", "l0"], ["s2", "s3"], ["s4", "s5", "l1"], ["s0", "s1"], ["s2", "s3", "l0"]]


def test_the_divergence_is_torchs_own_and_is_least_at_the_starting_model():
    start, now = torch.randn(2, 5, 9, generator=torch.Generator().manual_seed(0))
    exact = torch.nn.functional.kl_div(now.log_softmax(-1), start.softmax(-1), reduction="sum")
    chances, tokens = start.softmax(-1).topk(9)
    assert divergence(now, tokens, chances) == pytest.approx(float(exact), abs=1e-4)
    start.requires_grad_()
    assert 0 < divergence(now, tokens[:, :3], chances[:, :3]) < exact
    divergence(start, tokens[:, :3], chances[:, :3]).backward()
    assert start.grad.abs().max() < 1e-5


def with_trained_head(family, tiny, tmp_path):
    options = job(family, tiny, tmp_path) | {"no_eval": True, "max_steps": 2}
    eartune.train(**options, out=tmp_path / "start")
    return options | {"model": tmp_path / "start"}


@pytest.mark.parametrize(
    ("family", "lora"),
    [
        ("whisper", False),
        ("ctc", True),
        ("transducer", False),
        ("encoder-decoder", False),
        ("classifier", True),
    ],
)
def test_a_blend_is_the_linear_mix_and_training_goes_on_without_it(family, lora, tiny, tmp_path):
    options = with_trained_head(family, tiny, tmp_path) | {"lora": lora, "lr": 1e-2}
    assert eartune.train(**options, out=tmp_path / "plain").blend == 0
    assert eartune.train(**options, out=tmp_path / "mixed", blend=0.25).blend == 0.25
    start, plain, mixed = (weights(tmp_path / name) for name in ("start", "plain", "mixed"))
    expected = {name: 0.25 * start[name] + 0.75 * plain[name] for name in start}
    torch.testing.assert_close(mixed, expected, check_dtype=False)  # batch norm counts in whole numbers
    assert distance(tmp_path / "plain", tmp_path / "mixed") > 1e-4
    assert not list(tmp_path.glob("mixed/cache/*.safetensors"))

    for name in ("plain", "mixed"):
        assert eartune.train(**options | {"max_steps": 3}, out=tmp_path / name, blend=0).resumed_from == 2
    assert distance(tmp_path / "plain", tmp_path / "mixed") == 0
    assert eartune.train(**options | {"max_steps": 3}, out=tmp_path / "mixed", blend=1).resumed_from == 3
    assert eartune.train(**options | {"max_steps": 3}, out=tmp_path / "mixed").blend == 1
    assert distance(tmp_path / "start", tmp_path / "mixed") < 1e-7


def test_a_blend_that_is_refused_leaves_a_finished_run_finished(tiny, tmp_path):
    options = job("classifier", tiny, tmp_path) | {"max_steps": 2, "out": tmp_path / "run"}
    eartune.train(**options)
    record = (tmp_path / "run/run.json").read_text()
    with pytest.raises(eartune.OptionError, match="nothing to hold on to"):
        eartune.train(**options, blend=0.3)
    assert (tmp_path / "run/run.json").read_text() == record


def test_validation_blends_as_far_as_costs_nothing(taught, folder, tmp_path):
    known, new = rows_of(folder, STYLED), rows_of(folder, ["Up we go.", "Sit, Jo.", "Why?", "Big fish."], 2)
    options = taught | {"no_eval": False, "eval_every": 1000}
    easy = eartune.train(known, tmp_path / "known", eval=known, epochs=4, **options | {"lr": 1e-4})
    assert easy.blend > 0.2 and easy.after.wer == 0
    hard = eartune.train(new, tmp_path / "new", eval=new, epochs=80, **options)
    assert hard.blend < easy.blend and hard.after.wer == 0
    assert said(tmp_path / "new", new) == [row["text"] for row in new]


def test_a_model_with_much_to_learn_takes_a_higher_rate(taught, folder, tmp_path):
    def rate(name, rows):
        options = {key: value for key, value in taught.items() if key != "lr"}
        with pytest.MonkeyPatch.context() as patch, pytest.raises(RunInterrupted):
            interrupt_at(patch, 1)
            eartune.train(rows, tmp_path / name, max_steps=200, **options)
        return json.loads((tmp_path / name / "run.json").read_text())["settings"]["lr"]

    assert rate("known", rows_of(folder, STYLED)) == 2e-5
    assert rate("new", rows_of(folder, OTHER)) == 5e-5


@pytest.mark.parametrize(
    ("family", "given", "message"),
    [
        ("classifier", {"blend": 0.5}, "--blend holds on to .* needs a new head"),
        ("classifier", {"keep": "anything"}, "--keep does not apply"),
        ("classifier", {"style": "keep"}, "--style keep does not apply"),
        ("ctc", {"style": "keep"}, "no case or punctuation of its own"),
        ("whisper", {"blend": 1.5}, "at most 1"),
    ],
)
def test_what_cannot_be_kept_is_refused(family, given, message, tiny, tmp_path):
    with pytest.raises(eartune.OptionError, match=message):
        eartune.train(**job(family, tiny, tmp_path), out=tmp_path / "run", **given)


def test_the_terminal_and_the_report_give_each_language_and_each_kept_set(taught, folder, tmp_path, cli):
    def table(name, rows):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / name

    test = [row | {"language": code} for code in ("en", "de") for row in rows_of(folder, STYLED) * 3]
    options = taught | {
        "test": table("test.jsonl", test),
        "keep": table("<b>.jsonl", rows_of(folder, OTHER, 1)),
    }
    new = table("new.jsonl", rows_of(folder, ["Up we go.", "Sit, Jo."]))
    outcome = cli(*command(new, **options, out=tmp_path / "run", epochs=30))
    page = (tmp_path / "run/report.html").read_text()
    for figure in (
        "punctuation in 100 words",
        "capitals in 100 words",
        "raw WER",
        "WER, de",
        "drift, as WER",
    ):
        assert figure in outcome.out and figure in page
    assert "got worse in en on" in outcome.err and "kept: &lt;b&gt;.jsonl" in page


def test_languages_are_paired_when_only_the_starting_model_has_one_of_its_own(taught, folder, tmp_path):
    rows = [
        row | {"language": code} for row, code in zip(rows_of(folder, STYLED), ["en", "de"] * 2, strict=True)
    ]
    options = {name: value for name, value in taught.items() if name != "language"}
    test = [*rows[:2], *rows_of(folder, OTHER, 1)]
    (change,) = eartune.train(rows, tmp_path, max_steps=1, test=test, **options).tests
    before, after = (
        [(each.language, each.rows) for each in side.languages] for side in (change.before, change.after)
    )
    assert before == after
