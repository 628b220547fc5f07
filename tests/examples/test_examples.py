"""Each example runs from start to end on tiny models, and leaves a model that loads."""

import csv
import runpy
from pathlib import Path

import numpy as np
import pytest
import soundfile
import transformers
from support.classifier import TOPICS, labelled_texts, save_classifier, write_texts
from support.ctc import save_ctc
from support.encoder_decoder import save_text_model
from support.speech import babble, write_manifest
from support.whisper import save_whisper

import eartune

EXAMPLES = Path(__file__).parents[2] / "examples"
GERMAN = ["Grüß dich!", "Öl und Käse.", "Schön hier", "Die Tür"]


@pytest.fixture
def example(capsys):
    def run(name, **options):
        main = runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"]
        capsys.readouterr()
        main([f"--{option}={value}" for option, value in options.items()])
        return capsys.readouterr().out

    return run


def recordings(folder, name, texts, suffix="wav", formats=((16_000, 1),)):
    rows = [("audio", "text")]
    for row, text in enumerate(texts):
        rate, channels = formats[row % len(formats)]
        samples = babble(0.8 + 0.1 * row, seed=row + len(name), rate=rate)
        soundfile.write(folder / f"{name}{row}.{suffix}", np.stack([samples] * channels, 1), rate)
        rows.append((f"{name}{row}.{suffix}", text))
    with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return folder / f"{name}.csv"


def test_wav2vec2_joined_to_bert(tiny, example, tmp_path):
    data = {"train": write_manifest(tmp_path), "eval": write_manifest(tmp_path / "elsewhere", 2, seed=1)}
    models = {"encoder": tiny(save_ctc), "decoder": tiny(save_text_model)}
    shown = example("join_wav2vec2_to_bert", **models, **data, steps=2, out=tmp_path / "out")
    assert "step 1: WER" in shown
    assert "step 2: WER" in shown

    saved = transformers.SpeechEncoderDecoderModel.from_pretrained(tmp_path / "out")
    original = transformers.AutoModel.from_pretrained(models["encoder"]).state_dict()
    assert all(weight.equal(original[name]) for name, weight in saved.encoder.state_dict().items())
    processor = transformers.AutoProcessor.from_pretrained(tmp_path / "out")
    heard = processor(audio=babble(1), sampling_rate=16_000, return_tensors="pt")
    assert saved.generate(**heard, max_new_tokens=2)[0, 0] == processor.tokenizer.cls_token_id


def test_xlsr_on_german_rows_shaped_1_by_t(tiny, example, tmp_path):
    data = {"train": recordings(tmp_path, "train", GERMAN), "eval": recordings(tmp_path, "dev", GERMAN[:2])}
    model = tiny(save_ctc, norm="layer", head=False)
    assert "CER" in example("xlsr_from_processed_rows", model=model, **data, epochs=2, out=tmp_path / "out")
    assert set("äöüß") <= transformers.AutoTokenizer.from_pretrained(tmp_path / "out").get_vocab().keys()
    assert eartune.evaluate(tmp_path / "out", data["eval"]).rows == 2


def test_own_dataset_of_stereo_and_48_khz_files(tiny, example, tmp_path):
    formats = ((48_000, 2), (16_000, 2), (44_100, 1))
    train = recordings(tmp_path, "train", ["a cat", "red hat", "no", "null"], formats=formats)
    dev = recordings(tmp_path, "dev", ["a hat", "we go"], formats=formats)
    assert "WER" in example(
        "own_dataset", model=tiny(save_ctc), train=train, eval=dev, epochs=1, out=tmp_path / "out"
    )
    assert eartune.evaluate(tmp_path / "out", dev).rows == 2


@pytest.mark.usefixtures("brief_long_trial")
def test_whisper_on_mp3s_to_torchscript(tiny, example, tmp_path):
    # Random weights say the same of every clip, so the model first learns these by heart.
    rows, out = recordings(tmp_path, "train", GERMAN[:2], "mp3", ((44_100, 2),)), tmp_path / "out"
    by_heart = {"language": "de", "lr": 1e-2, "epochs": 80, "no_eval": True, "no_augment": True}
    model = eartune.train(
        rows, tmp_path / "base", model=tiny(save_whisper, light=True), freeze="encoder", **by_heart
    ).model
    shown = example(
        "whisper_to_torchscript", model=model, train=rows, eval=rows, language="German", epochs=1, out=out
    )
    first, second = eartune.transcribe(out / "run", [tmp_path / "train0.mp3", tmp_path / "train1.mp3"])
    assert first.text and first.text != second.text
    assert shown.splitlines()[-1] == f"Heard: {first.text}"
    assert transformers.GenerationConfig.from_pretrained(out / "run" / "model").language == "de"


@pytest.mark.parametrize("source", ["frames", "tuples"])
def test_xlnet_with_a_frozen_base(tiny, example, tmp_path, source):
    tables = {"train": write_texts(tmp_path), "test": write_texts(tmp_path, 5, "test.csv", seed=1)}
    model = tiny(save_classifier, architecture="xlnet")
    data = tables if source == "frames" else {}
    scores, *rows = example(
        "xlnet_frozen_base", model=model, **data, epochs=2, out=tmp_path / "out"
    ).splitlines()
    assert "macro-F1" in scores
    labels, texts = zip(*(row.split("\t") for row in rows), strict=True)
    if source == "frames":
        assert list(texts) == [text for text, _ in labelled_texts(5, seed=1)]
        assert set(labels) <= set(TOPICS)
    else:
        assert len(texts) == 15
        assert set(labels) <= {"positive", "neutral", "negative"}
