"""The files beside a report: every prediction, and the rows whose labels deserve a second look."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eartune.audio.clip import FileClip
from eartune.report.analysis import Analysis
from eartune.scoring.speech import row_figures

_FORMULA_STARTS = ("=", "+", "-", "@")


def row_record(analysis: Analysis, row: int) -> dict[str, Any]:
    """One row with its prediction, keyed as a manifest is, so that `score` can read it back."""
    example, prediction = analysis.this.examples[row], analysis.this.predictions[row]
    record: dict[str, Any] = {"file": example.file, "line": example.line}
    if isinstance(example.audio, FileClip):
        clip = example.audio
        record |= {"audio": clip.path, "start": clip.start, "end": clip.end, "channel": clip.channel}
    record |= {
        "text": example.text,
        "pair": example.pair,
        "label": None if analysis.is_speech else example.label,
        "hypothesis": analysis.this.hypotheses[row],
        "against": analysis.other.hypotheses[row] if analysis.other else None,
        "speaker": example.speaker,
    }
    if analysis.is_speech:
        record |= {
            "language": analysis.this.languages[row],
            "seconds": example.seconds,
            **row_figures(analysis.this.tally, row),
            "against_errors": int(analysis.other.tally.errors[row]) if analysis.other else None,
            "stopped": prediction.stopped,
            "labelled_by": example.labelled_by,
        }
    else:
        record["confidence"] = max(prediction.probabilities)
    return {name: value for name, value in record.items() if value is not None}


def frame_rows(analysis: Analysis, sources: Sequence[str]) -> list[dict[str, Any]]:
    """Every row, with the same keys in each."""
    records = [
        {"source": source, **row_record(analysis, row), "suspicion": float(analysis.suspicions[row])}
        for row, source in enumerate(sources)
    ]
    blank = dict.fromkeys(name for record in records for name in record)
    return [blank | record for record in records]


def write_predictions(path: Path, analysis: Analysis) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        for row in range(len(analysis.this.examples)):
            file.write(json.dumps(row_record(analysis, row), ensure_ascii=False) + "\n")


def write_suspects(path: Path, analysis: Analysis) -> None:
    if analysis.is_speech:
        columns = ["text", "hypothesis", "audio", "start", "end", "speaker"]
    else:
        columns = ["text", "pair", "label", "hypothesis"]
    # This file is for a spreadsheet, and Excel reads UTF-8 only behind a byte order mark.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["suspicion", "file", "line", *columns])
        for row in analysis.suspects():
            record = row_record(analysis, row)
            cells = [_as_text(record.get(name, "")) for name in ("file", "line", *columns)]
            writer.writerow([f"{analysis.suspicions[row]:.3f}", *cells])


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and (
        cell.lstrip().startswith(_FORMULA_STARTS) or cell[:1] in ("\t", "\r")
    )
    return f"'{cell}" if is_formula else cell
