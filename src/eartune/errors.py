"""Everything eartune raises on purpose. A message says where, what and how to mend it."""

from importlib import import_module
from types import ModuleType


class EartuneError(Exception):
    """Base of all eartune's errors."""

    exit_code = 2  # unusable input or options


class OptionError(EartuneError):
    """An option has an impossible value, or does not go with the others."""


class DataError(EartuneError):
    """Rows, text or audio cannot be read or used."""


class RowError(DataError):
    """One row cannot be used. Its parts are kept apart, so that it can be listed among a manifest's problems."""

    def __init__(self, kind: str, message: str, fix: str = "") -> None:
        super().__init__(kind, message, fix)
        self.kind, self.message, self.fix = kind, message, fix  # as in `Problem`

    def __str__(self) -> str:
        return f"{self.message} {self.fix}".strip()


class BadRowsError(DataError):
    """The data was read, and some of its rows cannot be used."""

    exit_code = 1


class ModelError(EartuneError):
    """A model cannot be found, loaded or used for this job."""


class RunError(EartuneError):
    """Training began and could not finish."""

    exit_code = 1


class RunInterrupted(RunError):
    """Ctrl-C or SIGTERM stopped a run, and it was saved."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.exit_code = 128 + signal


class WriteError(RunError, OSError):
    """A file could not be written, and what was there before still is."""


class ExportError(EartuneError):
    """An export could not be written, or does not say what its source says."""

    exit_code = 1


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise OptionError(
            f"This needs {module}, which cannot be imported ({error}). "
            f'Install it from your eartune checkout with: pip install ".[{extra}]"'
        ) from error
