"""Reading a request's body into memory, within its limits."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator
from typing import NamedTuple

from fastapi import Request
from starlette.formparsers import MultiPartException, MultiPartParser

from eartune.audio.clip import BytesClip
from eartune.options import Seconds
from eartune.server.refusals import Refusal

MEGABYTE = 1 << 20
MOST_TEXT_BYTES = 2 * MEGABYTE  # of a JSON body, and of a form's fields together
MOST_FIELDS = 2_000
PATIENCE: Seconds = 30.0  # a stalled upload would keep its place, and keep the server from stopping
_HOW = "Upload the recording as the `file` of a multipart form: curl -F file=@talk.mp3"


class Form(NamedTuple):
    clip: BytesClip
    fields: dict[str, list[str]]  # by name, without the [] of a list; empty values are left out


async def read_form(request: Request, max_upload_mb: float) -> Form:
    most = int(max_upload_mb * MEGABYTE)
    too_large = (
        f"The upload is over {max_upload_mb:g} MB, the server's --max-upload-mb. "
        "Send it as Opus or MP3, without any video, or in parts."
    )
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise Refusal(f"The request is not a multipart form. {_HOW}", "file")
    chunks = _chunks(request, most + MOST_TEXT_BYTES, too_large, "file")
    parser = MultiPartParser(request.headers, chunks, max_files=1, max_fields=MOST_FIELDS)
    parser.spool_max_size = most + MOST_TEXT_BYTES  # so that no audio reaches the disk
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise Refusal(f"The form cannot be read. {error.message}") from error
    try:
        if (file := form.get("file")) is None:
            raise Refusal(f"The form has no `file`. {_HOW}", "file", "missing_file")
        if isinstance(file, str):
            raise Refusal(f"`file` is text, and the server opens no path or address. {_HOW}", "file")
        if (file.size or 0) > most:
            raise Refusal(too_large, "file", "too_large", 413)
        fields: dict[str, list[str]] = {}
        for name, value in form.multi_items():
            if isinstance(value, str) and value.strip():
                fields.setdefault(re.sub(r"\[\d*\]$", "", name), []).append(value.strip())
        return Form(BytesClip(await file.read(), (file.filename or "The upload")[-100:]), fields)
    finally:
        await form.close()


async def read_json(request: Request) -> object:
    too_large = f"The request is over {MOST_TEXT_BYTES // MEGABYTE} MB. Send fewer texts at a time."
    body = b"".join([chunk async for chunk in _chunks(request, MOST_TEXT_BYTES, too_large, "input")])
    try:
        parsed = json.loads(body)
        json.dumps(parsed, ensure_ascii=False).encode()  # JSON can spell half a character
    except (ValueError, RecursionError) as error:
        raise Refusal(f'The body is not valid JSON: {error}. Send {{"input": "a text"}}.') from error
    return parsed


async def _chunks(request: Request, most: int, too_large: str, param: str) -> AsyncGenerator[bytes, None]:
    stream, size = request.stream(), 0
    while max(size, int(request.headers.get("content-length", 0))) <= most:
        try:
            async with asyncio.timeout(PATIENCE):
                chunk = await anext(stream, None)
        except TimeoutError:
            raise Refusal(f"Nothing was sent for {PATIENCE:g} s.", param, "stalled", 408) from None
        if chunk is None:
            return
        size += len(chunk)
        if size <= most:
            yield chunk
    raise Refusal(too_large, param, "too_large", 413)
