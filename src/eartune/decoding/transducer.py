"""A transducer's greedy and beam search, over many clips at once. A clip that has ended costs no more."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from eartune.decoding.hotwords import MOST_HOPEFUL, Bias, Match, likeliest
from eartune.decoding.words import Emission

# Nats below a clip's best hypothesis, past which another is dropped.
BEAM_WIDTH = 8.0
REACH = 3.0  # the credit that one token may bring a hotword

_Move: TypeAlias = tuple[int, float, int, float]  # a token and a duration, each with its log-probability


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
    match: Match | None = None
    is_hopeful: bool = False  # it is kept only for the hotword that it has begun


def started(network: Transducer, rules: TransducerRules, like: Tensor) -> tuple[Tensor, Tensor]:
    blank = torch.tensor([rules.blank], device=like.device)
    return network.advance(blank, like.new_zeros(1, rules.state_width))


def search(
    network: Transducer,
    clips: Sequence[Tensor],
    rules: TransducerRules,
    beams: int = 1,
    bias: Bias | None = None,
) -> list[tuple[Emission, ...]]:
    """Each clip is (frames, width). One beam is the greedy search.

    Only a clip's paths at its earliest frame take a step, so paths are compared, and merged, where they have heard
    the same audio.
    """
    prediction, state = started(network, rules, clips[0])
    live = {
        row: [_Path(0.0, 0, 0, (), prediction[0], state[0], match=bias and bias.spotter.start)]
        for row in range(len(clips))
    }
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
        size = logits.shape[1] - len(rules.durations)
        scores, waits = logits[:, :size].log_softmax(1), _waits(logits[:, size:], rules, beams)
        table = scores.cpu().numpy() if bias else np.empty((len(paths), 0), np.float32)
        for (row, _), path, tokens, own_waits, all_scores in zip(
            due, paths, _best(scores, beams), waits, table, strict=True
        ):
            moves = _moves(tokens, own_waits, rules)
            if bias:
                live[row] += _biased(path, moves, all_scores, own_waits, bias, rules, len(clips[row]))
            else:
                live[row] += [_moved(path, *move, rules, len(clips[row])) for move in moves]
        for row in list(live):
            live[row] = _pruned(live[row], beams, bias.spotter.preference.slack if bias else 0.0)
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


def _best(scores: Tensor, beams: int) -> list[list[tuple[int, float]]]:
    top_scores, places = (part.tolist() for part in scores.topk(min(beams, scores.shape[1])))
    return [list(zip(*row, strict=True)) for row in zip(places, top_scores, strict=True)]


def _waits(logits: Tensor, rules: TransducerRules, beams: int) -> list[list[tuple[int, float]]]:
    """For each row, its likeliest durations with their log-probabilities."""
    if not rules.durations:
        return [[(0, 0.0)]] * len(logits)
    return [
        [(rules.durations[place], score) for place, score in row]
        for row in _best(logits.log_softmax(1), beams)
    ]


def _moves(
    tokens: list[tuple[int, float]], waits: list[tuple[int, float]], rules: TransducerRules
) -> list[_Move]:
    floor = tokens[0][1] + waits[0][1] - BEAM_WIDTH
    moves = [(token, score, *wait) for token, score in tokens for wait in waits if score + wait[1] >= floor]
    return moves or [(rules.blank, 0.0, 1, 0.0)]  # for logits that are not numbers


def _biased(
    path: _Path,
    moves: list[_Move],
    scores: NDArray[np.float32],
    waits: list[tuple[int, float]],
    bias: Bias,
    rules: TransducerRules,
    frames: int,
) -> Iterator[_Path]:
    """The path's own moves, and those that go on with a hotword."""
    assert path.match
    own = {} if path.is_hopeful else dict.fromkeys(move[0] for move in moves)
    tried = likeliest(
        scores,
        moves[0][1] - bias.spotter.preference.slack - path.match.credit - REACH * bias.spotter.heaviest,
    )
    if path.match.credit and scores[rules.blank] > -BEAM_WIDTH - path.match.credit:
        tried[rules.blank] = float(scores[rules.blank])
    others = [(token, score, *wait) for token, score in tried.items() if token not in own for wait in waits]
    for move in others if path.is_hopeful else moves + others:
        step = bias.after(path.match, move[0])
        if move[0] in own or step.continues or (step.weight and not path.is_hopeful):
            match, earned = step.match, bias.spotter.paid(step)
            moved = _moved(path, *move, rules, frames)
            earned += bias.spotter.at_end(match) if moved.frame == frames else 0.0
            is_hopeful = move[0] not in own and not earned
            if not (is_hopeful and moved.frame == frames):
                yield moved._replace(score=moved.score + earned, match=match, is_hopeful=is_hopeful)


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


def _pruned(paths: list[_Path], beams: int, slack: float) -> list[_Path]:
    """The best first. Paths with one text at one frame are one hypothesis, timed by the likeliest of them."""
    if len(paths) == 1:
        return paths
    merged: dict[tuple[int, tuple[int, ...]], _Path] = {}
    for path in sorted(paths, key=lambda path: -path.score):
        key = (path.frame, tuple(emission.token for emission in path.emissions))
        if (same := merged.get(key)) is not None:
            score = float(np.logaddexp(same.score, path.score))
            path = same._replace(score=score, is_hopeful=same.is_hopeful and path.is_hopeful)
        merged[key] = path
    # A path that has heard less has paid for less, so each frame has a beam of its own.
    by_frame: dict[int, list[_Path]] = {}
    for path in sorted(merged.values(), key=lambda path: -path.score):
        by_frame.setdefault(path.frame, []).append(path)
    best = max(path.score for path in merged.values() if not path.is_hopeful)
    kept = []
    for own in by_frame.values():
        plain = [path for path in own if not path.is_hopeful and path.score >= best - BEAM_WIDTH][:beams]
        hopeful = (
            path._replace(is_hopeful=True)
            for path in own
            if _credit(path) and _hope(path) > best - slack and not any(path is each for each in plain)
        )
        kept += plain + heapq.nlargest(MOST_HOPEFUL, hopeful, _hope)
    return kept


def _credit(path: _Path) -> float:
    return path.match.credit if path.match else 0.0


def _hope(path: _Path) -> float:
    return path.score + _credit(path)
