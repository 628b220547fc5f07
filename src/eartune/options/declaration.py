"""How an option is declared: `name: Annotated[type, Option(...)] = default`, in a dataclass of `Options`."""

import inspect
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self, get_args

from eartune.errors import OptionError
from eartune.progress import warn

REQUIRED = inspect.Parameter.empty


class Ability(NamedTuple):
    trait: str  # the property of `families.predictor.Traits` that says whether a model has it
    holders: str  # completes "It is for ..."


class _Traits(Protocol):
    @property
    def family(self) -> str: ...


@dataclass(frozen=True)
class Option:
    help: str
    metavar: str = ""  # DATA, MODEL, DIR and FILE also say that the value may be a path
    jobs: tuple[str, ...] = ()  # that take it; unless given, those of its class
    section: str | None = None  # of --help; unless given, that of its class
    repeatable: bool = False
    off_flag: str | None = None  # overrides a switch in a config file; unless given, --no-NAME

    # A number must be above 0 unless `allow_zero`, and whole if its type is int.
    choices: tuple[str, ...] = ()
    allow_zero: bool = False
    at_most: float = math.inf
    below: float = math.inf

    # A model that lacks the ability refuses the option. `only_warns_in` is for the jobs in which a release
    # let it pass, so a new option leaves it out.
    needs: Ability | Mapping[str, Ability] | None = None  # one for each value, where they differ
    only_warns_in: tuple[str, ...] = ()

    rival: str | None = None  # another way to say the same thing, which this one overrides in a config file
    implies: str | None = None  # a switch; turning that off also overrides this in a config file
    may_change: bool = False  # a training setting that a resumed run may be given anew
    in_older_runs: Any = None  # a setting's value in runs that began before it existed, if not the default
    stored: bool = False  # in run.json's `options`; its `settings` hold all of `TrainSettings`

    # From the annotated field.
    name: str = ""
    type: Any = None
    default: Any = REQUIRED

    @property
    def is_path(self) -> bool:
        return self.metavar in ("DATA", "MODEL", "DIR", "FILE")

    @property
    def parsed_as(self) -> Any:
        """What a word of the command line or of a config file becomes: bool, int, float or str."""
        kinds = set(get_args(self.type) or [self.type]) - {type(None)}
        return kinds.pop() if kinds in ({bool}, {int}, {float}) else str

    def is_default(self, value: object) -> bool:
        # Data may be a frame or an array, whose `==` gives no single answer.
        return value is None if self.default is None else value == self.default

    def check(self, value: Any) -> None:
        if value is None:
            return
        if self.choices and value not in self.choices:
            raise self._invalid(f"{value!r}. Choose from: {', '.join(self.choices)}.")
        if self.parsed_as not in (int, float):
            return
        is_number = isinstance(value, int | self.parsed_as) and not isinstance(value, bool)
        if not is_number or not 0 <= value < math.inf or (value == 0 and not self.allow_zero):
            kind = "whole number" if self.parsed_as is int else "number"
            raise self._invalid(
                f"{value!r}, and must be a {kind} {'of 0 or more' if self.allow_zero else 'above 0'}."
            )
        if value > self.at_most:
            raise self._invalid(f"{value}, and must be at most {self.at_most:,}.")
        if value >= self.below:
            raise self._invalid(f"{value}, and must be below {self.below:,}.")

    def _invalid(self, complaint: str) -> OptionError:
        return OptionError(f"{flag(self.name)} is {complaint}")


_DECLARED: list[Option] = []


class Options:
    """A frozen dataclass of options that one layer reads. A field without an `Option` is for eartune alone."""

    declared: ClassVar[dict[str, Option]] = {}

    def __init_subclass__(cls, jobs: tuple[str, ...] = (), section: str | None = None) -> None:
        cls.declared = {
            name: option for base in cls.__bases__ for name, option in vars(base)["declared"].items()
        }
        for name, hint in inspect.get_annotations(cls).items():
            for option in getattr(hint, "__metadata__", ()):
                cls.declared[name] = replace(
                    option,
                    name=name,
                    type=hint.__origin__,
                    default=getattr(cls, name, REQUIRED),
                    jobs=option.jobs or jobs,
                    section=option.section or section,
                )
                _DECLARED.append(cls.declared[name])

    def __post_init__(self) -> None:
        for name, option in self.declared.items():
            option.check(getattr(self, name))

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any], **fixed: Any) -> Self:
        """This class's share of a job's keywords."""
        own = {name: value for name, value in keywords.items() if name in cls.declared}
        for name, value in own.items():
            if isinstance(value, os.PathLike) and cls.declared[name].type == str | None:
                own[name] = os.fspath(value)
        return cls(**own | fixed)

    def given(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        values = {name: getattr(self, name) for name in self.declared}
        return {name: value for name, value in values.items() if not self.declared[name].is_default(value)}

    def require_applicable(self, traits: _Traits, job: str) -> None:
        """Refuse, or warn of, each given option that this model would otherwise ignore."""
        for name, value in self.given().items():
            option = self.declared[name]
            ability = option.needs.get(value) if isinstance(option.needs, Mapping) else option.needs
            if ability and not getattr(traits, ability.trait):
                said = f"{flag(name)} {value}" if option.choices else flag(name)
                message = f"{said} does not apply to this {traits.family} model. It is for {ability.holders}."
                if job not in option.only_warns_in:
                    raise OptionError(message)
                warn(message)


def options_of(job: str) -> dict[str, Option]:
    return {option.name: option for option in _DECLARED if job in option.jobs}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
