"""The result of `check` on a terminal: what was read, how much there is, what is wrong, and the verdict."""

import json
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from eartune.audio.clip import short_path
from eartune.cli.terminal import out, printable, show
from eartune.data.audit.listing import counted, grouped
from eartune.options import Seconds
from eartune.report.curves import round_step
from eartune.results.check import CheckResult, Finding, problem_json

MAX_BINS = 10
MAX_CLASSES = 20
MAX_NAMED = 4  # formats or languages in one line
BAR_WIDTH = 32
CELL_WIDTH = 36
COLOURS = {"error": "red", "warning": "yellow"}


def show_check(result: CheckResult) -> None:
    show(short_path(result.data), "bold")
    _show_facts(result)
    if result.usable:
        _show_samples(result._profile.samples)
        if result.labels:
            _show_classes(result.labels)
        else:
            _show_durations(result._profile.lengths)
    show_problems(result.problems, out)
    _show_verdict(result)


def show_check_json(result: CheckResult) -> None:
    """`result.to_json()`, a problem at a time: a million of them as one string would take a gigabyte."""
    encode = json.JSONEncoder(allow_nan=False).encode
    print(encode(replace(result, problems=[]).to_json()).removesuffix("]}"), end="")  # problems come last
    for place, problem in enumerate(result.problems):
        print(", " if place else "", encode(problem_json(problem)), sep="", end="")
    print("]}")


def show_problems(problems: Iterable[Finding], console: Console) -> None:
    for group in grouped(problems):
        console.print()
        console.print(group.title, style=f"bold {COLOURS[group.severity]}")
        for line, is_advice in group.lines():
            console.print(printable(line), style="cyan" if is_advice else None)


def _show_facts(result: CheckResult) -> None:
    profile = result._profile
    columns = [role if role == name else f'{role} from "{name}"' for role, name in result.columns.items()]
    rows = f"{result.rows:,}" if result.complete else f"the first {result.rows:,} of a stream"
    facts = {
        "Layout": result.layout + (f", its {result.split} split" if result.split else ""),
        "Columns": ", ".join(columns),
        "Rows": rows + (f", of which {result.usable:,} can be used" if result.usable < result.rows else ""),
    }
    if profile.formats:
        formats = {_format_name(*key): count for key, count in profile.formats.items()}
        facts["Audio"] = f"{_duration(result.seconds)}; {_shares(formats)}"
        facts["Speakers"] = _speakers(profile.speakers, result.seconds)
    elif result.usable:
        least, median, most = np.percentile(profile.lengths, [0, 50, 100])
        facts["Texts"] = f"{least:,.0f} to {most:,.0f} characters, median {median:,.0f}"
    facts["Languages"] = _shares(profile.languages)
    if labelled := result.model_labelled:
        real = result.usable - labelled
        facts["Labels"] = f"{labelled:,} model-labelled, by {_shares(profile.labellers)}; {real:,} real"
    facts["Model"] = result.model or ""
    facts["Compared"] = "; ".join(
        f"{short_path(other.data)} ({counted(other.rows, 'row')})" for other in result.compared
    )
    for name, fact in facts.items():
        if fact:
            out.print(Text.assemble((f"  {name:<11}", "dim"), printable(fact)))


def _speakers(seconds: dict[str, Seconds], total: Seconds) -> str:
    if not seconds:
        return "not named"
    text, nameless = f"{len(seconds):,}", total - math.fsum(seconds.values())
    if len(seconds) > 1:
        text += f"; the most heard has {max(seconds.values()) / total:.0%} of the audio"
    return text + (f"; {_duration(nameless)} without a name" if nameless > 0.05 else "")


def _show_samples(samples: list[dict[str, Any]]) -> None:
    rows: list[dict[str, Any]] = [
        row | {"audio": _audio_name(row), "seconds": row["seconds"] and f"{row['seconds']:.2f}"}
        for row in samples
    ]
    lines = [""] * (len(rows) + 1)
    for name in ("line", "audio", "channel", "seconds", "speaker", "label", "pair"):
        values = [row.get(name) for row in rows]
        if any(value is not None for value in values):
            cells = [name, *(_cell("" if value is None else str(value), CELL_WIDTH) for value in values)]
            width = max(map(cell_len, cells))
            pad = str.rjust if name in ("line", "channel", "seconds") else set_cell_size
            lines = [f"{line}  {pad(cell, width)}" for line, cell in zip(lines, cells, strict=True)]
    room = max(out.width - len(lines[0]) - 2, CELL_WIDTH)
    _show_title("Sample rows")
    show(f"{lines[0]}  text", "dim")
    for line, row in zip(lines[1:], rows, strict=True):
        show(f"{line}  {_cell(row['text'], room)}")


