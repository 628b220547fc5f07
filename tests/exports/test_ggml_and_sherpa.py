"""whisper.cpp and sherpa-onnx, which make their own features and search by themselves."""

import json
import runpy
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import onnx
import pytest
import soundfile
import torch
import transformers
from support import whisper
from support.exports import predictor, save_brief_whisper
from support.speech import babble
from tokenizers.pre_tokenizers import ByteLevel

import eartune
from eartune.audio.clip import ArrayClip
from eartune.data.example import Example
from eartune.decoding.hypothesis import LOOP_TOKENS
from eartune.families.predictor import Input
from eartune.jobs.export.long_recording import long_recording
from eartune.options import DecodeOptions
from eartune.prediction import Prediction
from eartune.runtimes.registry import RUNTIMES

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")

CLIPS = [Input(Example(), babble(seconds, seed)) for seed, seconds in enumerate((0.8, 1.3, 2.2))]


@pytest.fixture(scope="module", autouse=True)
def brief_long_recording():
    with patch("eartune.jobs.export.long_recording.SECONDS", 2.0):
        yield


def save_deaf_whisper(folder):
    """Its text follows from its language and task alone, whoever makes its features."""
    save_brief_whisper(folder, fitted=False)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    with torch.no_grad():
        decoder = model.model.decoder
        decoder.embed_positions.weight[:4] = 0
        for layer in decoder.layers:
            layer.encoder_attn.out_proj.weight.zero_()
            layer.self_attn.q_proj.weight.zero_()  # so that every token before it counts alike
            layer.self_attn.v_proj.weight *= 5
    model.save_pretrained(folder)


def save_looping_whisper(folder):
    """It would write a suppressed sign for ever, and next best the letter a."""
    save_brief_whisper(folder, fitted=False)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    with torch.no_grad():
        decoder, direction = model.model.decoder, torch.tensor([1.0, -1.0] * 16)
        sign, letter = model.generation_config.suppress_tokens[0], ord("a") - ord("!")
        decoder.embed_tokens.weight[[sign, letter]] = torch.stack([2 * direction, direction])
        decoder.embed_positions.weight[3:] = 200 * direction
    model.save_pretrained(folder)


def save_stock_shaped_whisper(folder):
    """With OpenAI's number of tokens, of which it writes only words of one letter, and about ten of those."""
    alphabet = sorted(ByteLevel.alphabet())
    unused = [(first, second) for first in alphabet[:93:-1] + alphabet[:94] for second in alphabet]
    merges = list(dict.fromkeys(whisper.MERGES + unused))[: 50_257 - len(alphabet)]
    with patch.object(whisper, "MERGES", merges):
        whisper.save_whisper(folder)
    config = transformers.AutoConfig.from_pretrained(folder)
    config.update({"encoder_ffn_dim": 128, "decoder_ffn_dim": 128, "encoder_layers": 1, "decoder_layers": 1})
    config.eartune = {"format_version": 1, "fitted_windows": [1.0, 3.0]}
    model = transformers.WhisperForConditionalGeneration(config)
    model.generation_config = transformers.GenerationConfig.from_pretrained(folder)
    with torch.no_grad():
        direction, decoder = torch.tensor([0.2, -0.2] * 16), model.model.decoder
        decoder.embed_tokens.weight[1:256] = 0
        decoder.embed_tokens.weight[256 + len(whisper.MERGES) : config.eos_token_id] = 0
        decoder.embed_tokens.weight[-1501:] = 0
        decoder.embed_tokens.weight[config.eos_token_id] = direction
        decoder.embed_positions.weight[13:] = 1000 * direction
        decoder.embed_positions.weight[1:3] = 0  # so that the language and task change the text
        decoder.layers[0].self_attn.v_proj.weight *= 4
    model.save_pretrained(folder)


@pytest.fixture(scope="module")
def ggml(shelf, tiny, tmp_path_factory):
    source, out = tiny(save_stock_shaped_whisper), tmp_path_factory.mktemp("ggml")
    return eartune.export(
        source, format="ggml", out=out, verify=shelf.speech, language="German", max_error_increase=1e6
    )


def texts(folder, inputs=CLIPS, **options):
    return [each.text for each in predictor(str(folder)).predict(inputs, DecodeOptions(**options))]


def test_whisper_cpp_says_what_the_source_says_in_its_language_and_task(ggml, tiny):
    source, said = tiny(save_stock_shaped_whisper), []
    assert ggml.verified.logit_difference < 0.02 and ggml.verified.client == "whisper.cpp"
    for options in ({"language": "de"}, {"language": "fr"}, {"language": "de", "task": "translate"}):
        said.append(texts(source, **options))
        assert texts(ggml.path, **options) == said[-1]
    assert texts(ggml.path) == said[0] != said[1] and said[0] != said[2]
    assert (
        texts(ggml.path, language="de", prompt="a b") == texts(source, language="de", prompt="a b") != said[0]
    )


