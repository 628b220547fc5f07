"""Results as JSON."""

from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any


class Record:
    def to_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        return _fields_of(self)


class Measured:
    def to_json(self) -> dict[str, Any]:
        """What `--json` prints. It has no key for what was not measured."""
        return {name: value for name, value in _fields_of(self).items() if value is not None}


def _fields_of(record: Any) -> dict[str, Any]:
    return {
        field.name: _plain(getattr(record, field.name)) for field in fields(record) if field.name[0] != "_"
    }


def _plain(value: object) -> object:
    if is_dataclass(value):
        return value.to_json() if isinstance(value, Measured) else _fields_of(value)
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value
