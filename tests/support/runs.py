"""Starting, killing and comparing training runs of every family."""

import json
import multiprocessing
import os
import sys

import torch
from safetensors.torch import load_file
from support.classifier import save_classifier, write_texts
from support.ctc import save_ctc
from support.encoder_decoder import save_terse_encoder_decoder
from support.parakeet import save_tdt
from support.speech import write_manifest
from support.whisper import save_light_whisper

BUILDERS = {
    "whisper": save_light_whisper,
    "ctc": save_ctc,
    "transducer": save_tdt,
    "encoder-decoder": save_terse_encoder_decoder,
    "classifier": save_classifier,
}

# Children are forked from a server that has imported everything once, so each starts at once.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["support.preloaded"])


def job(family, tiny, folder, rows=12):
    """The keywords of `eartune.train` for a tiny model and a few rows."""
    folder.mkdir(exist_ok=True)
    data = write_texts(folder, rows) if family == "classifier" else write_manifest(folder, rows)
    language = {"language": "en"} if family == "whisper" else {}
    return {"data": data, "model": tiny(BUILDERS[family]), "batch_size": 4, "lr": 1e-3, **language}


def command(data, **options):
    flags = [(f"--{name.replace('_', '-')}", value) for name, value in options.items()]
    return ["train", str(data), *(str(part) for flag in flags for part in flag if part is not True)]


def _call(function, arguments, environment):
    os.environ.update(environment)
    function(*arguments)


def fork(function, *arguments, **environment):
    """Calls a function of `support`, which alone the child can import, in a process of its own."""
    environment = {"EARTUNE_CACHE": os.environ["EARTUNE_CACHE"], **environment}
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)  # for the server's imports
    process = _processes.Process(target=_call, args=(function, arguments, environment), daemon=True)
    process.start()
    return process


def _run_command(arguments, log, patch):
    from eartune.cli.main import run

    # Left open, so that a traceback reaches it too.
    sys.stdout = sys.stderr = open(log, "a", buffering=1)  # noqa: PTH123, SIM115
    if patch:
        patch()
    sys.exit(run(arguments))


def start(arguments, log, patch=None, **environment):
    """`eartune ARGUMENTS` in a process of its own, which calls `patch` first."""
    return fork(_run_command, arguments, log, patch, **environment)


def finished(process):
    process.join(180)
    if process.is_alive():
        process.kill()
        raise AssertionError("The process hangs.")
    return process.exitcode


def weights(run):
    return load_file(run / "model" / "model.safetensors")


def distance(run, other, but=()):
    """The largest difference between two runs' weights, `but` for those whose names end so."""
    ours, theirs = weights(run), weights(other)
    assert ours.keys() == theirs.keys()
    return max(float(torch.max((ours[name] - theirs[name]).abs())) for name in ours if not name.endswith(but))


def logged(run, event="update"):
    path = run / "metrics.jsonl"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [line for line in map(json.loads, lines) if line["event"] == event]
