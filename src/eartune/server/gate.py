"""What every request passes before its body is read: who may ask, and whether there is room."""

import secrets
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from eartune.server.address import KEY_VARIABLE, is_local
from eartune.server.metrics import Metrics
from eartune.server.refusals import Refusal, refusal_of

LATE_STATUS = "eartune.status"  # in the scope, of a stream that failed after it had begun with 200


@dataclass
class Gate:
    app: ASGIApp
    key: str | None
    open_paths: Collection[str]
    model_paths: Collection[str]  # those that queue for the model
    max_requests: int
    metrics: Metrics
    in_progress: int = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, began, status = scope["path"], time.monotonic(), 0
        uses_model = path in self.model_paths

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            if path not in self.open_paths:
                self._require_entitled(Headers(scope=scope))
            with self._place() if uses_model else nullcontext():
                await self.app(scope, receive, noting_status)
        except Exception as error:
            await refusal_of(error).response()(scope, receive, noting_status)
        if uses_model:
            status = scope.get(LATE_STATUS, status)
            self.metrics.requests.labels(path, status).inc()
            if status == 200:
                self.metrics.seconds.labels(path).observe(time.monotonic() - began)

    def _require_entitled(self, headers: Headers) -> None:
        if self.key:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(
                given.strip().encode(), self.key.encode()
            ):
                message = (
                    f"The API key is missing or wrong. Send the server's {KEY_VARIABLE} as a bearer token."
                )
                raise Refusal(message, code="invalid_api_key", status=401)
        # A site that is open in a browser here could otherwise post to this address, or point its own name at it.
        elif not all(
            map(_is_local_url, ("//" + headers.get("host", "localhost"), *headers.getlist("origin")))
        ):
            message = (
                "Without a key the server answers only as localhost, and only to pages from there. "
                f"Start it with {KEY_VARIABLE} set to use it by another name."
            )
            raise Refusal(message, code="key_needed", status=403)

    @contextmanager
    def _place(self) -> Iterator[None]:
        if self.in_progress >= self.max_requests:
            message = (
                f"The server has {self.max_requests} requests in hand, its --max-requests. Try again soon."
            )
            raise Refusal(message, code="queue_full", status=429)
        self.in_progress += 1
        try:
            with self.metrics.in_progress.track_inprogress():
                yield
        finally:
            self.in_progress -= 1


def _is_local_url(url: str) -> bool:
    try:
        return is_local(urlsplit(url).hostname or "")
    except ValueError:
        return False
