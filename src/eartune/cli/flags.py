"""Declared options as the flags of a command."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from eartune.options import Option, flag, options_of
from eartune.options.declaration import REQUIRED
from eartune.options.keywords import our_name
from eartune.options.shared import SECTIONS

ModelArgument = Annotated[str, typer.Argument(help="A hub name, a transformers folder, a run or an export.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]


def with_flags(job: str, command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` a flag for each option of `job`. It ends in `json, **keywords`, and gets those that are set."""
    *own, json, _ = inspect.signature(command).parameters.values()
    options, named = options_of(job), {parameter.name for parameter in own}
    # By section, and in each the command's own options before those that it shares.
    ordered = sorted(
        options.values(), key=lambda option: ((None, *SECTIONS).index(option.section), len(option.jobs))
    )
    added = [_parameter(option, "config" in options) for option in ordered if option.name not in named]

    @functools.wraps(command)
    def call(**values: Any) -> None:
        command(**{name: value for name, value in values.items() if value is not None})

    call.__signature__ = inspect.Signature([*own, *added, json.replace(kind=json.KEYWORD_ONLY)])  # type: ignore[attr-defined]
    return call


@contextmanager
def suggesting(job: str | None) -> Iterator[None]:
    """Around parsing, so that an unknown flag from another tool is answered with ours."""
    try:
        yield
    except Exception as error:  # typer keeps the class of this error private
        given = getattr(error, "option_name", "").lstrip("-").replace("-", "_")
        if meant := our_name(given, options_of(job or "")):
            vars(error)["possibilities"] = [flag(meant)]
        raise


def _parameter(option: Option, has_config: bool) -> inspect.Parameter:
    kind, names = option.parsed_as, flag(option.name)
    if kind is bool and has_config:
        names += "/" + (option.off_flag or flag(f"no_{option.name}"))
    described = typer.Option(
        names,
        help=option.help + " May be repeated." * option.repeatable,
        metavar=option.metavar or {int: "N", float: "X", str: "TEXT"}.get(kind),
        rich_help_panel=option.section,
    )
    hint: Any = (list[kind] if option.repeatable else kind) | None  # type: ignore[valid-type]
    default = option.default if option.default is REQUIRED or kind is str else None
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[hint, described]
    )
