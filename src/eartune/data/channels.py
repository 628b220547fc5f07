"""`--channel`, for the rows that name no channel of their own."""

from dataclasses import replace

from eartune.audio.channels import channel_choice, chosen_channels
from eartune.data.corpus import Corpus
from eartune.data.example import Example, Problem
from eartune.errors import OptionError, RowError
from eartune.options import DataOptions


def on_chosen_channels(corpus: Corpus, options: DataOptions) -> Corpus:
    """With `each`, a row becomes one for every channel of its recording."""
    if (choice := channel_choice(options.channel)) is None:
        return corpus
    if corpus.examples and corpus.examples[0].audio is None:
        raise OptionError(f"--channel is for recordings, and {corpus.name} holds only text.")
    examples, problems = [], list(corpus.problems)
    for example in corpus.examples:
        if example.audio is None:
            examples.append(example)
            continue
        try:
            clips = chosen_channels(example.audio, choice)
        except RowError as error:
            problems.append(Problem.of(error, example.file, example.line))
            continue
        examples += [replace(example, audio=clip) for clip in clips]
        if len(clips) > 1 and example.text:
            problems.append(_shared_transcript(example, len(clips)))
    return replace(corpus, examples=examples, problems=problems)


def _shared_transcript(example: Example, channels: int) -> Problem:
    return Problem.warning(
        example,
        "shared_transcript",
        f"With --channel each, the row's text is given to each of its {channels} channels.",
        "That suits microphones in one room. For the sides of a call, give each row a channel column, as "
        "`eartune segment --channel each` does.",
    )
