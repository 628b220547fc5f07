"""An audit's rows as plain values: each as it was read, and what they amount to."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from eartune.audio.clip import ArrayClip, BytesClip, DeferredClip, FileClip
from eartune.data.audit import Audit
from eartune.data.example import Example
from eartune.options import Seconds
from eartune.results.check import Profile

SAMPLE_ROWS = 3


def profile_of(audit: Audit) -> Profile:
    examples = audit.examples
    speakers: dict[str, Seconds] = {}
    for row in examples:
        if row.speaker:
            speakers[row.speaker] = speakers.get(row.speaker, 0.0) + (row.seconds or 0.0)
    lengths = (row.seconds or len(row.text) + len(row.pair or "") for row in examples)
    # The first, the middle and the last row: a column that slips shows late in a file.
    places = np.linspace(0, len(examples) - 1, min(SAMPLE_ROWS, len(examples))).round().astype(int)
    return Profile(
        speakers=speakers,
        labels=dict(Counter(str(row.label) for row in examples if row.audio is None).most_common()),
        languages=dict(Counter(row.language for row in examples if row.language).most_common()),
        labellers=dict(Counter(row.labelled_by for row in examples if row.labelled_by).most_common()),
        formats=dict(audit.formats.most_common()),
        lengths=np.fromiter(lengths, np.float64, len(examples)),
        samples=[{"line": examples[place].line or None, **_row(examples[place])} for place in places],
    )


def rows_of(audit: Audit) -> Iterator[dict[str, Any]]:
    usable, rejected = iter(audit.examples), iter(audit.rejected)
    for is_usable in audit.is_usable:
        yield _row(next(usable)) if is_usable else _row(next(rejected)) | {"usable": False}


def _row(example: Example) -> dict[str, Any]:
    clip, audio, start, end = example.audio, None, None, None
    match clip:
        case FileClip():
            audio, start, end = clip.path, clip.start, clip.end
        case BytesClip():
            audio, start, end = clip.name, clip.start, clip.end
        case DeferredClip():
            audio = clip.name
        case ArrayClip():
            audio = "array"
    optional = {
        "start": start,
        "end": end,
        "channel": clip and clip.channel,
        "speaker": example.speaker,
        "language": example.language,
        "task": example.task,
        "label": example.label,
        "pair": example.pair,
        "labelled_by": example.labelled_by,
    }
    present = {key: value for key, value in optional.items() if value is not None}
    return {"audio": audio, "text": example.text, "seconds": example.seconds, **present}
