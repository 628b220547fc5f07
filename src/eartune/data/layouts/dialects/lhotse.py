"""Lhotse's cuts, or its supervisions beside their recordings. Each supervision is a row."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from eartune.data.example import Problem
from eartune.data.layouts.kaldi.commands import source_of
from eartune.data.layouts.parts import Parts, table_stem, tables_in
from eartune.data.request import Request
from eartune.data.tables import splits
from eartune.data.tables.formats import open_table
from eartune.data.tables.table import Row, Rows, Table, shown
from eartune.errors import DataError, RowError

Item = Mapping[str, Any]

_CUTS = ("MonoCut", "Cut", "MultiCut", "MixedCut", "PaddingCut")
_KEEP_THE_CLOCK = ("Resample", "Volume")
_USE_ORIGINALS = "Give the cuts from before augmentation, or leave these out with --skip-bad."


def manifests(path: Path, request: Request) -> Parts | None:
    """A folder of them, such as `cuts_train.jsonl.gz` and `cuts_dev.jsonl.gz`."""
    tables = [table for table in tables_in(path) if ".json" in table.name]
    found = [
        table
        for table in tables
        if "cuts" in table_stem(table).replace("-", "_").replace(".", "_").split("_")
    ]
    found = found or [table for table in tables if _recordings_beside(table)]
    if not found:
        return None
    named: dict[str, list[Path]] = {}
    for table in found:
        stem = table_stem(table)
        name = stem.rpartition("cuts" if "cuts" in stem else "supervisions")[2].strip("_-.")
        named.setdefault(name if splits.role_of(name) else stem, []).append(table)
    return Parts(named if splits.roles_among(named) else {"": found})


def rows(table: Table, first: Row, request: Request) -> Rows | None:
    if first.get("type") in _CUTS and first.keys() & {"supervisions", "recording", "tracks", "duration"}:
        return _rows(table, None, request)
    is_supervision = first.keys() >= {"recording_id", "start", "duration"}
    if is_supervision and table.path and (beside := _recordings_beside(table.path)):
        recordings = {str(row.get("id")): row for _, row in open_table(beside, request).rows}
        return _rows(table, recordings, request)
    if first.keys() >= {"sources", "sampling_rate", "num_samples"}:
        raise DataError(
            f"{table.name} lists Lhotse's recordings, without text. Give its supervisions or its cuts."
        )
    return None


def _recordings_beside(supervisions: Path) -> Path | None:
    beside = supervisions.with_name(supervisions.name.replace("supervisions", "recordings"))
    return beside if beside != supervisions and beside.is_file() else None


def _rows(table: Table, recordings: Mapping[str, Item] | None, request: Request) -> Rows:
    seen = set()  # a supervision that crosses a window's edge is in both cuts
    for line, item in table.rows:
        try:
            if recordings is None:
                found = list(_of_cut(item, request.need_target))
            elif recording := recordings.get(str(item.get("recording_id"))):
                found = [_row(item, recording, 0.0)]
            else:
                message = f"{shown(item.get('recording_id'))} is not among the recordings."
                raise RowError("missing_audio", message, "Add it there.")
        except RowError as error:
            table.problems.append(Problem.of(error, table.name, line))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            table.refuse(
                line, f"The row is not as Lhotse writes it ({error!r}).", "Write the manifest again."
            )
        else:
            for row in found:
                if (key := str([row[name] for name in ("audio", "start", "channel", "text")])) not in seen:
                    seen.add(key)
                    yield line, row


def _of_cut(cut: Item, need_text: bool) -> Iterator[Row]:
    tracks = [track for track in cut.get("tracks", ()) if track.get("type") != "PaddingCut"]
    if len(tracks) == 1:
        yield from _of_cut(tracks[0]["cut"], need_text)
        return
    if tracks:
        raise RowError("unreadable_audio", "The cut is a mix of several recordings.", _USE_ORIGINALS)
    if not cut.get("recording"):
        raise RowError("missing_audio", "The cut has no recording.", "Stored features cannot be used.")
    whole = {"start": 0, "duration": cut["duration"]}
    for supervision in cut.get("supervisions") or [whole]:
        if supervision is whole and need_text:
            raise RowError("missing_text", "The cut has no supervision.", "Add one, or drop the cut.")
        # A cut hears its own channels, whichever the supervision was made on.
        channel = cut.get("channel", supervision.get("channel"))
        if isinstance(channel, list):
            channel = supervision.get("channel", channel)
        yield _row({**supervision, "channel": channel}, cut["recording"], cut["start"])


def _row(supervision: Item, recording: Item, offset: float) -> Row:
    for transform in recording.get("transforms") or ():
        if transform["name"] not in _KEEP_THE_CLOCK:
            message = f"The recording is changed by the transform {shown(transform['name'])}."
            raise RowError("unreadable_audio", message, _USE_ORIGINALS)
    wanted = supervision.get("channel") or 0
    channels = wanted if isinstance(wanted, list) else [wanted]
    source = next((each for each in recording["sources"] if channels[0] in each["channels"]), None)
    if source is None:
        raise RowError("bad_channel", f"The recording has no channel {shown(channels[0])}.", "Correct it.")
    path, channel = source["source"], None
    if source["type"] == "command":
        path, channel = source_of(f"{path} |", "The source")
    elif source["type"] not in ("file", "url"):
        message = f"The audio is of the type {shown(source['type'])}, and not a file."
        raise RowError("unreadable_audio", message, "Write it to files, with Lhotse's save_audios.")
    if len(source["channels"]) > 1 and len(channels) == 1:
        channel = source["channels"].index(channels[0])
    start = max(round(offset + supervision["start"], 6), 0.0)
    about = {name: supervision.get(name) for name in ("text", "speaker", "language")}
    return {
        "audio": path,
        "start": start,
        "end": round(start + supervision["duration"], 6),
        "channel": channel,
        **about,
    }
