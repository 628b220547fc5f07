"""`eartune.train`."""

from typing import Any

from eartune.data.textfile import read_text
from eartune.errors import OptionError
from eartune.options import Data, PathLike, RunOptions, flag, options_of, takes_options
from eartune.options.config import laid_over, parse_config, stored_paths
from eartune.options.scoring import ScoringOptions
from eartune.paths import expanded
from eartune.results.train import TrainResult


@takes_options("train")
def train(data: Data | None = None, out: PathLike | None = None, **keywords: Any) -> TrainResult:
    """Fine-tune `model` on `data` into the folder `out`. The same call again resumes.

    `data`, `eval` and `test` are each a path, a frame, a list of rows, a data set or any iterable of rows;
    a list of paths is several sources, which for `test` are scored apart. What is left out is taken from
    `config`, or else chosen from the model and the data.
    """
    given = {
        name: value for name, value in {"data": data, "out": out, **keywords}.items() if value is not None
    }
    if "config" in given:
        given = laid_over(given, _read_config(given["config"]))
    for name, option in options_of("train").items():
        option.check(given.get(name))  # a config file's too, unless the call overrode it
        if name in given and option.metavar == "MODEL":
            given[name] = _model_name(name, given[name])
    run = RunOptions.from_keywords(given)
    ScoringOptions.from_keywords(given)

    from eartune.jobs.train.run import run_training  # after the options are checked: torch is slow to import

    return run_training(run, given)


def _read_config(config: PathLike) -> dict[str, Any]:
    path = expanded(config)
    if (path / "run.json").is_file():
        path = path / "run.json"
    if not path.is_file():
        raise OptionError(f"--config {path}: there is no such file.")
    return parse_config(read_text(path), path)


def _model_name(option: str, model: object) -> str:
    name = stored_paths(getattr(model, "_name", model))  # what `eartune.load` returned has a name
    if not isinstance(name, str):
        raise OptionError(
            f"{flag(option)} is a {type(model).__name__}. Give a hub name or a folder; save a transformers "
            "model and its processor with save_pretrained first."
        )
    return name
