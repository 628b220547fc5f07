"""What identifies a run's data, so that a resumed run can tell whether it has changed, and in what."""

import hashlib
from collections.abc import Iterable

from eartune.data.audit import Audit

DIGITS = 16


def fingerprint(audit: Audit) -> dict[str, str | int | float]:
    """Of the usable rows in their order. It stays the same when files are moved or renamed."""
    rows = audit.examples
    found: dict[str, str | int | float] = {
        "rows": len(rows),
        "seconds": round(audit.seconds, 2),
        "audio": hashlib.sha256(audit.sources.astype("<u8").tobytes()).hexdigest()[:DIGITS],
        "text": _digest((row.text, row.pair) for row in rows),
        "labels": _digest(row.label for row in rows),
        "speakers": _digest(_numbered(row.speaker for row in rows)),
        "languages": _digest((row.language, row.task) for row in rows),
    }
    if any(row.labelled_by for row in rows):  # it decides which rows are held out
        found["labellers"] = _digest(bool(row.labelled_by) for row in rows)
    return found


def _numbered(speakers: Iterable[str | None]) -> Iterable[int]:
    """Only who shares a voice with whom affects a run, and a speaker's name may be that of a folder."""
    numbers: dict[str | None, int] = {None: 0}
    return (numbers.setdefault(speaker, len(numbers)) for speaker in speakers)


def _digest(values: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for value in values:
        digest.update(f"{value!a}\n".encode())
    return digest.hexdigest()[:DIGITS]
