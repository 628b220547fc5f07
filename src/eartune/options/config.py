"""Config files, and the options that run.json keeps so that it can serve as one."""

import json
import os
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import yaml

from eartune.errors import OptionError
from eartune.options.declaration import Option, options_of
from eartune.options.keywords import require_known
from eartune.options.reading import DataOptions
from eartune.paths import expanded

FORMAT_VERSION = 1  # of a config file, which may leave it out, and of a run.json
_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_EXPECTED = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def laid_over(given: Mapping[str, Any], fallback: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, and what of `fallback` it neither replaces nor contradicts."""
    options = options_of("train")
    overridden = {options[name].rival for name, value in given.items() if value is not False}
    overridden |= {name for name, option in options.items() if given.get(option.implies or "") is False}
    return {name: value for name, value in fallback.items() if name not in overridden} | dict(given)


def later_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those that a run's record is too old to hold, as that run had them."""
    values = {name: option.in_older_runs for name, option in options_of("train").items()}
    return {name: value for name, value in values.items() if value is not None and name not in settings}


def parse_config(text: str, path: Path) -> dict[str, Any]:
    try:
        # YAML is read as plain strings, or `language: no` would be False and `lr: 5e-5` not a number.
        parse = {".json": json.loads, ".toml": tomllib.loads}.get(path.suffix.lower())
        content = parse(text) if parse else yaml.load(text, yaml.BaseLoader)
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise OptionError(f"--config {path} cannot be read: {error}") from None
    if not isinstance(content, dict):
        raise OptionError(f"--config {path} must hold settings by name, such as `epochs: 3`.")
    if str(content.pop("format_version", FORMAT_VERSION)) != str(FORMAT_VERSION):
        raise OptionError(f"--config {path} is in a format that this eartune does not know. Upgrade eartune.")
    written_in = None
    if isinstance(content.get("settings"), dict) and isinstance(content.get("options", {}), dict):
        written_in = content.get("folder")
        content = {
            **content.get("options", {}),
            **content["settings"],
            **later_settings(content["settings"]),
        }  # a run.json

    options, values = options_of("train"), {}
    for key, value in content.items():
        name = str(key).lstrip("-").replace("-", "_")
        require_known(name, options.keys() - {"config"}, f"In {path}, there")
        if value not in (None, "", "null", "~"):
            if isinstance(written_in, str) and options[name].is_path:
                value = _moved(value, written_in, path.parent)
            values[name] = _typed(options[name], value, path)
    return values


def _moved(value: object, old: str, new: Path) -> object:
    """A path that is gone is looked for where it would lie, had it moved together with the run."""
    if isinstance(value, list):
        return [_moved(item, old, new) for item in value]
    if isinstance(value, str) and Path(value).is_absolute() and not Path(value).exists():
        with suppress(ValueError):  # they were on two drives
            place = (new.resolve() / os.path.relpath(value, old)).resolve()
            return str(place) if place.exists() else value
    return value


def _typed(option: Option, value: object, config: Path) -> object:
    kind = option.parsed_as
    if (option.metavar == "DATA" or option.repeatable) and isinstance(value, list):
        return [_typed(option, item, config) for item in value]
    if option.is_path and isinstance(value, str):
        beside = config.parent / value  # as on the command line, or else beside the file
        return str(beside) if beside.exists() and not Path(value).exists() else value
    may_be_number = option.metavar == "COLUMN" or int in get_args(option.type)
    if kind is not str or isinstance(value, str) or (type(value) is int and may_be_number):
        try:
            return _SWITCH[str(value).lower()] if kind is bool else kind(str(value))
        except (KeyError, ValueError):
            pass
    raise OptionError(f"In {config}, {option.name} is {value!r}, and must be {_EXPECTED[kind]}.")


def stored_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """With the resolved settings, what repeats a run. Python objects cannot be stored, and are left out."""
    stored = {
        name: stored_paths(given.get(name)) if option.is_path else given.get(name)
        for name, option in options_of("train").items()
        if option.stored or name in DataOptions.declared
    }
    return {name: value for name, value in stored.items() if value or type(value) is int}  # channel 0


def stored_paths(value: object) -> str | list[str] | None:
    if isinstance(value, str | os.PathLike):
        path = expanded(value)
        return str(path.resolve()) if os.path.exists(path) else str(value)  # noqa: PTH110  # never raises
    if isinstance(value, list | tuple) and all(isinstance(item, str | os.PathLike) for item in value):
        return [str(stored_paths(item)) for item in value]
    return None
