"""Results on standard output; notes and progress on standard error. Users' text is never markup."""

import json
import logging
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from eartune import progress

PLAIN_LINE_EVERY = 15.0  # seconds
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that a transcript cannot drive the terminal."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def show(text: str = "", style: str | None = None) -> None:
    out.print(printable(text), style=style)


def show_json(value: object) -> None:
    """One JSON value on one line."""
    in_utf8 = (sys.stdout.encoding or "").lower().replace("-", "") == "utf8"
    text = json.dumps(value, ensure_ascii=not in_utf8, allow_nan=False)
    # JSON itself escapes only the first 32 control characters.
    print(_CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def show_error(message: str) -> None:
    if not is_main_process():  # the first process has the same to say, unless it is the one that was lost
        message = f"(process {os.environ['RANK']}) " + message.partition("\n")[0]
    err.print(printable(f"Error: {message}"), style="red")


def is_main_process() -> bool:
    return os.environ.get("RANK", "0") == "0" or os.environ.get("WORLD_SIZE", "1") == "1"


@contextmanager
def attached() -> Iterator[None]:
    """Show the jobs' notes and progress. Of several processes, only the first speaks."""
    handler, level = _Notes(), progress.logger.level
    if is_main_process():
        progress.logger.addHandler(handler)
        progress.logger.setLevel(logging.INFO)
    try:
        with progress.shown_on((_Bars() if err.is_terminal else _lines) if is_main_process() else None):
            yield
    finally:
        progress.logger.removeHandler(handler)
        progress.logger.setLevel(level)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            err.print(printable(f"Warning: {record.getMessage()}"), style="yellow")
        else:
            err.print(printable(record.getMessage()))


class _Bars:
    """Nested tasks share one live display."""

    def __init__(self) -> None:
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TaskProgressColumn(),
            TextColumn("{task.fields[detail]}", markup=False),
            TimeRemainingColumn(),
            console=err,
            transient=True,
            refresh_per_second=2,
            speed_estimate_period=600,
            redirect_stdout=out.is_terminal,
        )

    @contextmanager
    def __call__(self, title: str, total: float | None, done: float) -> Iterator[progress.Advance]:
        self.bars.start()
        bar = self.bars.add_task(printable(title), total=total, completed=int(done), detail="")

        def advance(amount: float = 1, detail: str = "") -> None:
            self.bars.update(bar, advance=amount, detail=printable(detail))

        try:
            yield advance
        finally:
            self.bars.remove_task(bar)
            if not self.bars.tasks:
                self.bars.stop()


@contextmanager
def _lines(title: str, total: float | None, done: float) -> Iterator[progress.Advance]:
    began = last_line = time.monotonic()
    done_at_start, has_spoken = done, False

    def advance(amount: float = 1, detail: str = "") -> None:
        nonlocal done, last_line, has_spoken
        done += amount
        now = time.monotonic()
        at_an_end = bool(detail) and (not has_spoken or done == total)
        if done > done_at_start and (at_an_end or now - last_line >= PLAIN_LINE_EVERY):
            parts = [f"{title} {done:.0f}" + (f"/{total:.0f}" if total else ""), detail]
            if total:
                left = round(max(total - done, 0) * (now - began) / (done - done_at_start))
                parts.append(f"{left // 3600}:{left // 60 % 60:02d}:{left % 60:02d} left")
            err.print(printable("  ".join(filter(None, parts))))
            last_line, has_spoken = now, True

    yield advance
