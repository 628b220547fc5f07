"""Label Studio's exports. JSON has each task whole; JSON-MIN and CSV have a flat row for each annotation."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from eartune.data.example import Problem
from eartune.data.request import Request
from eartune.data.tables import names
from eartune.data.tables.paths import PathFinder, is_audio_name
from eartune.data.tables.table import Row, Rows, Table
from eartune.data.tables.values import is_blank
from eartune.data.timed import TimedText, omissions
from eartune.errors import RowError

Item = Mapping[str, Any]

_BOOKKEEPING = ("annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement", "history")
_SERVED = re.compile(r".*?/data/local-files/\?d=")
_UPLOADED = re.compile(r"(?<=/)[0-9a-f]{8}-(?=[^/]+$)")  # it puts this before an uploaded file's name
_NOT_SPEECH = re.compile(r"noise|music|silence|non.?speech|laugh\w*", re.IGNORECASE)
_SPEAKER = re.compile(r"(speaker|spk|agent|customer|caller|interviewe[er])(?![a-z])", re.IGNORECASE)


def rows(table: Table, first: Row, request: Request) -> Rows | None:
    if isinstance(first.get("data"), Mapping) and first.keys() & {"annotations", "completions"}:
        return _rows(table, table.rows, request, is_flat=False)
    has_regions = any(
        _regions(_decoded(cell)) and '"labels"' in str(cell).replace("'", '"') for cell in first.values()
    )
    if has_regions or first.keys() >= {"annotator", "annotation_id"}:
        return _rows(table, _latest(table.rows), request, is_flat=True)
    return None


def _rows(table: Table, items: Rows, request: Request, is_flat: bool) -> Rows:
    paths = PathFinder(table.path, request.options.audio_root)
    left_out: Counter[str] = Counter()
    for line, item in items:
        try:
            found = list(_of_flat(item, request, left_out) if is_flat else _of_task(item, request, left_out))
        except RowError as error:
            table.problems.append(Problem.of(error, table.name, line))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            table.refuse(line, f"The task is not as Label Studio writes it ({error!r}).", "Export it again.")
        else:
            yield from ((line, {name: _local(cell, paths) for name, cell in row.items()}) for row in found)
    if table.path:
        table.problems += omissions(table.path, TimedText([], +left_out))


def _local(cell: object, paths: PathFinder) -> object:
    """The file on this disk, for the address at which Label Studio serves it."""
    if not isinstance(cell, str) or not is_audio_name(cell) or "/" not in cell:
        return cell
    path = unquote(_SERVED.sub("", cell))
    return next(filter(paths.exists, (cell, path, _UPLOADED.sub("", path))), path)


def _of_task(task: Item, request: Request, left_out: Counter[str]) -> Iterator[Row]:
    annotations = task.get("annotations") or task.get("completions") or []
    done = [each for each in annotations if not (each.get("was_cancelled") or each.get("skipped"))]
    if not done:
        yield from _unannotated(task["data"], request, left_out)
        return
    left_out["earlier annotation"] += len(done) - 1
    chosen = max(reversed(done), key=lambda each: (bool(each.get("ground_truth")), _changed(each)))
    # A relation has no value.
    results = [
        {"from_name": result.get("type"), **result} for result in chosen["result"] if "value" in result
    ]
    written = {result["from_name"] for result in results if result.get("type") == "textarea"}
    whole = _beside_the_transcript(task["data"]) if written else dict(task["data"])
    regions: dict[object, dict[str, Any]] = {}
    for result in results:
        value, name = result["value"], result["from_name"]
        is_timed = "start" in value and "end" in value
        row = regions.setdefault((result.get("id"), value["start"], value["end"]), {}) if is_timed else whole
        if is_timed:
            row |= _placed(value, name)
        if name in written:
            row[name] = _joined(value["text"])
        elif len(value.get("choices", ())) > 0:
            row[name] = value["choices"][0] if len(value["choices"]) == 1 else value["choices"]
    spoken = [region for region in regions.values() if written & region.keys()]
    left_out["untranscribed region"] += len(regions) - len(spoken) if spoken else 0
    if regions and not written:
        yield from _unannotated(task["data"], request, left_out)
        return
    for row in _with_channels(sorted(spoken, key=lambda region: region["start"])) or [{}]:
        yield _named(whole | row, written, request)


def _of_flat(item: Item, request: Request, left_out: Counter[str]) -> Iterator[Row]:
    if "annotation_id" in item and is_blank(item["annotation_id"]):
        yield from _unannotated(item, request, left_out)
        return
    cells = {name: _decoded(cell) for name, cell in item.items() if name not in _BOOKKEEPING}
    marked = {name: regions for name, cell in cells.items() if (regions := _regions(cell))}
    written = _transcript_column(cells, request)
    plain = {name: cell for name, cell in cells.items() if name not in marked}
    if written is None or not any(is_audio_name(str(cell)) for cell in plain.values()):
        yield from _unannotated(plain, request, left_out) if marked else [plain]
        return
    texts = cells[written] if isinstance(cells[written], list) else [cells[written]]
    field, regions = next(((name, each) for name, each in marked.items() if name != written), ("", []))
    if regions and len(regions) != len(texts):
        spoken = [each for each in regions if not any(map(_NOT_SPEECH.fullmatch, each.get("labels", ())))]
        left_out["untranscribed region"] += len(regions) - len(spoken)
        regions = spoken
        if len(regions) != len(texts):
            message = f"Of {len(regions)} region(s) and {len(texts)} text(s), the row does not say which go together."
            raise RowError("malformed_row", message, "Export the project as JSON, which does.")
    regions = regions or marked.get(written, [])
    plain = _beside_the_transcript(plain)
    if not regions:
        yield _named(plain | {written: " ".join(map(_joined, texts))}, {written}, request)
        return
    found = [
        _placed(region, field) | {written: _joined(text)} for region, text in zip(regions, texts, strict=True)
    ]
    for row in _with_channels(sorted(found, key=lambda region: region["start"])):
        yield _named(plain | row, {written}, request)


def _latest(items: Rows) -> Rows:
    """Of a task that several people annotated, the last one's row."""
    tasks: dict[object, tuple[int, Row]] = {}
    for line, item in items:
        key = (
            str(item["id"])
            if "annotation_id" in item and not is_blank(item.get("id"))
            else (line, len(tasks))
        )
        if key not in tasks or _changed(item) >= _changed(tasks[key][1]):
            tasks[key] = line, item
    return iter(tasks.values())


