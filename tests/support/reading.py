"""Short ways to write a manifest and to see what was read from it."""

import io
from pathlib import Path

import soundfile
from support.speech import babble

from eartune.data.read import read
from eartune.options import DataOptions


def write(path, content="", encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path


def touch(folder, *names):
    """Reading finds recordings and does not open them, so empty files will do."""
    for name in names:
        write(folder / name)


def wav_bytes(seconds, seed=0, rate=16_000):
    buffer = io.BytesIO()
    soundfile.write(buffer, babble(seconds, seed, rate), rate, format="WAV", subtype="FLOAT")
    return buffer.getvalue()


def load(data, modality=None, role="train", need_target=True, **options):
    return read(data, DataOptions(**options), modality=modality, role=role, need_target=need_target)


def texts(corpus):
    return [example.text for example in corpus.examples]


def labelled(corpus):
    return [(example.text, example.label) for example in corpus.examples]


def files(corpus, folder):
    return [Path(example.audio.path).relative_to(folder).as_posix() for example in corpus.examples]


def spans(corpus):
    return [(example.audio.start, example.audio.end) for example in corpus.examples]


def faults(corpus):
    return [(problem.kind, problem.line) for problem in corpus.problems]
