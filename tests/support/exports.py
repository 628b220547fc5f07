"""Tiny models of every family, and their exports, each made once."""

import json
import shutil
import subprocess
import sys
from functools import cache
from unittest.mock import patch

from support.classifier import TOPICS, save_classifier, write_texts
from support.ctc import save_ctc
from support.encoder_decoder import save_terse_encoder_decoder
from support.parakeet import save_parakeet
from support.speech import write_manifest
from support.whisper import save_terse_whisper, save_whisper

import eartune
from eartune.inference.load import load_predictor
from eartune.options import DecodeOptions, LoadOptions


def save_brief_whisper(folder, ends=True, fitted=True, **keywords):
    """If `fitted`, as if trained on windows of 1 to 3 s.

    Unless it `ends`, it loops, and is decoded again at 30 s.
    """
    (save_terse_whisper if ends else save_whisper)(folder, **keywords)
    config = json.loads((folder / "config.json").read_text())
    config["eartune"] = {"format_version": 1, "fitted_windows": [1.0, 3.0] if fitted else None}
    (folder / "config.json").write_text(json.dumps(config))


MODELS = {
    "whisper": (save_brief_whisper, {}),
    "whisper-cached": (save_brief_whisper, {"fitted": False}),
    "whisper-128-en": (save_brief_whisper, {"ends": False, "mels": 128, "english_only": True}),
    "ctc": (save_ctc, {}),
    "ctc-layer-norm": (save_ctc, {"norm": "layer", "add_adapter": True}),
    **{
        name: (save_ctc, {"architecture": name})
        for name in ("hubert", "wavlm", "wav2vec2-bert", "data2vec-audio", "wav2vec2-conformer")
    },
    **{f"parakeet-{head}": (save_parakeet, {"head": head}) for head in ("ctc", "rnnt", "tdt")},
    **{
        f"joined-{name}": (save_terse_encoder_decoder, {"decoder": name})
        for name in ("bert", "roberta", "gpt2", "bart")
    },
    **{
        name: (save_classifier, {"architecture": name, "labels": tuple(TOPICS)})
        for name in ("bert", "distilbert", "xlnet", "gpt2", "bart")
    },
}


def is_text(name):
    return MODELS[name][0] is save_classifier


def long_trial_of(seconds):
    """Within it, exports are verified on a long recording of this length. At 70 s it is most of their cost."""
    return patch("eartune.jobs.export.long_recording.SECONDS", seconds)


class Shelf:
    """Do not change what it hands out: `copy` gives a folder that may be changed."""

    def __init__(self, tiny, folder):
        self.tiny, self.folder, self.results = tiny, folder, {}
        self.speech = write_manifest(folder / "speech", rows=3)
        self.texts = write_texts(folder / "texts", rows=6)

    def source(self, name):
        builder, keywords = MODELS[name]
        return self.tiny(builder, **keywords)

    def data(self, name):
        return self.texts if is_text(name) else self.speech

    def result(self, name, format, int8=False):
        if (name, format, int8) not in self.results:
            # One format of each model hears a recording that must be cut.
            with long_trial_of(31 if format == "onnx" and not int8 else 4):
                self.results[name, format, int8] = eartune.export(
                    self.source(name),
                    format=format,
                    out=self.folder / f"{name}-{format}{'-int8' * int8}",
                    verify=self.data(name),
                    int8=int8,
                    max_error_increase=1e6 if int8 else None,  # random weights write nonsense of any length
                )
        return self.results[name, format, int8]

    def export(self, name, format, int8=False):
        return self.folder / self.result(name, format, int8).path

    def copy(self, name, format, to):
        return shutil.copytree(self.export(name, format), to)


@cache
def predictor(folder):
    return load_predictor(folder, LoadOptions("cpu", is_reused=True))


def predictions(folder, inputs, **options):
    return predictor(folder).predict(inputs, DecodeOptions(logits=True, **options))


def run_alone(code, *arguments):
    """What `code` prints, in a process where eartune and transformers cannot be imported."""
    blocked = "import sys\nsys.modules['eartune'] = sys.modules['transformers'] = None\n"
    done = subprocess.run([sys.executable, "-c", blocked + code, *map(str, arguments)], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()