def _transcript_column(cells: Item, request: Request) -> str | None:
    if request.options.text_column in cells:
        return request.options.text_column
    filled = [name for name, cell in cells.items() if not is_blank(cell) and cell != []]
    named = [name for name in filled if names.meaning(name)[0] == "text"]
    # `text` is more often a task's prompt, where another column is called a transcript.
    named.sort(key=lambda name: (not name.lower().startswith("transcri"), names.meaning(name)[1]))
    listed = [name for name in filled if isinstance(cells[name], list) and not _regions(cells[name])]
    unknown = [name for name in filled if isinstance(cells[name], str) and names.meaning(name)[0] is None]
    unknown = [
        name for name in unknown if not is_audio_name(cells[name]) and any(map(_regions, cells.values()))
    ]
    return next(iter(named or listed or unknown[: len(unknown) == 1]), None)


def _unannotated(data: Item, request: Request, left_out: Counter[str]) -> Iterator[Row]:
    if request.need_target:
        left_out["unannotated task"] += 1
    else:
        yield data


def _beside_the_transcript(data: Item) -> dict[str, Any]:
    """A task's own text is what the annotator was shown, and not what they wrote."""
    return {name: cell for name, cell in data.items() if names.meaning(name)[0] != "text"}


def _named(row: dict[str, Any], written: set[str], request: Request) -> Row:
    """A project's one field of text is the transcript, whatever it is called."""
    if len(written) == 1 and request.options.text_column is None and (name := min(written)) in row:
        row["text"] = row.pop(name)
    return row


def _placed(region: Item, field: str) -> dict[str, Any]:
    row = {name: region[name] for name in ("start", "end", "channel") if name in region}
    for label in region.get("labels", ()):
        if names.meaning(field.removesuffix("s"))[0] == "speaker" or _SPEAKER.match(label):
            row["speaker"] = label
    return row


def _with_channels(regions: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Every region says channel 0, even of a recording that was heard mixed."""
    is_split = any(region.get("channel") for region in regions)
    return [{name: cell for name, cell in row.items() if is_split or name != "channel"} for row in regions]


def _changed(annotation: Item) -> str:
    return str(annotation.get("updated_at") or annotation.get("created_at") or "")


def _decoded(cell: object) -> Any:
    """CSV holds lists and objects as JSON."""
    if isinstance(cell, str) and cell.startswith(('["', "[{", '{"')):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def _regions(cell: object) -> list[Item]:
    items: list[Any] = cell if isinstance(cell, list) else [cell]
    return (
        items if all(isinstance(each, Mapping) and each.keys() >= {"start", "end"} for each in items) else []
    )


def _joined(text: Any) -> str:
    """A text box gives a list, with an entry for each time that Add was pressed."""
    text = text["text"] if isinstance(text, Mapping) else text
    return " ".join(text) if isinstance(text, list) else str(text)
