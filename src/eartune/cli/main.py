"""The `eartune` command."""

import io
import os
import sys
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from eartune import __version__
from eartune.cli import terminal
from eartune.cli.flags import suggesting, with_flags
from eartune.errors import EartuneError

# Each is a module of this package with a function named `command`, which imports its job when it runs.
COMMANDS = (
    "demo",
    "check",
    "train",
    "evaluate",
    "score",
    "transcribe",
    "label",
    "classify",
    "segment",
    "export",
    "serve",
)


class _Command(TyperCommand):
    def get_params(self, context: Any) -> list[Any]:
        return _without_python_types(super().get_params(context))

    def parse_args(self, context: Any, arguments: list[str]) -> list[str]:
        with suggesting(self.name):
            return super().parse_args(context, arguments)


class _Group(TyperGroup):
    def get_params(self, context: Any) -> list[Any]:
        return _without_python_types(super().get_params(context))


def _without_python_types(parameters: list[Any]) -> list[Any]:
    """typer's --help would show `<bool>` beside each switch, and `<str>` beside each argument."""
    for parameter in parameters:
        if parameter.param_type_name == "argument" or parameter.is_flag:
            parameter.display_type_rich = lambda ctx: None
    return parameters


def build_app(commands: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(cls=_Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback(invoke_without_command=True)
    def root(version: bool = typer.Option(False, "--version", help="Show the version and exit.")) -> None:
        """From your own recordings and transcripts to a fine-tuned, scored, deployable model."""
        if version:
            print(f"eartune {__version__}")
            raise typer.Exit

    for name in commands:
        app.command(name, cls=_Command)(with_flags(name, import_module(f"eartune.cli.{name}").command))
    return app


def run(arguments: list[str]) -> int:
    """Run one command line and give its exit status."""
    named = tuple(name for name in arguments[:1] if name in COMMANDS)
    with terminal.attached():
        try:
            build_app(named or COMMANDS)(arguments, prog_name="eartune")
        except SystemExit as stop:
            return int(stop.code or 0)
        except EartuneError as error:
            terminal.show_error(str(error))
            return error.exit_code
        except BrokenPipeError:
            # The reader, `head` for one, has what it wanted; Python would complain again on flushing.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as error:
            terminal.show_error(f"{error.filename}: {error.strerror}." if error.filename else str(error))
            return 2
    return 0


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A file or a pipe gets UTF-8 in any locale. A console that lacks a letter is no reason to fail.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    sys.exit(run(sys.argv[1:]))
