"""Loss and validation curves from a run's metrics, as coordinates for an SVG of fixed size."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from eartune.results.scores import METRIC_NAMES

Point: TypeAlias = tuple[float, float]

MAX_POINTS = 160
WIDTH, HEIGHT = 520, 210
LEFT, RIGHT, TOP, BOTTOM = 46, 506, 14, 180


@dataclass(frozen=True)
class History:
    losses: list[Point]  # (step, loss)
    errors: list[Point]  # (step, validation error)


@dataclass(frozen=True)
class Chart:
    title: str
    points: list[Point]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    best: Point | None = None
    caption: str = ""


def read_history(path: Path) -> History:
    series: dict[str, dict[float, float]] = {"update": {}, "validation": {}}
    if path.is_file():
        with path.open(encoding="utf-8", errors="replace") as file:
            for line in file:
                try:
                    record = json.loads(line)
                    value = record["loss" if record["event"] == "update" else "error"]
                    if math.isfinite(value):
                        series[record["event"]][record["step"]] = value  # a resumed run repeats steps
                except (ValueError, KeyError, TypeError):
                    continue  # another kind of event, a skipped update, or the line that a kill cut short
    return History(sorted(series["update"].items()), sorted(series["validation"].items()))


def charts(
    history: History, metric: str | None, error_before: float | None, best_step: int | None
) -> list[Chart]:
    """`metric` names the validation error: "wer", "cer" or a classifier's."""
    last_step = max((step for step, _ in history.losses + history.errors), default=1)
    made = []
    if history.losses:
        per_point = math.ceil(len(history.losses) / MAX_POINTS)
        caption = f"mean of about {per_point} updates a point" if per_point > 1 else ""
        made.append(_chart("Training loss", _thinned(history.losses), last_step, "", None, caption))
    if history.errors and metric:
        of_speech = metric in ("wer", "cer")
        errors = history.errors
        if error_before is not None and errors[0][0] > 0:
            errors = [(0, error_before), *errors]
        points = [(step, 100 * (error if of_speech else 1 - error)) for step, error in errors]
        best = next((point for point in points if point[0] == best_step), None)
        title = f"Validation {METRIC_NAMES[metric if of_speech else 'macro_f1']}"
        caption = f"best checkpoint {best[1]:.1f}% at update {best[0]:,.0f}" if best else ""
        made.append(_chart(title, _thinned(points), last_step, "%", best, caption))
    return made


def _thinned(points: list[Point]) -> list[Point]:
    parts = np.array_split(np.asarray(points, np.float64), min(len(points), MAX_POINTS))
    return [(float(part[:, 0].mean()), float(part[:, 1].mean())) for part in parts]


def _chart(
    title: str, points: Sequence[Point], last_step: float, unit: str, best: Point | None, caption: str
) -> Chart:
    right = max(last_step, 1)
    highest = max(max(value for _, value in points), 1e-6)
    y_gap, x_gap = round_step(highest / 4), max(round_step(right / 6), 1)
    y_gaps = math.ceil(highest / y_gap)

    def place(step: float, value: float) -> Point:
        x = LEFT + (RIGHT - LEFT) * step / right
        return round(x, 1), round(BOTTOM - (BOTTOM - TOP) * max(value, 0) / (y_gaps * y_gap), 1)

    return Chart(
        title,
        [place(*point) for point in points],
        [(place(tick * x_gap, 0)[0], f"{tick * x_gap:,.0f}") for tick in range(int(right // x_gap) + 1)],
        [(place(0, tick * y_gap)[1], f"{tick * y_gap:g}{unit}") for tick in range(y_gaps + 1)],
        place(*best) if best else None,
        caption,
    )


def round_step(least: float) -> float:
    """The smallest of 0.1, 0.2, 0.5, 1, 2, 5 and so on that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least * (1 - 1e-9))
