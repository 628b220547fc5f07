"""`eartune.demo`."""

from eartune import sample
from eartune.jobs.train import train
from eartune.options import PathLike
from eartune.progress import note
from eartune.results.train import TrainResult


def demo(
    out: PathLike = "runs/demo", *, device: str | None = None, precision: str | None = None
) -> TrainResult:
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
        device=device,
        precision=precision,
    )
