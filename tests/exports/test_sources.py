"""What can be exported, and what travels with it."""

import json
import shutil

import huggingface_hub
import numpy as np
import peft
import pytest
import torch
import transformers
from support.classifier import save_classifier
from support.ctc import inputs, save_ctc
from support.exports import predictions, predictor
from tokenizers import Tokenizer

import eartune
from eartune.data.example import Example
from eartune.families.predictor import Input
from eartune.options import DecodeOptions

pytestmark = [pytest.mark.filterwarnings("ignore:.*torch.jit"), pytest.mark.usefixtures("brief_long_trial")]
CLIPS = inputs((0.7, 1.2))


@pytest.mark.parametrize("format", ["torchscript", "onnx", "ctranslate2"])
def test_language_and_task_travel_with_the_export_and_leave_the_source_alone(shelf, tmp_path, format):
    model = eartune.load(shelf.source("whisper"), device="cpu")
    before = model._predictor.predict(CLIPS, DecodeOptions(logits=True))
    keywords = {"int8": True, "max_error_increase": 1e6} if format == "ctranslate2" else {}
    eartune.export(
        model,
        format=format,
        out=tmp_path,
        language="de-DE",
        task="translate",
        verify=shelf.speech,
        **keywords,
    )
    assert (predictor(tmp_path).traits.language, predictor(tmp_path).traits.task) == ("de", "translate")
    found = predictions(tmp_path, CLIPS)[0].logits
    np.testing.assert_array_equal(
        found, predictions(tmp_path, CLIPS, language="de", task="translate")[0].logits
    )
    assert not np.allclose(found, predictions(tmp_path, CLIPS, language="fr")[0].logits, atol=1e-3)
    after = model._predictor.predict(CLIPS, DecodeOptions(logits=True))
    np.testing.assert_array_equal(after[0].logits, before[0].logits)
    if format == "torchscript":
        (expected,) = predictions(shelf.source("whisper"), CLIPS[:1], language="de", task="translate")
        text = torch.jit.load(tmp_path / "model.pt")(torch.from_numpy(CLIPS[0].samples))
        assert bytes(text).decode() == expected.text != before[0].text


def test_lora_is_merged_with_its_head(shelf, tmp_path):
    base = transformers.AutoModelForSequenceClassification.from_pretrained(shelf.source("bert"))
    torch.manual_seed(0)
    settings = peft.LoraConfig(
        task_type="SEQ_CLS", target_modules=["query", "value"], init_lora_weights=False
    )
    adapted = peft.get_peft_model(base, settings).eval()
    adapted.classifier.modules_to_save["default"].bias.data += torch.tensor([1.0, 0.0, -1.0])
    adapted.save_pretrained(tmp_path / "adapter")
    eartune.export(tmp_path / "adapter", format="onnx", out=tmp_path / "out")

    text = [Input(Example(text="we see a horse"), None)]
    tokens = transformers.AutoTokenizer.from_pretrained(shelf.source("bert"))(
        "we see a horse", return_tensors="pt"
    )
    expected = adapted(**tokens).logits[0].detach()
    np.testing.assert_allclose(predictions(tmp_path / "out", text)[0].logits, expected, atol=1e-5)
    assert not np.allclose(predictions(shelf.source("bert"), text)[0].logits, expected, atol=1e-2)
    assert b"lora" not in (tmp_path / "out" / "model.onnx").read_bytes()


def save_adapter(model, folder, **settings):
    torch.manual_seed(0)
    adapted = peft.get_peft_model(model, peft.LoraConfig(init_lora_weights=False, **settings)).eval()
    adapted.save_pretrained(folder, save_embedding_layers=False)
    return adapted


@pytest.mark.parametrize(
    ("architecture", "base_labels", "names"),
    [("distilbert", None, None), ("roberta", None, ["x", "y", "z"]), ("gpt2", ("a", "b", "c", "d"), None)],
)
def test_an_adapter_brings_a_head_of_its_own_size(tiny, tmp_path, architecture, base_labels, names):
    base = tiny(save_classifier, architecture=architecture, labels=base_labels)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        base, id2label=dict(enumerate(names or "pqr")), ignore_mismatched_sizes=True
    )
    layers = {"target_modules": "all-linear", "fan_in_fan_out": architecture == "gpt2"}
    adapted = save_adapter(model, tmp_path, task_type="SEQ_CLS", **layers)
    if names:
        model.config.save_pretrained(tmp_path)
    tokens = transformers.AutoTokenizer.from_pretrained(base)("a horse", return_tensors="pt")
    expected = adapted(**tokens).logits[0].softmax(0).tolist()
    scores = eartune.load(tmp_path, device="cpu").classify("a horse").scores
    assert list(scores.values()) == pytest.approx(expected, abs=1e-5)
    assert names in (None, list(scores))


