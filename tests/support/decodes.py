"""Patches for a child process, which note in the cache's folder what it decodes."""

import csv
import os
from pathlib import Path

from support.planted import never_loop

from eartune.data import stream
from eartune.data.audit import measuring
from eartune.jobs.train import keeping, run


def _noting(function, name):
    def noted(clip):
        with Path(os.environ["EARTUNE_CACHE"], f"{name}-{os.environ['RANK']}").open("a") as file:
            print(Path(clip.path).name, file=file)
        return function(clip)

    return noted


def note_decodes():
    never_loop()
    keeping.LONGEST_CLIP = 2.0
    measuring.measure = _noting(measuring.measure, "measured")
    keeping.stream = _noting(keeping.stream, "cut")


def read_as_stream():
    def rows(manifest):
        with manifest.open() as file:
            yield from ((str(manifest.parent / row["audio"]), row["text"]) for row in csv.DictReader(file))

    note_decodes()
    read, stream.BUFFER_ROWS = run.read, 4
    run.read = lambda data, *given, **keywords: read(lambda: rows(Path(data)), *given, **keywords)


def decoded(cache, name="measured"):
    """The names of the recordings, for each of two processes."""
    return [(cache / f"{name}-{rank}").read_text().split() for rank in range(2)]
