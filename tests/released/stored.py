"""What a release stored, unpacked where it can be used, and the ways in which a user would open it."""

import json
import tarfile
from functools import cache
from pathlib import Path

import soundfile

import eartune

FOLDER = Path(__file__).parent
RELEASES = sorted(path.name.removesuffix(".tar.xz") for path in FOLDER.glob("*.tar.xz"))
# Runs record absolute paths. In an archive, this stands for the folder that it is unpacked into.
ROOT = b"@RELEASE_ROOT@"


@cache
def answers(release):
    """How each run was begun, and what the release made of it."""
    return json.loads((FOLDER / f"{release}.answers.json").read_text(encoding="utf-8"))


def each(kind):
    return [(release, name) for release in RELEASES for name in answers(release)[kind]]


@cache
def _files(release):
    with tarfile.open(FOLDER / f"{release}.tar.xz") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def unpack(release, folder):
    for name, content in _files(release).items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.replace(ROOT, folder.resolve().as_posix().encode()))


def json_lines(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def stream(path):
    """A generator of the file's rows, which hold their audio as samples or as a file's bytes."""
    for row in json_lines(path):
        if "samples" in row:
            samples, rate = soundfile.read(row.pop("samples"), dtype="float32")
            row["audio"] = {"array": samples, "sampling_rate": rate}
        elif "bytes" in row:
            row["audio"] = Path(row.pop("bytes")).read_bytes()
        yield row


def train(options, out, **changes):
    options = options | changes
    if "stream" in options:
        options["data"] = stream(options.pop("stream"))
    return eartune.train(out=out, **options)


def losses(run):
    return [line["loss"] for line in json_lines(Path(run, "metrics.jsonl")) if line["event"] == "update"]


def predictions(model, options, **decoding):
    """What `model` says of a few rows, given the `options` of the run that it came from."""
    loaded = eartune.load(model)
    if "classifier" in options["model"]:
        texts = ["the cat and a dog", "some soup today", "we see rain and more snow here today and some sun"]
        return [{"label": row.label, "scores": list(row.scores.values())} for row in loaded.classify(texts)]
    clips = [f"data/clips/{row}.wav" for row in range(3)]
    return [{"text": row.text, "language": row.language} for row in loaded.transcribe(clips, **decoding)]
