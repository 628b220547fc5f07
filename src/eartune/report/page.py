"""report.html: one file that asks the network for nothing, at a bounded size for any data."""

import base64
import hashlib
import unicodedata
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from eartune import __version__
from eartune.report import caveats, curves, wording
from eartune.report.advice import headline, next_steps
from eartune.report.analysis import Report
from eartune.report.breakdown import breakdowns, commonest_edits, confusion
from eartune.report.retention import retention
from eartune.report.shown_rows import choose_rows
from eartune.report.sound import embed
from eartune.results.scores import METRIC_NAMES, ClassScores

CLASSES_SHOWN = 100


def write_page(path: Path, report: Report) -> None:
    style, script = (_asset(name) for name in ("report.css", "report.js"))
    page = _environment().get_template("report.html.jinja")
    html = page.render(
        # Only this style and this script may run, and nothing may be fetched, whatever a transcript holds.
        policy=f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "media-src data:; img-src data:; base-uri 'none'; form-action 'none'",
        style=Markup(style),
        script=Markup(script),
        **_contents(report),
    )
    path.write_text(html, encoding="utf-8", errors="replace", newline="\n")


def direction(text: object) -> str:
    """By most letters. A browser goes by the first, so a Latin name would turn an Arabic line round."""
    kinds = [unicodedata.bidirectional(character) for character in str(text)[:500]]
    return "rtl" if kinds.count("R") + kinds.count("AL") > kinds.count("L") else "ltr"


def _contents(report: Report) -> dict[str, Any]:
    history = curves.read_history(report.training.metrics) if report.training else curves.History([], [])
    first = report.analyses[0] if report.analyses else None
    before = first.other.scores.error if first and first.other and first.chose_checkpoint else None
    best_step = report.training.best_step if report.training else None
    rows = choose_rows(report.analyses)
    contents: dict[str, Any] = {
        "report": report,
        "first": first,
        "headline": headline(report),
        "steps": next_steps(report, history),
        "charts": curves.charts(history, first.this.scores.metric if first else None, before, best_step),
        "retention": retention(report),
        "settings": wording.setting_values(report.settings),
        "sides": ("Before", "After") if report.training else ("Other", "This"),
        "breakdowns": breakdowns(first) if first else [],
        "rows": list(zip(rows, embed(row.example.audio for row in rows), strict=True)),
    }
    if first and isinstance(scores := first.this.scores, ClassScores):
        weakest = sorted(scores.classes, key=lambda figures: figures.f1)[:CLASSES_SHOWN]
        contents |= {"confusion": confusion(first), "classes": weakest}
    elif first:
        contents["edits"] = commonest_edits(first)
    return contents


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("eartune.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(names=METRIC_NAMES, version=__version__, frame=curves, caveats=caveats)
    environment.filters.update(
        clipped=wording.clipped,
        counted=wording.count,
        duration=wording.duration,
        short_name=wording.short_name,
        direction=direction,
        percent="{:.1%}".format,
        points=lambda value, sign="": f"{100 * value:{sign}.1f}".replace("-", "−"),
        number="{:,}".format,
    )
    return environment


def _asset(name: str) -> str:
    return (files("eartune.report") / "templates" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
