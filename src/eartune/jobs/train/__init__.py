"""`eartune.train`."""

from typing import Any, Unpack

from eartune.jobs.train.arguments import make_request
from eartune.options import DataKeywords, PathLike, Seconds
from eartune.results.train import TrainResult


def train(
    data: Any = None,
    out: PathLike | None = None,
    *,
    model: Any = None,
    decoder: PathLike | None = None,
    length_adapter: bool = False,
    tokenizer: PathLike | None = None,
    eval: Any = None,
    no_eval: bool = False,
    test: Any = None,
    language: str | None = None,
    task: str | None = None,
    epochs: float | None = None,
    max_steps: int | None = None,
    lr: float | None = None,
    batch_seconds: Seconds | None = None,
    batch_size: int | None = None,
    freeze: str | None = None,
    lora: bool = False,
    lora_rank: int | None = None,
    no_augment: bool = False,
    dropout: float | None = None,
    window: str | None = None,
    max_length: int | None = None,
    class_weights: bool = False,
    beams: int | None = None,
    eval_every: int | None = None,
    patience: int | None = None,
    skip_bad: bool = False,
    seed: int | None = None,
    save_every: int | None = None,
    cache_gb: float | None = None,
    tensorboard: bool = False,
    device: str | None = None,
    precision: str | None = None,
    trust_remote_code: bool = False,
    config: PathLike | None = None,
    **reading: Unpack[DataKeywords],
) -> TrainResult:
    """Fine-tune `model` on `data` into the folder `out`. The same call again resumes.

    `data`, `eval` and `test` are each a path, a frame, a list of rows, a data set or any iterable of rows;
    a list of paths is several sources, which for `test` are scored apart. The other options are the flags
    of `eartune train`. What is left out is taken from `config`, or else chosen from the model and the data.
    """
    options = dict(locals())
    del options["config"], options["reading"]
    request = make_request(options | dict(reading), config)

    from eartune.jobs.train.run import run_training  # after the options are checked: torch is slow to import

    return run_training(request)
