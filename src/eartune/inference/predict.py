"""The one prediction path, for validation, `evaluate`, `transcribe`, `segment` and verifying exports."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from eartune.audio.clip import Clip, Samples
from eartune.audio.decode import stream
from eartune.data.example import Example
from eartune.errors import DataError, OptionError
from eartune.families.predictor import ChoosesWindow, Input, Predictor, Traits
from eartune.inference.ahead import map_ahead, one_ahead
from eartune.inference.batches import Batcher, length_of
from eartune.inference.recordings import stated_seconds
from eartune.longform.cutting import Piece, around_missed_speech, cut, pieces_of
from eartune.longform.dialogue import TURN_PAUSE
from eartune.longform.joining import Part, join, place
from eartune.longform.quiet import by_loudness, is_missing
from eartune.longform.voice import holds_speech
from eartune.options import DecodeOptions, Seconds
from eartune.prediction import Prediction
from eartune.progress import Advance, task, warn

POOL_SECONDS: Seconds = 240.0  # of audio sorted by length at once, rounded up to whole batches
PROMPT_POOL_SECONDS: Seconds = 45.0  # where someone waits for the first text
WORTH_RECUTTING: Seconds = 10.0
LEAST_GAIN = 0.25  # of the text of quiet speech, by which hearing it apart must lengthen the whole
LONGEST_UTTERANCE: Seconds = 15.0  # a recording that is no longer is heard once, as other tools hear it


class Decoded(NamedTuple):
    """One recording, piece by piece. A recording without speech has no parts."""

    parts: list[Part]
    error: DataError | None = None  # why its audio could not be read to the end


@dataclass
class _Pool:
    pieces: list[tuple[int, Piece]] = field(default_factory=list)  # each with its example's index
    ended: list[tuple[int, DataError | None]] = field(default_factory=list)  # examples with no more to come
    seconds: Seconds = 0.0
    longest: Seconds = 0.0


def predict(predictor: Predictor, examples: Sequence[Example], options: DecodeOptions) -> list[Prediction]:
    """A prediction for each example, in order. It depends on no other example, and on no batch size."""
    if predictor.traits.modality == "text":
        with task("Classifying", len(examples)) as advance:
            inputs = [Input(example, None) for example in examples]
            return Batcher(predictor, options).predict(inputs, lambda batch: advance(len(batch)))
    order = sorted(range(len(examples)), key=lambda index: -(examples[index].seconds or 0))
    results: dict[int, Prediction] = {}
    for index, decoded in zip(
        order, decode_recordings(predictor, [examples[at] for at in order], options), strict=True
    ):
        if decoded.error:
            where = examples[index].where
            raise DataError(f"{where}  {decoded.error}" if where else str(decoded.error)) from decoded.error
        results[index] = join(decoded.parts)
    return [results[index] for index in range(len(examples))]


def decode_recordings(
    predictor: Predictor,
    examples: Sequence[Example],
    options: DecodeOptions,
    sides: Mapping[Clip, Iterable[Samples]] | None = None,
    heard: Callable[[Part], None] | None = None,
) -> Iterator[Decoded]:
    """Each recording in turn, as soon as it is done. Two pools of audio are held, however much there is.

    `sides` has the samples of a dialogue's clips, which are cut into turns. `heard` is given each part in turn.
    """
    parts: defaultdict[int, list[Part]] = defaultdict(list)
    for found, ended in _decode_pools(predictor, examples, options, sides, is_prompt=heard is not None):
        for index, part in found:
            parts[index].append(part)
            if heard:
                heard(part)
        for index, error in ended:
            yield Decoded(parts.pop(index, []), error)


def decode_parts(predictor: Predictor, example: Example, options: DecodeOptions) -> Iterator[Part]:
    """One recording's parts as they come, for a caller that cannot keep them all."""
    for found, ended in _decode_pools(predictor, [example], options):
        yield from (part for _, part in found)
        for _, error in ended:
            if error:
                raise error


def with_window(
    predictor: Predictor, lengths: Sequence[Seconds | None], options: DecodeOptions
) -> DecodeOptions:
    """One choice for a whole job, so that no row's window depends on its batch."""
    if isinstance(predictor, ChoosesWindow):
        return replace(options, window=predictor.choose_window(lengths, options))
    return replace(options, window=None)


def require_usable(predictor: Predictor, examples: Sequence[Example], options: DecodeOptions) -> None:
    """For inputs that no audit has seen."""
    for example in examples:
        for problem in predictor.input_faults(example, options):
            message = f"{example.where}  {problem.message} {problem.fix}".strip()
            if problem.severity == "error":
                raise DataError(message)
            warn(message)


def _decode_pools(
    predictor: Predictor,
    examples: Sequence[Example],
    options: DecodeOptions,
    sides: Mapping[Clip, Iterable[Samples]] | None = None,
    is_prompt: bool = False,
) -> Iterator[tuple[list[tuple[int, Part]], list[tuple[int, DataError | None]]]]:
    if options.words and not predictor.traits.times_words:
        raise OptionError(
            "This model cannot time words. Leave out --words. Whisper, CTC and transducer models can, but not "
            "all of their exports: for an export, use the model that it was made from."
        )
    lengths = [example.seconds or stated_seconds(example.audio) for example in examples]
    batcher = Batcher(predictor, with_window(predictor, lengths, options))
    total = None if None in lengths else sum(filter(None, lengths))
    with task("Seconds decoded", total) as advance:
        for pool in one_ahead(_pools(examples, predictor.traits, batcher, sides, is_prompt)):
            found = list(_decode_pieces(batcher, examples, pool.pieces, advance))
            pool.pieces.clear()
            yield sorted(found, key=lambda pair: (pair[0], pair[1].offset)), pool.ended


