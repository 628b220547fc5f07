"""Numbers and names as a reader should see them. Reports get passed on, so they name no local folders."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath, PureWindowsPath

from eartune.options import Seconds

# From the root, a home folder or a drive, as far as the last separator. A URL's slashes follow a colon.
_FOLDERS = re.compile(r"(?<![\w:/.\\~-])(?:~?/|[A-Za-z]:[\\/])(?:[^\s/\\]+(?: [^\s/\\,;:]+)?[\\/])+")


def short_name(name: str | PurePath) -> str:
    """A hub name or a relative path as it is; of any other path, only the last part."""
    text = str(name)
    path = PureWindowsPath(text)  # knows both separators
    if not (path.anchor or text.startswith(("~", ".."))):
        return text
    return f"{path.parent.name}/model" if path.name == "model" and path.parent.name else path.name or text


def distinct_names(names: Sequence[str]) -> list[str]:
    """Short names, with the folder above for those that would read alike: `calls/test.csv`, `news/test.csv`."""
    short = [short_name(name) for name in names]
    return [
        "/".join(re.split(r"[\\/]+", name.rstrip("\\/"))[-2 - brief.count("/") :])
        if short.count(brief) > names.count(name) and brief != name
        else brief
        for name, brief in zip(names, short, strict=True)
    ]


def without_folders(sentence: str) -> str:
    return _FOLDERS.sub("", sentence)


def is_hub_name(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name)) and not Path(name).exists()


def clipped(text: object, limit: int) -> str:
    whole = str(text)
    return whole if len(whole) <= limit else f"{whole[:limit]}… ({len(whole) - limit:,} more characters)"


def count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def listed(names: list[str]) -> str:
    shown = [clipped(name, 60) for name in names[:4]] + ([f"{len(names) - 4:,} more"] if names[4:] else [])
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def duration(seconds: Seconds) -> str:
    if seconds < 120:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.1f} hours"


def setting_values(settings: Mapping[str, object]) -> list[tuple[str, str]]:
    """Without the options that are unset or switched off."""
    chosen = {name: value for name, value in settings.items() if value is not None and value is not False}
    return [(name.replace("_", " "), _value(value)) for name, value in chosen.items()]


def _value(value: object) -> str:
    if value is True:
        return "yes"
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, Mapping):
        return ", ".join(f"{name}: {text}" for name, text in setting_values(value))
    if isinstance(value, list | tuple):
        return ", ".join(map(_value, value))
    return without_folders(short_name(str(value)))
