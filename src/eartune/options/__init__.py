"""Each option, declared once. Flags, keywords, config files, run.json and the rules for resuming follow."""

from eartune.options import commands, labelling, scoring, serving, steering
from eartune.options.declaration import Option, flag, options_of
from eartune.options.keywords import takes_options
from eartune.options.reading import DataOptions
from eartune.options.shared import TASKS, DecodeOptions, LoadOptions
from eartune.options.training import DEFAULT_SPEECH_MODEL, DEFAULT_TEXT_MODEL, RunOptions, TrainSettings
from eartune.options.values import SAMPLING_RATE, Data, Hotword, PathLike, Seconds

__all__ = [
    "DEFAULT_SPEECH_MODEL",
    "DEFAULT_TEXT_MODEL",
    "SAMPLING_RATE",
    "TASKS",
    "Data",
    "DataOptions",
    "DecodeOptions",
    "Hotword",
    "LoadOptions",
    "Option",
    "PathLike",
    "RunOptions",
    "Seconds",
    "TrainSettings",
    "commands",
    "flag",
    "labelling",
    "options_of",
    "scoring",
    "serving",
    "steering",
    "takes_options",
]
