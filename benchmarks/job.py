"""What both sides of a comparison are given."""

import csv
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

RATE = 16_000
Row = dict[str, str]


@dataclass(frozen=True)
class Job:
    model: str
    table: Path
    out: Path
    device: str = "cpu"
    batch_size: int = 8
    epochs: int = 1
    lr: float = 5e-5
    seed: int = 0
    decoder: str | None = None
    frozen: bool = False
    peer_model: str | None = None

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"

    @property
    def precision(self) -> str:
        return "bf16" if self.on_gpu else "fp32"


def corpora_folder() -> Path:
    folder = os.environ.get("EARTUNE_CORPORA")
    if not folder or not Path(folder).is_dir():
        raise SystemExit("Set EARTUNE_CORPORA to the folder of real data: see benchmarks/README.md.")
    return Path(folder).resolve()


def read_rows(table: Path) -> list[Row]:
    with table.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [row | {"audio": str(table.parent / row["audio"])} if "audio" in row else row for row in rows]


def write_rows(table: Path, rows: Sequence[Row]) -> Path:
    table.parent.mkdir(parents=True, exist_ok=True)
    with table.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return table


def seconds_of(row: Row) -> float:
    return soundfile.info(row["audio"]).duration


def read_audio(path: str) -> np.ndarray:
    """How the peers read a file. They use none of eartune's code."""
    samples, rate = soundfile.read(path, dtype="float32")
    return samples if rate == RATE else soxr.resample(samples, rate, RATE)


def subset(table: Path, count: int) -> list[Row]:
    """Rows at evenly spaced ranks of length, so that even a few have the whole table's spread of lengths."""
    rows = read_rows(table)
    lengths = [seconds_of(row) if "audio" in row else len(row["text"]) for row in rows]
    count = min(count, len(rows))
    ranks = ((np.arange(count) + 0.5) * len(rows) / count).astype(int)
    return [rows[index] for index in sorted(np.argsort(lengths, kind="stable")[ranks])]


def chapter_row(corpora: Path) -> Row:
    text = (corpora / "long" / "chapter.txt").read_text(encoding="utf-8")
    return {"audio": str(corpora / "long" / "chapter.opus"), "text": " ".join(text.split())}
