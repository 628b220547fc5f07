"""Fitting a Whisper's language, case and suppression lists to the training data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from eartune.audio.decode import load
from eartune.data.example import Example
from eartune.errors import OptionError
from eartune.families.whisper.languages import language_code, language_name
from eartune.families.whisper.prompts import Prompts
from eartune.families.whisper.transcriber import Transcriber, pad_to_window
from eartune.families.whisper.windows import FULL_WINDOW
from eartune.options import SAMPLING_RATE, TrainSettings
from eartune.progress import note, warn

LISTENED_WINDOWS = 4
SURE_SHARE = 0.7


def settle_language(
    transcriber: Transcriber, examples: Sequence[Example], settings: TrainSettings
) -> TrainSettings:
    """Name the language of rows that have none, and find a stand-in for each one that Whisper lacks."""
    prompts = transcriber.prompts
    if refusal := prompts.refusal(settings.language, settings.task, may_stand_in=True):
        raise OptionError(refusal)
    examples = [_as_labelled(example, prompts) if example.label_ids else example for example in examples]
    unnamed = [example for example in examples if not example.language]
    # Where every row names its own, the model's earlier language gives way to theirs.
    language = (
        language_code(settings.language) if settings.language else prompts.language if unnamed else None
    )
    if language is None and unnamed:
        language, share = _listen(transcriber, unnamed)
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
    for code, rows in by_language.items():
        if prompts.lacks(code):
            stand_in, _ = _listen(
                transcriber, rows, avoiding=[*by_language, *prompts.record.stand_ins.values()]
            )
            prompts.record.stand_ins[code] = stand_in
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


def _listen(
    transcriber: Transcriber, examples: Sequence[Example], avoiding: Sequence[str] = ()
) -> tuple[str, float]:
    """The likeliest language over windows filled from different parts of the data, and its probability."""
    total = np.zeros(len(transcriber.prompts.languages))
    places = np.array_split(np.arange(len(examples)), min(LISTENED_WINDOWS, len(examples)))
    for part in places:
        clips: list[Any] = []
        for example in (examples[place] for place in part):
            if sum(map(len, clips)) >= FULL_WINDOW * SAMPLING_RATE / 2:
                break
            if example.audio is not None:
                clips.append(load(example.audio))
        encoded = transcriber.encode(pad_to_window([np.concatenate(clips)], FULL_WINDOW))
        total += transcriber.language_probabilities(encoded, 1)[0].cpu().numpy()
    shares = dict(zip(transcriber.prompts.languages, total / len(places), strict=True))
    best = max([code for code in shares if code not in avoiding] or shares, key=lambda code: shares[code])
    return best, float(shares[best])


def is_all_capitals(examples: Sequence[Example]) -> bool:
    cased = [example.text for example in examples if example.text.lower() != example.text.upper()]
    # A stray "<unk>" or "[noise]" does not make a corpus mixed-case, nor do acronyms make Chinese upper-case.
    return len(cased) * 2 > len(examples) and sum(text.isupper() for text in cased) >= 0.9 * len(cased)


def allow_what_is_taught(prompts: Prompts, examples: Sequence[Example]) -> None:
    """Stock Whisper never writes quotes, brackets or nothing at all. It must, if the transcripts do."""
    used: set[int] = set()
    first: set[int] = set()
    for example in examples:
        tokens = prompts.spell(example.text)
        used.update(tokens)
        first.add(tokens[0] if tokens else prompts.end)
    prompts.suppressed = [token for token in prompts.suppressed if token not in used]
    prompts.suppressed_first = [token for token in prompts.suppressed_first if token not in first]


def write_generation_config(prompts: Prompts, model: Any) -> None:
    """Make plain `generate` use the same prefix and suppression as eartune."""
    generation = model.generation_config
    generation.decoder_start_token_id, generation.no_timestamps_token_id = (
        prompts.start,
        prompts.no_timestamps,
    )
    generation.eos_token_id = generation.pad_token_id = prompts.end
    generation.is_multilingual = prompts.multilingual
    generation.suppress_tokens = prompts.suppressed or None
    generation.begin_suppress_tokens = prompts.suppressed_first or None
    generation.max_length = prompts.max_tokens
    generation.forced_decoder_ids = None
    # transformers rebuilds a generation config that it derived itself, and would lose all of the above.
    generation._from_model_config = False
    if prompts.multilingual:
        generation.lang_to_id = {f"<|{code}|>": token for code, token in prompts.languages.items()}
        generation.task_to_id = dict(prompts.tasks)
        generation.language = prompts.record.stand_ins.get(prompts.language or "", prompts.language)
        generation.task = prompts.task
    for stale in ("forced_decoder_ids", "suppress_tokens", "begin_suppress_tokens"):
        if getattr(model.config, stale, None) is not None:
            setattr(model.config, stale, None)
    prompts.record.write(model.config)
