"""Declared options as the keywords of a Python function."""

import difflib
import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any, TypeVar, cast

from eartune.errors import OptionError
from eartune.options.declaration import REQUIRED, Option, Options, options_of

Function = TypeVar("Function", bound=Callable[..., Any])

# As transformers, PEFT, openai-whisper and faster-whisper have them. Spelling alone would suggest another option.
_OTHER_NAMES = {
    "lr": "learning_rate",
    "epochs": "num_train_epochs num_epochs max_epochs",
    "max_steps": "steps num_steps",
    "batch_size": "per_device_train_batch_size per_device_eval_batch_size",
    "eval_every": "eval_steps",
    "save_every": "save_steps",
    "patience": "early_stopping_patience",
    "out": "output output_dir out_dir",
    "model": "model_name model_id model_name_or_path base_model",
    "data": "dataset train_dataset",
    "eval": "eval_dataset validation",
    "precision": "fp16 bf16 dtype torch_dtype compute_type",
    "lora_rank": "r lora_r rank",
    "beams": "num_beams beam_size",
    "words": "word_timestamps return_timestamps",
    "prompt": "initial_prompt",
    "format": "output_format response_format",
    "sampling_rate": "sr",
}


def takes_options(job: str, *groups: type[Options]) -> Callable[[Function], Function]:
    """Make a function's `**keywords` the options of `job`, or those of them that are in `groups`.

    Its signature and docstring list them. It receives those that the caller gave, checked; `None` is not given.
    """
    options = {
        name: option
        for name, option in options_of(job).items()
        if not groups or any(name in group.declared for group in groups)
    }

    def decorate(function: Function) -> Function:
        written = inspect.signature(function)
        *own, _ = written.parameters.values()
        added = {name: option for name, option in options.items() if name not in written.parameters}
        signature = written.replace(parameters=[*own, *(_parameter(each, job) for each in added.values())])

        @functools.wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            for name, value in list(keywords.items()):
                require_known(name, signature.parameters)
                if name not in added:
                    continue
                is_absent = value is None or (value is False and _is_open(added[name], job))
                if is_absent and added[name].default is not REQUIRED:
                    del keywords[name]
                else:
                    added[name].check(value)
            signature.bind(*arguments, **keywords)
            return function(*arguments, **keywords)

        checked.__signature__ = signature  # type: ignore[attr-defined]
        listing = "".join(f"\n    {name}: {option.help}" for name, option in options.items())
        checked.__doc__ = f"{inspect.getdoc(function) or ''}\n\nOptions:{listing}"
        return cast(Function, checked)

    return decorate


def require_known(name: str, known: Collection[str], place: str = "There") -> None:
    if name not in known:
        meant = our_name(name, known) or next(iter(difflib.get_close_matches(name, list(known), 1)), None)
        advice = f" Did you mean {meant}?" if meant else ""
        raise OptionError(f"{place} is no option named {name!r}.{advice}")


def our_name(name: str, known: Collection[str]) -> str | None:
    """The known option that other tools call `name`."""
    return next(
        (ours for ours, theirs in _OTHER_NAMES.items() if ours in known and name in theirs.split()), None
    )


def _is_open(option: Option, job: str) -> bool:
    """Whether `None` and `False` leave it to a config file, and not to its default."""
    return "config" in options_of(job) and option.parsed_as is not bool


def _parameter(option: Option, job: str) -> inspect.Parameter:
    default, hint = (None, option.type | None) if _is_open(option, job) else (option.default, option.type)
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=hint)