def _decode_pieces(
    batcher: Batcher, examples: Sequence[Example], pieces: list[tuple[int, Piece]], advance: Advance
) -> Iterator[tuple[int, Part]]:
    inputs = [Input(examples[index], piece.samples) for index, piece in pieces]
    predictions = batcher.predict(inputs, lambda batch: advance(sum(map(length_of, batch))))
    again: list[tuple[int, Piece]] = []
    for (index, piece), prediction in zip(pieces, predictions, strict=True):
        if prediction.stopped and piece.is_cut and piece.seconds >= WORTH_RECUTTING:
            # All that was said after the decoder began to loop is missing. It seldom loops on shorter pieces.
            shorter = cut([piece.samples], piece.seconds * 2 / 3, piece.start)
            again += [
                (index, each) for each in shorter if each.seconds >= batcher.predictor.traits.min_seconds
            ]
        else:
            heard = batcher, examples[index], piece, prediction
            parts = _with_missed_speech(*heard) or _with_quiet_speech(*heard) or [place(piece, prediction)]
            yield from ((index, part) for part in parts)
    inputs = [Input(examples[index], piece.samples) for index, piece in again]
    for (index, piece), prediction in zip(again, batcher.predict(inputs, lambda batch: None), strict=True):
        yield index, place(piece, prediction)


def _with_missed_speech(
    batcher: Batcher, example: Example, piece: Piece, prediction: Prediction
) -> list[Part]:
    """A transducer can pass over whole sentences, most of all after a change of voice. Alone, it hears them."""
    is_passage = piece.is_cut or piece.seconds > LONGEST_UTTERANCE
    parts = around_missed_speech(piece, prediction.gaps) if prediction.gaps and is_passage else []
    parts = [part for part in parts if part.seconds >= batcher.predictor.traits.min_seconds]
    heard = _hear(batcher, example, parts)
    return (
        list(map(place, parts, heard))
        if sum(len(each.words) for each in heard) > len(prediction.words)
        else []
    )


def _with_quiet_speech(
    batcher: Batcher, example: Example, piece: Piece, prediction: Prediction
) -> list[Part]:
    """The piece heard again in parts, if its quiet speech gives words that the whole did not."""
    parts = [each for each in by_loudness(piece) if each[0].seconds >= batcher.predictor.traits.min_seconds]
    quiet = [part for part, is_quiet in parts if is_quiet]
    heard = dict(zip(quiet, _hear(batcher, example, quiet), strict=True))
    missing = sum(
        len(each.text)
        for each in heard.values()
        if not each.stopped and is_missing(each.text, prediction.text)
    )
    if not missing:
        return []
    loud = [part for part, is_quiet in parts if not is_quiet and holds_speech(part.samples)]
    heard |= zip(loud, _hear(batcher, example, loud), strict=True)
    # Otherwise the words were only heard differently, and with less context.
    is_gain = (
        sum(len(each.text) + 1 for each in heard.values()) - 1 - len(prediction.text) >= missing * LEAST_GAIN
    )
    return (
        [place(*each) for each in heard.items()]
        if is_gain and not any(each.stopped for each in heard.values())
        else []
    )


def _hear(batcher: Batcher, example: Example, pieces: Sequence[Piece]) -> list[Prediction]:
    return batcher.predict([Input(example, piece.samples) for piece in pieces], lambda batch: None)


def _pools(
    examples: Sequence[Example],
    traits: Traits,
    batcher: Batcher,
    sides: Mapping[Clip, Iterable[Samples]] | None = None,
    is_prompt: bool = False,
) -> Generator[_Pool, None, None]:
    def opened(example: Example) -> Iterable[Piece]:
        if example.audio is None:
            raise DataError("The row has no audio, and this is a speech model.")
        if sides is not None:
            return cut(sides[example.audio], traits.max_seconds, pause=TURN_PAUSE)
        return pieces_of(stream(example.audio), traits.max_seconds)

    # Rows that come longest first need no sorting, so one batch of them is a pool.
    in_order = all(
        one.seconds and one.seconds >= (two.seconds or math.inf) for one, two in pairwise(examples)
    )
    pool = _Pool()
    for index, pieces in enumerate(map_ahead(opened, examples, threads=min(8, os.cpu_count() or 1))):
        error = None
        try:
            for piece in pieces.result():
                if piece.seconds < traits.min_seconds:
                    continue
                is_full = pool.seconds >= POOL_SECONDS * batcher.scale or (in_order and not piece.is_cut)
                is_due = is_prompt and pool.seconds >= PROMPT_POOL_SECONDS * batcher.scale
                if is_due or (is_full and pool.pieces and len(pool.pieces) % batcher.rows(pool.longest) == 0):
                    yield pool
                    pool = _Pool()
                pool.pieces.append((index, piece))
                pool.seconds += piece.seconds
                pool.longest = max(pool.longest, piece.seconds)
        except DataError as failure:
            error = failure
        pool.ended.append((index, error))
    yield pool
