"""Whatever goes wrong with a request, as an error in OpenAI's shape."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from eartune.audio.error import AudioError
from eartune.errors import EartuneError, RunError
from eartune.inference.sharing import Closed, Withdrawn
from eartune.progress import warn

CLIENT_LEFT = 499  # nginx's status, which only the metrics ever see
_TYPES = {429: "rate_limit_error", 500: "server_error", 503: "server_error"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}, 429: {"Retry-After": "1"}}
_FIELDS = {
    "--hotwords": "`keywords`",
    "hotwords:": "keywords:",
    "texts:": "input:",
    "--prompt": "`prompt`",
    "--language": "`language`",
}


@dataclass(eq=False)
class Refusal(Exception):
    message: str
    param: str | None = None
    code: str = "invalid_value"
    status: int = 400

    def to_json(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status, "invalid_request_error")
        return {"error": {"message": self.message, "type": kind, "param": self.param, "code": self.code}}

    def response(self) -> JSONResponse:
        return JSONResponse(self.to_json(), self.status, _HEADERS.get(self.status))


def _about(param: str | None, error: EartuneError) -> Refusal:
    """With the names of the request's fields, where the message has those of flags."""
    message = re.sub("|".join(_FIELDS), lambda flag: _FIELDS[flag[0]], str(error))
    return Refusal(message, param)


@contextmanager
def blaming(param: str) -> Iterator[None]:
    try:
        yield
    except RunError:
        raise
    except EartuneError as error:
        raise _about(param, error) from error


def refusal_of(error: Exception) -> Refusal:
    match error:
        case Refusal():
            refusal = error
        case ClientDisconnect() | Withdrawn():
            refusal = Refusal("The request was given up.", code="withdrawn", status=CLIENT_LEFT)
        case Closed():
            refusal = Refusal("The server was stopped before it could answer.", code="stopped", status=503)
        case AudioError():
            refusal = Refusal(str(error), "file", error.kind)
        case EartuneError() if not isinstance(error, RunError):
            refusal = _about(None, error)
        case _:
            warn("A request failed.\n" + "".join(traceback.format_exception(error)).rstrip())
            refusal = Refusal("The server failed on this request. Its log says why.", None, "failed", 500)
    # Their frames hold the upload, in cycles that the garbage collector may not visit for hours.
    cause: BaseException | None = error
    while cause:
        cause.__traceback__, cause = None, cause.__cause__ or cause.__context__
    return refusal
