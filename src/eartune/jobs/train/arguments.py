"""What was asked of `train`: the call's options laid over those of a --config file."""

import difflib
import json
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, get_args, get_type_hints

import yaml

from eartune.data.textfile import read_text
from eartune.errors import OptionError
from eartune.options import DataOptions, PathLike, TrainSettings, flag, require_number
from eartune.paths import expanded

FORMAT_VERSION = 1  # of a config file, which may leave it out, and of the run.json that can serve as one


@dataclass(frozen=True)
class RunOptions:
    """What a run is given besides the settings that decide its weights."""

    data: Any = None
    out: PathLike | None = None
    eval: Any = None
    no_eval: bool = False
    test: Any = None
    tokenizer: str | None = None
    save_every: int | None = None
    cache_gb: float | None = None
    tensorboard: bool = False
    device: str | None = None
    precision: str | None = None
    trust_remote_code: bool = False

    def __post_init__(self) -> None:
        require_number("save_every", self.save_every, whole=True)
        require_number("cache_gb", self.cache_gb, allow_zero=True)
        if self.data is None:
            raise OptionError("There is no data to train on. Give a manifest or a corpus folder.")
        if not isinstance(self.out, str | os.PathLike) or not str(self.out):
            raise OptionError("--out is missing. Name a folder for the run, such as --out runs/first.")
        if self.no_eval and self.eval is not None:
            raise OptionError("--eval and --no-eval contradict each other. Give one of them.")


@dataclass(frozen=True)
class Request:
    settings: TrainSettings
    reading: DataOptions
    run: RunOptions

    def stored_options(self) -> dict[str, Any]:
        """With the resolved settings, what repeats the run. Python objects cannot be stored, and are left out."""
        stored: dict[str, Any] = {
            name: _stored_paths(getattr(self.run, name)) for name in ("data", "eval", "test", "tokenizer")
        }
        stored |= vars(self.reading) | {"audio_root": _stored_paths(self.reading.audio_root)}
        stored |= {"no_eval": self.run.no_eval, "precision": self.run.precision}
        return {name: value for name, value in stored.items() if value}


_GROUPS = (TrainSettings, DataOptions, RunOptions)
_TYPES = {name: hint for group in _GROUPS for name, hint in get_type_hints(group).items()}
_PATHS = ("data", "eval", "test", "audio_root", "model", "decoder", "tokenizer")
# An option in the call also replaces the file's way of saying the same thing.
_RIVALS = ({"epochs", "max_steps"}, {"batch_seconds", "batch_size"}, {"eval", "no_eval"})
_LARGEST = {"seed": 2**63 - 1, "epochs": 10**6, "max_steps": 10**12, "lora_rank": 4096}


def make_request(options: Mapping[str, Any], config: PathLike | None) -> Request:
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    for name in options:
        _require_known(name, "There")
    if config is not None:
        replaced = {name for rivals in _RIVALS if rivals & set(given) for name in rivals}
        given = {
            name: value for name, value in _read_config(expanded(config)).items() if name not in replaced
        } | given
    for name in ("model", "decoder", "tokenizer"):
        if name in given:
            given[name] = _model_name(name, given[name])
    settings, reading, run = (
        group(**{field.name: given[field.name] for field in fields(group) if field.name in given})
        for group in _GROUPS
    )
    for name in _LARGEST:
        if given.get(name, 0) > _LARGEST[name]:
            raise OptionError(f"{flag(name)} is {given[name]}, and must be at most {_LARGEST[name]:,}.")
    return Request(settings, reading, run)  # type: ignore[arg-type]


def _model_name(option: str, model: Any) -> str:
    name = getattr(model, "_name", model)  # what `eartune.load` returned
    if not isinstance(name, str | os.PathLike):
        raise OptionError(
            f"{flag(option)} is a {type(model).__name__}. Give a hub name or a folder; save a transformers "
            "model and its processor with save_pretrained first."
        )
    return str(_stored_paths(name))


def _stored_paths(value: Any) -> str | list[str] | None:
    if isinstance(value, str | os.PathLike):
        path = expanded(value)
        return str(path.resolve()) if os.path.exists(path) else str(value)  # noqa: PTH110  # never raises
    if isinstance(value, list | tuple) and all(isinstance(item, str | os.PathLike) for item in value):
        return [str(_stored_paths(item)) for item in value]
    return None


def _require_known(name: str, place: str) -> None:
    if name not in _TYPES:
        close = difflib.get_close_matches(name, list(_TYPES), n=1)
        raise OptionError(
            f"{place} is no setting named {name!r}." + (f" Did you mean {close[0]}?" if close else "")
        )


def _read_config(path: Path) -> dict[str, Any]:
    if (path / "run.json").is_file():
        path = path / "run.json"
    if not path.is_file():
        raise OptionError(f"--config {path}: there is no such file.")
    text, suffix = read_text(path), path.suffix.lower()
    try:
        # YAML is read as plain strings, or `language: no` would be False and `lr: 5e-5` not a number.
        parsers = {".json": json.loads, ".toml": tomllib.loads}
        content = parsers[suffix](text) if suffix in parsers else yaml.load(text, yaml.BaseLoader)
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise OptionError(f"--config {path} cannot be read: {error}") from None
    if not isinstance(content, dict):
        raise OptionError(f"--config {path} must hold settings by name, such as `epochs: 3`.")
    if str(content.pop("format_version", FORMAT_VERSION)) != str(FORMAT_VERSION):
        raise OptionError(f"--config {path} is in a format that this eartune does not know. Upgrade eartune.")
    if "settings" in content and all(
        isinstance(content.get(part, {}), dict) for part in ("settings", "options")
    ):
        # A run.json.
        content = {**content.get("options", {}), **content["settings"]}

    options = {}
    for key, value in content.items():
        name = str(key).lstrip("-").replace("-", "_")
        _require_known(name, f"In {path}, there")
        if value not in (None, "", "null", "~"):
            options[name] = _typed(name, value, path)
    return options


def _typed(name: str, value: Any, config: Path) -> Any:
    if name in _PATHS:
        if isinstance(value, list) and name in ("data", "eval", "test"):
            return [_typed(name, item, config) for item in value]
        if isinstance(value, str):
            # As on the command line, or else beside the file.
            beside = config.parent / value
            return str(beside) if beside.exists() and not Path(value).exists() else value
    kinds = get_args(_TYPES[name]) or (_TYPES[name],)
    if bool in kinds:
        if (word := str(value).lower()) in ("true", "yes", "on", "false", "no", "off"):
            return word in ("true", "yes", "on")
        expected = "true or false"
    elif int in kinds or float in kinds:
        try:
            return (int if int in kinds else float)(str(value))
        except ValueError:
            expected = "a whole number" if int in kinds else "a number"
    elif isinstance(value, str) or (type(value) is int and name.endswith("_column")):
        return str(value)
    else:
        expected = "text"
    raise OptionError(f"In {config}, {name} is {value!r}, and must be {expected}.")