def test_whisper_cpp_depends_on_no_earlier_clip_and_no_other_thread(ggml):
    alone = [texts(ggml.path, [clip])[0] for clip in CLIPS[::-1]][::-1]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: texts(ggml.path), range(3))) == [alone] * 3


@pytest.mark.parametrize(("timed", "stopped"), [(300, None), (100, "length")])
def test_a_text_that_whisper_cpp_cuts_off_is_finished_with_timestamps_or_marked(
    ggml, monkeypatch, timed, stopped
):
    def transcribe(self, samples, no_timestamps=False, **settings):
        return [SimpleNamespace(id=token, plog=0.0) for token in range(220 if no_timestamps else timed)]

    monkeypatch.setattr("eartune.runtimes.ggml.context.Context.transcribe", transcribe)
    (found,) = predictor(ggml.path).predict([Input(Example(), babble(10))], DecodeOptions(logits=True))
    assert (found.stopped, len(found.tokens) - 5) == (stopped, max(220, timed))  # without the prefix and end


def test_the_ggml_folder_says_what_to_pass(ggml, tmp_path):
    out = shutil.copytree(ggml.path, tmp_path / "out")
    readme = (out / "README.md").read_text()
    assert "--language de" in readme and "language='de'" in readme
    # The source suppresses only two of the signs that whisper.cpp would.
    assert "--suppress-nst" not in readme and "Leave `suppress_nst` off" in readme
    (out / "ggml-model.bin").write_bytes((out / "ggml-model.bin").read_bytes()[:-50_000])
    with pytest.raises(eartune.ModelError, match="cannot be loaded"):
        eartune.load(out)


def test_the_ggml_script_gives_an_empty_recording_no_text_of_the_one_before(ggml):
    folder = Path(ggml.path)
    settings = json.loads((folder / "whisper_cpp.json").read_text())
    model = runpy.run_path(str(folder / "run.py"))["Model"](folder, settings | {"n_threads": 1})
    assert model.transcribe(CLIPS[2].samples) and not model.transcribe(np.zeros(0, np.float32))


def spoil_ggml(folder):
    data = bytearray((folder / "ggml-model.bin").read_bytes())
    name = b"decoder.blocks.0.cross_attn.value.weight"
    start = data.index(name) + len(name)
    data[start : start + 2048] = np.frombuffer(data, "<f2", 1024, start)[::-1].tobytes()
    (folder / "ggml-model.bin").write_bytes(data)


def spoil_graph(name):
    def spoil(folder):
        model = onnx.load(folder / name)
        tensor = [each for each in model.graph.initializer if len(each.dims) == 2 and each.data_type == 1][-1]
        tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor) * 1.2, tensor.name))
        onnx.save(model, folder / name)

    return spoil


@pytest.mark.parametrize(
    ("name", "format", "spoil"),
    [
        (None, "ggml", spoil_ggml),
        ("whisper-cached", "sherpa-onnx", spoil_graph("encoder.onnx")),
        ("parakeet-ctc", "sherpa-onnx", spoil_graph("model.onnx")),
        ("parakeet-tdt", "sherpa-onnx", spoil_graph("decoder.onnx")),
    ],
)
def test_one_spoiled_weight_fails_whatever_error_is_allowed(
    shelf, tiny, tmp_path, monkeypatch, name, format, spoil
):
    module = RUNTIMES[format].part("write")
    write = module.write
    monkeypatch.setattr(module, "write", lambda *given: (write(*given), spoil(given[1])))
    source = shelf.source(name) if name else tiny(save_stock_shaped_whisper)
    with pytest.raises(eartune.ExportError, match="logits differ"):
        eartune.export(source, format=format, out=tmp_path, verify=shelf.speech, max_error_increase=1e6)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "format"), [(None, "ggml"), ("parakeet-rnnt", "sherpa-onnx")])
def test_int8_stays_close_to_the_source(shelf, tiny, tmp_path, name, format):
    source = shelf.source(name) if name else tiny(save_stock_shaped_whisper)
    keywords = {"int8": True, "verify": shelf.speech, "max_error_increase": 1e6}
    assert (
        0.002
        < eartune.export(source, format=format, out=tmp_path, **keywords).verified.logit_difference
        < 0.2
    )


def test_models_that_a_runtime_cannot_hold_are_refused_with_one_that_can(shelf, tmp_path):
    with pytest.raises(eartune.ModelError, match=r"only OpenAI's vocabularies.*sherpa-onnx"):
        eartune.export(shelf.source("whisper"), format="ggml", out=tmp_path, verify=shelf.speech)
    with pytest.raises(eartune.OptionError, match=r"only Whisper and Parakeet.*torchscript or onnx"):
        eartune.export(shelf.source("ctc"), format="sherpa-onnx", out=tmp_path)


