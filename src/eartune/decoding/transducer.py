"""A transducer's greedy and beam search, over many clips at once. A clip that has ended costs no more."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from eartune.decoding.words import Emission

# Nats below a clip's best hypothesis, past which another is dropped.
BEAM_WIDTH = 8.0


@dataclass(frozen=True)
class TransducerRules:
    blank: int
    durations: list[int]  # a TDT's, whose logits follow the vocabulary's; none for RNN-T
    most_symbols: int  # at one frame
    state_width: int
    frame_samples: int


class Transducer(Protocol):
    def advance(self, tokens: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        """The prediction network's outputs and states after (rows,) tokens. It starts from zeros and a blank."""

    def join(self, frames: Tensor, predictions: Tensor) -> Tensor:
        """(rows, vocabulary + durations) logits."""


class _Path(NamedTuple):
    score: float
    frame: int
    symbols: int  # written at this frame so far
    emissions: tuple[Emission, ...]
    # The prediction network's output and state: after the last token, or before it while that `is_unread`.
    prediction: Tensor
    state: Tensor
    is_unread: bool = False


def started(network: Transducer, rules: TransducerRules, like: Tensor) -> tuple[Tensor, Tensor]:
    blank = torch.tensor([rules.blank], device=like.device)
    return network.advance(blank, like.new_zeros(1, rules.state_width))


def search(
    network: Transducer, clips: Sequence[Tensor], rules: TransducerRules, beams: int = 1
) -> list[tuple[Emission, ...]]:
    """Each clip is (frames, width). One beam is the greedy search.

    Only a clip's paths at its earliest frame take a step, so paths are compared, and merged, where they have heard
    the same audio.
    """
    prediction, state = started(network, rules, clips[0])
    live = {row: [_Path(0.0, 0, 0, (), prediction[0], state[0])] for row in range(len(clips))}
    found: dict[int, tuple[Emission, ...]] = {}
    while live:
        due: list[tuple[int, _Path]] = []
        for row, paths in live.items():
            earliest = min(path.frame for path in paths)
            due += [(row, path) for path in paths if path.frame == earliest]
            live[row] = [path for path in paths if path.frame != earliest]
        paths = _read(network, [path for _, path in due])
        frames = torch.stack([clips[row][path.frame] for row, path in due])
        logits = network.join(frames, torch.stack([path.prediction for path in paths])).float()
        for (row, _), path, moves in zip(due, paths, _moves(logits, rules, beams), strict=True):
            live[row] += [_moved(path, *move, rules, len(clips[row])) for move in moves]
        for row in list(live):
            live[row] = _pruned(live[row], beams)
            if all(path.frame == len(clips[row]) for path in live[row]):
                found[row] = live.pop(row)[0].emissions
    return [found[row] for row in range(len(clips))]


def _read(network: Transducer, paths: list[_Path]) -> list[_Path]:
    unread = [place for place, path in enumerate(paths) if path.is_unread]
    if unread:
        states = torch.stack([paths[place].state for place in unread])
        tokens = torch.tensor([paths[place].emissions[-1].token for place in unread], device=states.device)
        for place, prediction, state in zip(unread, *network.advance(tokens, states), strict=True):
            paths[place] = paths[place]._replace(prediction=prediction, state=state, is_unread=False)
    return paths


def _moves(logits: Tensor, rules: TransducerRules, beams: int) -> list[list[tuple[int, float, int, float]]]:
    """For each row, its likeliest tokens with their durations, and the log-probabilities of both."""
    size = logits.shape[1] - len(rules.durations)
    scores, tokens = (part.tolist() for part in logits[:, :size].log_softmax(1).topk(min(beams, size)))
    waits = [[(0, 0.0)]] * len(logits)
    if rules.durations:
        best = logits[:, size:].log_softmax(1).topk(min(beams, len(rules.durations)))
        waits = [
            [(rules.durations[place], score) for score, place in zip(*row, strict=True)]
            for row in zip(*(part.tolist() for part in best), strict=True)
        ]
    return [
        [
            (token, score, *wait)
            for token, score in zip(own_tokens, own_scores, strict=True)
            for wait in own_waits
            if score + wait[1] >= own_scores[0] + own_waits[0][1] - BEAM_WIDTH
        ]
        or [(rules.blank, 0.0, 1, 0.0)]  # for logits that are not numbers
        for own_tokens, own_scores, own_waits in zip(tokens, scores, waits, strict=True)
    ]


def _moved(
    path: _Path,
    token: int,
    score: float,
    duration: int,
    wait_score: float,
    rules: TransducerRules,
    frames: int,
) -> _Path:
    is_written = token != rules.blank
    stays = is_written and not duration and path.symbols + 1 < rules.most_symbols
    end = min(path.frame + max(1, duration), frames)
    return _Path(
        path.score + score + wait_score,
        path.frame if stays else end,
        path.symbols + 1 if stays else 0,
        (*path.emissions, Emission(token, path.frame, end, score)) if is_written else path.emissions,
        path.prediction,
        path.state,
        is_written,
    )


def _pruned(paths: list[_Path], beams: int) -> list[_Path]:
    """The best first. Paths with one text at one frame are one hypothesis, timed by the likeliest of them."""
    if len(paths) == 1:
        return paths
    merged: dict[tuple[int, tuple[int, ...]], _Path] = {}
    for path in sorted(paths, key=lambda path: -path.score):
        key = (path.frame, tuple(emission.token for emission in path.emissions))
        if (same := merged.get(key)) is not None:
            path = same._replace(score=float(np.logaddexp(same.score, path.score)))
        merged[key] = path
    # A path that has heard less has paid for less, so each frame has a beam of its own.
    by_frame: dict[int, list[_Path]] = {}
    floor = max(path.score for path in merged.values()) - BEAM_WIDTH
    for path in merged.values():
        if path.score >= floor:
            by_frame.setdefault(path.frame, []).append(path)
    return [
        path for own in by_frame.values() for path in heapq.nlargest(beams, own, key=lambda path: path.score)
    ]
