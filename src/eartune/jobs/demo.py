"""`eartune.demo`."""

from typing import Any

from eartune import sample
from eartune.jobs.train import train
from eartune.options import PathLike, takes_options
from eartune.progress import note
from eartune.results.train import TrainResult


@takes_options("demo")
def demo(out: PathLike = "runs/demo", **keywords: Any) -> TrainResult:
    """Check, train and score on the packaged sample of synthetic speech."""
    note(
        "Teaching whisper-tiny the names of medicines, from seven minutes of synthetic speech.\n"
        "The test clips are other sentences, in a voice that training never hears."
    )
    return train(
        sample.FOLDER / "train.csv",
        out,
        model="openai/whisper-tiny",
        eval=sample.FOLDER / "validation.csv",
        test=sample.FOLDER / "test.csv",
        language="en",
        epochs=4,
        **keywords,
    )