@pytest.mark.parametrize("lora", [False, True])
def test_a_ctc_checkpoint_with_letters_of_its_own_is_never_spelt_with_its_base_models(shelf, tmp_path, lora):
    base, checkpoint = shelf.source("ctc"), tmp_path / "run" / "checkpoint-5"
    tokens = ["<pad>", "<unk>", "|", "<s>", "</s>", *"äöü"]
    torch.manual_seed(0)
    model = transformers.AutoModelForCTC.from_pretrained(base, vocab_size=8, ignore_mismatched_sizes=True)
    if lora:
        model = save_adapter(model, checkpoint, target_modules=["q_proj"], modules_to_save=["lm_head"])
    else:
        model.save_pretrained(checkpoint)
        config = {**json.loads((checkpoint / "config.json").read_text()), "_name_or_path": str(base)}
        (checkpoint / "config.json").write_text(json.dumps(config))  # as transformers 4 wrote it
    keywords = {"format": "torchscript", "out": tmp_path / "out", "verify": shelf.speech}
    with pytest.raises(eartune.ModelError, match="--tokenizer"):
        eartune.export(checkpoint, **keywords)

    (tmp_path / "vocab.json").write_text(json.dumps({token: id for id, token in enumerate(tokens)}))
    transformers.Wav2Vec2CTCTokenizer(tmp_path / "vocab.json").save_pretrained(checkpoint.parent)
    eartune.export(checkpoint, **keywords)
    (found,) = predictions(tmp_path / "out", CLIPS[:1])
    extractor = transformers.AutoFeatureExtractor.from_pretrained(base)
    heard = extractor(CLIPS[0].samples, sampling_rate=16_000, return_tensors="pt")
    np.testing.assert_allclose(found.logits, model(**heard).logits[0].detach(), atol=1e-4)
    assert found.text and set(found.text) <= set("äöü ")


def test_an_adapter_is_found_by_its_hub_name(shelf, tmp_path, monkeypatch):
    repository, revision = tmp_path / "models--someone--adapter", "0" * 40
    base = transformers.AutoModelForSequenceClassification.from_pretrained(shelf.source("bert"))
    save_adapter(base, repository / "snapshots" / revision, task_type="SEQ_CLS")
    for path in (repository / "refs" / "main", repository / ".no_exist" / revision / "config.json"):
        path.parent.mkdir(parents=True)
        path.write_text(revision)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    by_name, by_folder, unadapted = (
        eartune.load(model, device="cpu").classify("a horse").scores
        for model in ("someone/adapter", repository / "snapshots" / revision, shelf.source("bert"))
    )
    assert by_name == by_folder != unadapted


def test_a_bare_trainer_checkpoint_needs_its_tokenizer_named(shelf, cli, tmp_path):
    checkpoint = tmp_path / "checkpoint-500"
    checkpoint.mkdir()
    for name in ("config.json", "generation_config.json", "model.safetensors"):
        shutil.copy(shelf.source("whisper") / name, checkpoint)
    command = [
        "export",
        checkpoint,
        "--format",
        "ctranslate2",
        "--out",
        tmp_path / "out",
        "--verify",
        shelf.speech,
    ]
    refused = cli(*command)
    assert refused.code == 2 and "--tokenizer" in refused.err
    assert cli(*command, "--tokenizer", shelf.source("whisper")).code == 0
    config = json.loads((tmp_path / "out" / "config.json").read_text())
    generation = json.loads((checkpoint / "generation_config.json").read_text())
    assert config["alignment_heads"] == generation["alignment_heads"]
    assert config["suppress_ids"] == generation["suppress_tokens"]
    assert config["suppress_ids_begin"] == generation["begin_suppress_tokens"]
    assert json.loads((tmp_path / "out" / "preprocessor_config.json").read_text())["feature_size"] == 80


@pytest.mark.parametrize(
    "where", [{"device": "cpu", "precision": "bf16"}, pytest.param({"device": "cuda"}, marks=pytest.mark.gpu)]
)
def test_an_export_is_float32_on_the_cpu_wherever_its_source_ran(shelf, tmp_path, where):
    if where["device"] == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    eartune.export(
        eartune.load(shelf.source("ctc"), **where), format="torchscript", out=tmp_path, verify=shelf.speech
    )
    found, expected = (predictions(folder, CLIPS)[0].logits for folder in (tmp_path, shelf.source("ctc")))
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_max_length_travels_in_the_tokenizer(shelf, tmp_path):
    eartune.export(shelf.source("bert"), format="onnx", out=tmp_path, max_length=8)
    text = "we see the cat " * 30
    assert len(Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode(text).ids) == 8
    expected = eartune.load(shelf.source("bert")).classify(text, max_length=8).scores
    assert eartune.load(tmp_path).classify(text).scores == pytest.approx(expected, abs=1e-5)
    with pytest.raises(eartune.DataError, match="--max-length"):
        eartune.load(shelf.export("bert", "onnx")).classify(text)


def test_what_cannot_be_exported_is_told_why(shelf, tiny, cli, tmp_path):
    for model, options, reason in [
        (shelf.export("ctc", "onnx"), ["--format", "torchscript"], "is an export already"),
        (tiny(save_ctc, head=False), ["--format", "onnx"], "no CTC head"),
        (shelf.source("ctc"), ["--format", "tflite"], "torchscript, onnx, ctranslate2"),
        (shelf.source("ctc"), ["--format", "torchscript", "--int8"], "onnx or ctranslate2"),
        (shelf.source("ctc"), ["--format", "onnx", "--text-column", "words"], "--verify"),
        (shelf.source("ctc"), ["--format", "onnx", "--max-length", "8"], "does not apply"),
        (shelf.source("bert"), ["--format", "onnx", "--task", "translate"], "does not apply"),
        (shelf.source("whisper"), ["--format", "onnx", "--language", "Germn"], "German"),
    ]:
        outcome = cli("export", model, "--out", tmp_path / "out", *options)
        assert outcome.code == 2 and reason in outcome.err
    assert not list(tmp_path.iterdir())