@pytest.fixture(scope="module")
def sherpa(shelf, tiny, tmp_path_factory):
    made, whispers = {}, {"whisper": save_deaf_whisper, "looping": save_looping_whisper}

    def export(name):
        if name not in made:
            keywords = {
                "out": tmp_path_factory.mktemp(name),
                "verify": shelf.speech,
                "max_error_increase": 1e6,
            }
            source = tiny(whispers[name]) if name in whispers else shelf.source(name)
            made[name] = eartune.export(source, format="sherpa-onnx", **keywords)
        return made[name]

    return export


def script_of(folder):
    settings = json.loads((folder / "sherpa_onnx.json").read_text())
    return runpy.run_path(str(folder / "run.py"))["Model"](folder, settings, 1)


def test_sherpas_whisper_obeys_language_and_task_and_notices_its_token_limit(sherpa, tiny):
    result, said = sherpa("whisper"), []
    # Ten tokens in a second or so.
    assert result.verified.over_token_limit >= 2 and result.verified.logit_difference < 0.001
    for options in ({"language": "fr"}, {"language": "de"}, {"language": "de", "task": "translate"}):
        said.append(texts(tiny(save_deaf_whisper), **options))
        assert texts(result.path, **options) == said[-1]
    assert said[0] != said[1] != said[2]


def test_sherpas_decoder_ends_a_loop_and_writes_no_suppressed_sign(sherpa, shelf):
    folder = shelf.folder / sherpa("looping").path
    assert script_of(folder).recognize(babble(4)).text == "a" * LOOP_TOKENS  # of the 200 that it is allowed
    assert texts(folder, CLIPS[:1]) == ["a"]


@pytest.mark.parametrize("name", ["parakeet-ctc", "parakeet-tdt"])
def test_sherpas_parakeet_hears_a_batch_as_it_hears_each_clip(sherpa, shelf, name):
    folder = shelf.folder / sherpa(name).path
    recognizer = script_of(folder).recognizer()
    streams = [recognizer.create_stream() for _ in CLIPS]
    for stream, clip in zip(streams, CLIPS, strict=True):
        stream.accept_waveform(16_000, clip.samples)
    recognizer.decode_streams(streams)
    alone = [script_of(folder).recognize(clip.samples).text for clip in CLIPS]
    assert [stream.result.text for stream in streams] == alone and len(set(alone)) == 3


def test_a_transducers_words_are_timed_and_the_readmes_code_runs(sherpa, tmp_path, monkeypatch, capsys):
    out = shutil.copytree(sherpa("parakeet-tdt").path, tmp_path / "out")
    soundfile.write(out / "first.wav", CLIPS[2].samples, 16_000, "FLOAT")
    transcript = eartune.load(out).transcribe(out / "first.wav", words=True)
    assert transcript.words and all(0 <= word.start <= word.end <= 2.3 for word in transcript.words)
    monkeypatch.chdir(out)
    exec((out / "README.md").read_text().split("```python")[1].split("```")[0])
    assert capsys.readouterr().out.split() == transcript.text.split()

    (out / "tokens.txt").write_text("cut off in the middle")
    with pytest.raises(eartune.ModelError, match=r"tokens\.txt is not the model's vocabulary"):
        eartune.load(out)


def test_the_script_cuts_a_long_recording_at_its_pauses_and_loses_nothing(sherpa):
    pieces_of = runpy.run_path(f"{sherpa('parakeet-ctc').path}/run.py")["pieces_of"]
    samples = np.random.default_rng(0).standard_normal(70 * 16_000)
    for pause in (22, 47):
        samples[pause * 16_000 :][:8000] = 0
    pieces = list(pieces_of(samples))
    assert [len(piece) // 16_000 for piece in pieces] == [22, 25, 22]
    assert np.array_equal(np.concatenate(pieces), samples)


def test_what_a_runtimes_search_cannot_obey_is_refused(ggml, sherpa, shelf, cli, tmp_path):
    (tmp_path / "words.txt").write_text("cat\n")
    clip, words = next(shelf.speech.parent.glob("*.wav")), tmp_path / "words.txt"
    for folder, options in (
        (ggml.path, [("--hotwords", words), ("--beams", 9)]),
        (sherpa("whisper").path, [("--hotwords", words), ("--prompt", "cat"), ("--beams", 2)]),
        (sherpa("parakeet-ctc").path, [("--hotwords", words), ("--lm", words)]),
    ):
        for option in options:
            outcome = cli("transcribe", folder, clip, *option)
            assert outcome.code == 2 and option[0] in outcome.err


def test_the_long_recording_is_in_the_language_that_needs_most_tokens(shelf):
    clip = ArrayClip(babble(9), 16_000)
    rows = [Example(audio=clip, seconds=seconds, language=code) for code, seconds in (("en", 9), ("hi", 8))]
    for tokens, language in (([20, 150], "hi"), ([150, 20], "en")):
        assert long_recording(rows, [Prediction()] * 2, tokens).example.language == language