def _show_durations(seconds: NDArray[np.float64]) -> None:
    _show_title(
        "Durations", f"{seconds.min():.2f} to {seconds.max():.2f} s, median {np.median(seconds):.2f} s"
    )
    # A few very long clips get a bin of their own, so that they do not squeeze the others into one.
    lower, upper = np.percentile(seconds, [25, 75])
    top = seconds[seconds <= max(upper + 5 * (upper - lower), 2 * upper)].max()
    step = round_step(max((top - seconds.min()) / (MAX_BINS - 1), 0.1))
    bins = np.ceil(seconds / step - 1e-9).astype(int)  # a bin holds its upper edge, as a 30 s limit does
    first, last = int(bins.min()), math.ceil(top / step - 1e-9)
    counts = np.bincount(np.minimum(bins, last + 1) - first)
    digits = max(0, -math.floor(math.log10(step)))
    edges = [f"{edge * step:.{digits}f}" for edge in range(first - 1, last + 1)]
    width = len(edges[-1])
    names = [f"{low:>{width}} to {high:>{width}} s" for low, high in pairwise(edges)]
    names.append(f"over {edges[-1]} s".rjust(len(names[0])))
    if len(counts) > 1:
        _show_bars(list(zip(names, counts.tolist(), strict=False)))


def _show_classes(labels: dict[str, int]) -> None:
    share = max(labels.values()) / sum(labels.values())
    _show_title("Classes", f"{len(labels):,}; always giving the largest is right for {share:.0%} of the rows")
    classes = [(_cell(label, CELL_WIDTH), count) for label, count in labels.items()]
    _show_bars(classes[:MAX_CLASSES])
    if rest := classes[MAX_CLASSES:]:
        show(f"  And {len(rest):,} more, the smallest with {counted(rest[-1][1], 'row')}.", "dim")


def _show_bars(bars: list[tuple[str, int]]) -> None:
    width, most = max(cell_len(name) for name, _ in bars), max(count for _, count in bars)
    mark = "▇" if out.encoding.startswith("utf") else "#"
    for name, count in bars:
        figures = f"  {set_cell_size(name, width)}  {count:>{len(f'{most:,}')},}"
        bar = f"  {mark * math.ceil(BAR_WIDTH * count / most)}" if count else ""
        out.print(Text.assemble(figures, (bar, "blue")))


def _show_verdict(result: CheckResult) -> None:
    counts = Counter(problem.severity for problem in result.problems)
    show()
    if result.passed:
        found = f"No errors, {counted(counts['warning'], 'warning')}" if counts else "No problems"
        show(f"{found}: ready to train.", "bold green")
    else:
        warnings = f" and {counted(counts['warning'], 'warning')}" if counts["warning"] else ""
        advice = "Mend the errors" + (
            ", or train with --skip-bad to leave their rows out" if result.usable else ""
        )
        show(f"{counted(counts['error'], 'error')}{warnings}. {advice}.", "bold red")
    if result.model is None and result.usable:
        show(
            "Add --model to find the rows that a model cannot learn from, such as those too long for it.",
            "dim",
        )


def _show_title(title: str, detail: str = "") -> None:
    out.print(Text.assemble("\n", (title, "bold"), f"  {detail}" if detail else ""))


def _audio_name(row: dict[str, Any]) -> str | None:
    if row["audio"] is None:
        return None
    name = PurePath(row["audio"]).name
    return f"{name} at {row['start']:.1f} s" if row.get("start") else name


def _cell(text: str, width: int) -> str:
    text = printable(" ".join(text.split()))
    return text if cell_len(text) <= width else set_cell_size(text, width - 3) + "..."


def _format_name(rate: int, channels: int) -> str:
    return f"{rate / 1000:g} kHz " + {1: "mono", 2: "stereo"}.get(channels, f"in {channels} channels")


def _shares(counts: dict[str, int]) -> str:
    if len(counts) == 1:
        return next(iter(counts))
    named = [f"{name} ({count:,})" for name, count in islice(counts.items(), MAX_NAMED)]
    return ", ".join(named) + (f" and {len(counts) - len(named):,} more" if len(counts) > len(named) else "")


def _duration(seconds: Seconds) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:,.2f} hours"
    return f"{seconds / 60:.1f} minutes" if seconds >= 60 else f"{seconds:.1f} seconds"
