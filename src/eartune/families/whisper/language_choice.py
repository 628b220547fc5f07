"""Choosing the language that Whisper is trained in."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from torch import Tensor

from eartune.audio.clip import Samples
from eartune.audio.decode import load
from eartune.data.example import Example
from eartune.errors import DataError, OptionError
from eartune.families.whisper.languages import language_code, language_name
from eartune.families.whisper.prompts import Prompts
from eartune.families.whisper.windows import FULL_WINDOW
from eartune.options import SAMPLING_RATE, TrainSettings
from eartune.progress import note, warn

Detector = Callable[[Samples], Tensor]  # a clip's probability for each of `Prompts.languages`
DETECTION_WINDOWS = 4
SURE_SHARE = 0.7


def settle_language(
    prompts: Prompts, detect: Detector, examples: Sequence[Example], settings: TrainSettings
) -> TrainSettings:
    """Name the language of rows that have none, and find a stand-in for each one that Whisper lacks."""
    if refusal := prompts.refusal(settings.language, settings.task, may_stand_in=True):
        raise OptionError(refusal)
    examples = [_as_labelled(example, prompts) if example.label_ids else example for example in examples]
    unnamed = [example for example in examples if not example.language]
    # Where every row names its own, the model's earlier language gives way to theirs.
    language = (
        language_code(settings.language) if settings.language else prompts.language if unnamed else None
    )
    if language is None and unnamed:
        language, share = _likeliest(prompts, detect, unnamed)
        if share >= SURE_SHARE:
            note(f"The audio sounds like {language_name(language)}. If it is not, pass --language.")
        else:
            warn(
                f"The language is unclear; {language_name(language)} is the best guess, at {share:.0%}. "
                "Pass --language, or give a mixed corpus a `language` column."
            )

    by_language: dict[str, list[Example]] = {}
    for example in examples:
        by_language.setdefault(language_code(example.language or language or ""), []).append(example)
    # A token that is now taught its own language can no longer stand in for another.
    prompts.stand_ins = {code: used for code, used in prompts.stand_ins.items() if used not in by_language}
    for code, rows in by_language.items():
        if prompts.lacks(code):
            stand_in, _ = _likeliest(
                prompts, detect, rows, avoiding=[*by_language, *prompts.stand_ins.values()]
            )
            prompts.stand_ins[code] = stand_in
            warn(
                f"Whisper has no token for the language {code!r}, so that of {language_name(stand_in)}, which it "
                f"sounds most like, stands in. The model records this; in other tools, ask for {stand_in!r}."
            )
    if len(by_language) == 1:
        if language not in (None, *by_language):
            warn(
                f"Every row names the language {next(iter(by_language))!r}, which is used instead of --language."
            )
        (language,) = by_language
    tasks = {example.task or settings.task or prompts.task for example in examples}
    return replace(settings, language=language, task=tasks.pop() if len(tasks) == 1 else settings.task)


def _as_labelled(example: Example, prompts: Prompts) -> Example:
    language, task = prompts.named_in(example.label_ids or ())
    return replace(example, language=example.language or language, task=example.task or task)


def _likeliest(
    prompts: Prompts, detect: Detector, examples: Sequence[Example], avoiding: Sequence[str] = ()
) -> tuple[str, float]:
    """The likeliest language over windows filled from different parts of the data, and its probability."""
    total = np.zeros(len(prompts.languages))
    places = np.array_split(np.arange(len(examples)), min(DETECTION_WINDOWS, len(examples)))
    for part in places:
        clips: list[Samples] = [np.zeros(0, np.float32)]
        for example in (examples[place] for place in part):
            if sum(map(len, clips)) >= FULL_WINDOW * SAMPLING_RATE / 2:
                break
            if example.audio is not None:
                with suppress(DataError):  # a resumed run keeps the place of a recording that it has lost
                    clips.append(load(example.audio))
        total += detect(np.concatenate(clips)).cpu().numpy()
    shares = dict(zip(prompts.languages, total / len(places), strict=True))
    best = max([code for code in shares if code not in avoiding] or shares, key=lambda code: shares[code])
    return best, float(shares[best])
