"""Store what a release writes and what it offers, for tests/released to hold later code to.

    PYTHONPATH=RELEASE/src:RELEASE/tests python scripts/pin_release.py

RELEASE is a checkout of the release. Three files named by its version are written into tests/released: an archive
of runs, exports and config files, the answers that the release gave on them, and the list of its interface. Run it
once for each release. When a test of an earlier release fails, mend the code and leave those files alone.
"""

import csv
import io
import json
import logging
import lzma
import os
import re
import shutil
import signal
import sys
import tarfile
import tempfile
import zipfile
from contextlib import chdir, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

os.environ |= {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

import numpy as np
import onnx
import soundfile
import torch
import transformers
from released import interface, stored
from support.classifier import TOPICS, labelled_texts, save_classifier
from support.ctc import save_ctc
from support.encoder_decoder import save_encoder_decoder
from support.speech import SENTENCES, babble
from support.whisper import save_whisper

import eartune
from eartune.cli.main import run as run_command

BUFFER_ROWS = 2048  # a stream is spooled only if it is longer than this

# Dropout is off, because torch draws its masks differently on different kinds of CPU.
SHORT = {"max_steps": 12, "eval_every": 4, "lr": 3e-3, "dropout": 0.0}
SPEECH = SHORT | {"data": "data/speech.csv", "batch_size": 3}
TEXT = SHORT | {"data": "data/texts.csv", "model": "models/classifier", "batch_size": 6, "lr": 2e-2}
STREAM = SHORT | {"model": "models/classifier", "eval": "data/texts.csv", "lora_rank": 1, "batch_size": 512}
LONGER = {"max_steps": 20, "eval_every": 7, "lr": 1e-3}  # Whisper records its windows from 20 steps on
RUNS = {
    "whisper": {"data": "data/speech.csv", "model": "models/whisper", "language": "en"},
    "whisper-lora": SPEECH | {"model": "models/whisper", "language": "zu", "lora_rank": 2} | LONGER,
    "ctc": SPEECH | {"model": "models/speech-encoder"},
    "ctc-frozen": SPEECH | {"model": "models/ctc", "data": "data/few.csv", "freeze": "encoder"},
    "encoder-decoder": SPEECH | {"model": "models/encoder-decoder"},
    "classifier": TEXT | {"max_steps": 40, "eval_every": 10, "test": "data/mislabelled.csv"},
    "classifier-frozen": TEXT | {"data": "data/numbered.jsonl", "freeze": "encoder", "max_length": 8},
    "text-stream": STREAM | {"stream": "data/stream-long.jsonl", "max_steps": 16, "batch_size": 400},
    "text-stream-ended": STREAM | {"stream": "data/stream.jsonl", "eval_every": 6},
    "speech-stream": SHORT
    | {
        "stream": "data/stream-speech.jsonl",
        "model": "models/ctc",
        "eval": "data/few.csv",
        "lora_rank": 1,
        "batch_size": 3,
    },
}
STOPS = {"classifier-frozen": 8}  # past its best step, so that the checkpoint holds earlier weights too
EXPORTS = [
    *(
        (name, format)
        for name in ("whisper", "ctc", "encoder-decoder", "classifier")
        for format in ("torchscript", "onnx")
    ),
    ("whisper", "ctranslate2"),
]
CONFIGS = {
    "data/settings.yaml": "data: texts.csv\nmodel: models/classifier\nmax-steps: 2\nlr: 2e-5\nbatch_size: 4\n"
    "class_weights: yes\ntest: [texts.csv, mislabelled.csv]\n",
    "data/settings.toml": 'format_version = 1\ndata = "texts.csv"\nmodel = "models/classifier"\nepochs = 0.5\n'
    "batch-size = 8\nlora = true\nlora_rank = 2\nno_eval = true\n",
    "data/settings.json": '{"data": "few.csv", "model": "models/ctc", "max_steps": 1, "batch_seconds": 2.5, '
    '"no_augment": true, "seed": 7}\n',
}


def write_table(name, header, rows):
    with Path("data", name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def write_lines(name, rows):
    Path("data", name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_data():
    Path("data/clips").mkdir(parents=True)
    speech = [(f"clips/{row}.wav", SENTENCES[row % len(SENTENCES)], f"s{row % 10}") for row in range(36)]
    for row, (clip, _, _) in enumerate(speech):
        soundfile.write(f"data/{clip}", babble(0.5 + row * 0.37 % 0.4, row, 8000), 8000, "PCM_U8")
    header = ("audio", "text", "speaker")
    write_table("speech.csv", header, speech)
    write_table("few.csv", header, speech[:6])
    write_table("faulty.csv", header, [*speech[6:9], ("clips/missing.wav", "no", "s0")])
    write_table("hypotheses.csv", ("text", "hypothesis"), [("a cat", "a hat"), ("we go home", "we go")])
    clips = [soundfile.read(f"data/{clip}")[0] for clip, _, _ in speech[:2]]
    soundfile.write("data/long.wav", np.concatenate([clips[0], np.zeros(8000), clips[1]]), 8000, "PCM_U8")
    Path("data/long.srt").write_text(
        "1\n00:00:00,000 --> 00:00:00,500\na cat\n\n2\n00:00:01,500 --> 00:00:02,300\nthe dog ran\n"
    )

    texts, topics = labelled_texts(48), list(TOPICS)
    write_table("texts.csv", ("text", "label"), texts)
    write_table("mislabelled.csv", ("text", "label"), [*texts[:18], ("cat dog horse", "weather")])
    write_lines(
        "numbered.jsonl", ({"text": text, "label": 10 * topics.index(label)} for text, label in texts)
    )
    rows = [{"text": text, "label": label} for text, label in labelled_texts(60, seed=1)] * 110
    write_lines("stream-long.jsonl", rows)
    write_lines("stream.jsonl", rows[: BUFFER_ROWS + 100])
    write_lines("stream-other-end.jsonl", rows[:BUFFER_ROWS] + [{"text": "cat", "label": "food"}] * 100)
    write_lines(
        "stream-speech.jsonl",
        (
            {
                "bytes" if row % 8 else "samples": f"data/{speech[6 + row % 4][0]}",
                "text": speech[6 + row % 4][1],
            }
            for row in range(BUFFER_ROWS + 1)
        ),
    )


def write_models():
    """The tests' tiny models, made smaller still: each is stored about ten times over."""
    layers = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    encoder = layers | {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 4}
    save_ctc(Path("models/ctc"), **encoder)
    save_ctc(Path("models/speech-encoder"), head=False, **encoder)
    save_classifier(Path("models/classifier"), **layers)

    save_encoder_decoder(Path("models/encoder-decoder"), **encoder)
    model = transformers.SpeechEncoderDecoderModel.from_pretrained("models/encoder-decoder")
    model.config.decoder.update(layers)
    rebuilt(model).save_pretrained("models/encoder-decoder")

    save_whisper(Path("models/whisper"))
    model = transformers.WhisperForConditionalGeneration.from_pretrained("models/whisper")
    model.config.update({"d_model": 16, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16})
    model.config.update({"encoder_layers": 1, "decoder_layers": 1})
    model.generation_config.alignment_heads = [[0, 0], [0, 1]]
    model = rebuilt(model)
    tokens, positions = (
        model.model.decoder.embed_tokens.weight.data,
        model.model.decoder.embed_positions.weight.data,
    )
    # Equal rows get equal updates, and so compress: these are stray bytes, timestamps and late positions.
    tokens[94:256] = tokens[-1501:] = positions[32:] = 0
    model.model.encoder.embed_positions.weight.data.mul_(8).round_().div_(8)
    model.save_pretrained("models/whisper")

    # A decoder with random weights loops or stays silent, whatever it hears.
    for name, language in (("whisper", "en"), ("encoder-decoder", None)):
        options = SPEECH | {"model": f"models/{name}", "max_steps": 500, "lr": 1e-2, "batch_size": 8}
        taught = stored.train(options, f"new/taught/{name}", language=language, no_eval=True, eval_every=None)
        shutil.copy(taught.model / "model.safetensors", f"models/{name}")


def rebuilt(model):
    torch.manual_seed(0)
    smaller = type(model)(model.config)
    smaller.generation_config = model.generation_config
    return smaller


class Interrupter(logging.Handler):
    """Sends SIGTERM after the first validation at or past `step`."""

    def __init__(self, step):
        super().__init__()
        self.step = step

    def emit(self, record):
        if (said := re.match(r"Step (\d+): validation", record.getMessage())) and int(said[1]) >= self.step:
            signal.raise_signal(signal.SIGTERM)


def write_run(name, options):
    whole, half = f"finished/{name}", f"half/{name}"
    result = stored.train(options, whole).to_json()
    for old in sorted(Path(whole, "checkpoints").iterdir())[:-1]:
        shutil.rmtree(old)

    logger, interrupter = logging.getLogger("eartune"), Interrupter(STOPS.get(name, result["steps"] // 3))
    logger.setLevel(logging.INFO)
    logger.addHandler(interrupter)
    try:
        stored.train(options, half)
    except eartune.RunError as stop:
        if stop.exit_code != 128 + signal.SIGTERM:
            raise
    finally:
        logger.removeHandler(interrupter)

    further = shutil.copytree(whole, f"new/further/{name}")
    stored.train(options, further, max_steps=result["steps"] + 2)
    kept = {key: result[key] for key in ("steps", "best_step", "train_seconds", "audio_seconds", "padding")}
    for stage in ("before", "after"):
        figures = ("rows", "wer", "cer", "accuracy", "macro_f1", "decode_seconds")
        kept[stage] = result[stage] and {key: result[stage][key] for key in figures if key in result[stage]}
    return {
        "options": options,
        "stopped_at": len(stored.losses(half)),
        "result": kept,
        "further_losses": stored.losses(further)[result["steps"] :],
        "predictions": stored.predictions(whole, options),
    }


def write_export(name, format):
    out = Path(f"exports/{name}-{format}")
    eartune.export(f"finished/{name}", format=format, out=out)
    # Both formats note where in the source each operation came from, by absolute path.
    for path in out.glob("*.pt"):
        with zipfile.ZipFile(path) as archive:
            parts = {
                part: archive.read(part) for part in archive.namelist() if not part.endswith(".debug_pkl")
            }
        with zipfile.ZipFile(path, "w") as archive:
            for part, content in parts.items():
                archive.writestr(part, content)
    for path in out.glob("*.onnx"):
        model = onnx.load(path)
        for holder in (model.graph, *model.functions):
            strip_notes(holder)
        onnx.save(model, path)
    return {"run": name, "predictions": stored.predictions(out, RUNS[name])}


def strip_notes(graph):
    for node in graph.node:
        node.ClearField("doc_string")
        node.ClearField("metadata_props")
        for attribute in node.attribute:
            if attribute.HasField("g"):
                strip_notes(attribute.g)


def configured(name):
    """The settings that the file names. A run's folder names them all."""
    out = Path("new/configured", name)
    eartune.train(config=name, out=out)
    settings = json.loads((out / "run.json").read_text())["settings"]
    text = CONFIGS.get(name, " ".join(settings)).replace("-", "_")
    return {
        key: value for key, value in settings.items() if key != "model" and re.search(rf"\b{key}\b", text)
    }


def cli(*arguments):
    with redirect_stdout(io.StringIO()) as out:
        code = run_command([str(argument) for argument in arguments])
    return SimpleNamespace(code=code, out=out.getvalue())


def archive_of(root):
    local = [
        str(place).encode() for place in (root, sys.prefix, Path(eartune.__file__).parents[2], Path.home())
    ]
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path in sorted(filter(Path.is_file, root.rglob("*"))):
            content = path.read_bytes()
            if path.suffix in (".json", ".jsonl", ".csv", ".md", ".html") and "checkpoints" not in path.parts:
                content = content.replace(local[0], stored.ROOT)
            if any(place + b"/" in content for place in local):
                raise SystemExit(f"{path} holds a local path.")
            member = tarfile.TarInfo(path.relative_to(root).as_posix())
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return lzma.compress(packed.getvalue(), preset=9)


def one_line_each(parts):
    """JSON with a line for each entry of each part, which reads well in a diff."""
    blocks = (
        f' "{part}": {{\n'
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        + "\n }"
        for part, entries in parts.items()
    )
    return "{\n" + ",\n".join(blocks) + "\n}\n"


def main():
    stem = stored.FOLDER / eartune.__version__
    if eartune.__version__ in stored.RELEASES:
        raise SystemExit(
            f"{eartune.__version__} is stored already, and what a release stored does not change."
        )
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["EARTUNE_CACHE"] = str(Path.cwd() / "cache")
        write_data()
        write_models()
        for name, text in CONFIGS.items():
            Path(name).write_text(text)
        answers = {
            "runs": {name: write_run(name, options) for name, options in RUNS.items()},
            "exports": {f"{name}-{format}": write_export(name, format) for name, format in EXPORTS},
            "configs": {name: configured(name) for name in (*CONFIGS, "finished/classifier-frozen")},
        }
        offered = {
            "names": interface.names(),
            "flags": interface.flags(cli),
            "results": interface.results(cli),
        }
        shutil.rmtree("new")
        Path(f"{stem}.tar.xz").write_bytes(archive_of(Path.cwd()))
    Path(f"{stem}.answers.json").write_text(one_line_each(answers))
    Path(f"{stem}.interface.json").write_text(one_line_each(offered))


if __name__ == "__main__":
    main()
