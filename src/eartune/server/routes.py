"""What the server answers at each path."""

import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, cast

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from eartune.inference.model import Model
from eartune.inference.sharing import Caller
from eartune.options.serving import ServeOptions
from eartune.server import answers
from eartune.server.bodies import read_form, read_json
from eartune.server.gate import LATE_STATUS, Gate
from eartune.server.hearing import Heard, Hearing
from eartune.server.metrics import Metrics
from eartune.server.questions import Question, question_of, texts_of
from eartune.server.refusals import CLIENT_LEFT, Refusal, blaming, refusal_of
from eartune.server.work import Workers

TRANSCRIBE, TRANSLATE, CLASSIFY = "/v1/audio/transcriptions", "/v1/audio/translations", "/v1/classify"
PAGE = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_OFFLINE = {
    "Content-Security-Policy": "default-src 'self'; media-src blob:; img-src data:; frame-ancestors 'none'"
}


@dataclass
class Routes:
    name: str
    hearing: Hearing
    workers: Workers
    options: ServeOptions
    metrics: Metrics = field(default_factory=Metrics)
    created: float = field(default_factory=time.time)

    def app(self, key: str | None) -> FastAPI:
        app = FastAPI(
            openapi_url=None,  # its pages load scripts from elsewhere
            telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
            exception_handlers={HTTPException: _no_such_route},
            redirect_slashes=False,
        )
        for path, route in {TRANSCRIBE: self.audio, TRANSLATE: self.audio, CLASSIFY: self.classify}.items():
            app.add_route(path, route, ["POST"])
        for path in PAGE:
            app.add_route(path, _page)
        app.add_route("/v1/models", self.models)
        app.add_route("/v1/models/{name:path}", self.model)
        app.add_route("/health", _health)
        app.add_route("/metrics", self.show_metrics)
        app.add_middleware(
            Gate,
            key=key,
            open_paths=("/health", *PAGE),
            model_paths=(TRANSCRIBE, TRANSLATE, CLASSIFY),
            max_requests=self.options.max_requests,
            metrics=self.metrics,
        )
        return app

    async def audio(self, request: Request) -> Response:
        if not self.workers.shared.predictor.traits.hears:
            raise Refusal(
                f"{self.name} labels text and cannot hear. Use {CLASSIFY}.", "model", "unsupported_model"
            )
        form = await read_form(request, self.options.max_upload_mb)
        question = question_of(form, translate=request.scope["path"] == TRANSLATE)
        updates = self.workers.updates(request, partial(self._hear, question))
        if question.stream:
            # Until there is some text, a failure can still have its own status.
            events = _events(request, question, await anext(updates), updates)
            response: Response = StreamingResponse(events, media_type="text/event-stream")
            response.headers.update({"Cache-Control": "no-cache", "X-Accel-Buffering": "no"})
        else:
            response = cast(Response, await _last(updates))
        if question.ignored:
            response.headers["Eartune-Ignored"] = ", ".join(question.ignored)
        return response

    def _hear(self, question: Question, caller: Caller, on_text: Callable[[str], None]) -> Heard | Response:
        heard = self.hearing.hear(question, caller, on_text)
        self.metrics.audio.inc(heard.seconds)
        # Laying out hours of subtitles would hold up the event loop.
        return heard if question.stream else answers.response_of(question, heard)

    async def classify(self, request: Request) -> Response:
        if not self.workers.shared.predictor.traits.classifies:
            raise Refusal(f"{self.name} is a speech model. Use {TRANSCRIBE}.", "model", "unsupported_model")
        texts, options = texts_of(await read_json(request)), self.hearing.options.given()

        def work(caller: Caller, _: object) -> list[dict[str, Any]]:
            with blaming("input"):
                return [result.to_json() for result in Model(caller, self.name).classify(texts, **options)]

        return JSONResponse({"model": self.name, "results": await _last(self.workers.updates(request, work))})

    async def models(self, request: Request) -> Response:
        return JSONResponse({"object": "list", "data": [self._described()]})

    async def model(self, request: Request) -> Response:
        if request.path_params["name"] != self.name:
            raise Refusal(f"This server's one model is {self.name!r}.", "model", "model_not_found", 404)
        return JSONResponse(self._described())

    def _described(self) -> dict[str, Any]:
        traits = self.workers.shared.predictor.traits
        return {
            "id": self.name,
            "object": "model",
            "created": int(self.created),
            "owned_by": "eartune",
            "family": traits.family,
            "labels": traits.labels,
            "translates": traits.translates,
            "times_words": traits.times_words,
        }

    async def show_metrics(self, request: Request) -> Response:
        return Response(generate_latest(self.metrics.registry), media_type=CONTENT_TYPE_LATEST)


async def _last(updates: AsyncIterator[object]) -> object:
    return [update async for update in updates][-1]


async def _events(
    request: Request, question: Question, update: object, rest: AsyncGenerator[object, None]
) -> AsyncIterator[str]:
    sent, request.scope[LATE_STATUS] = 0, CLIENT_LEFT  # unless the end is reached
    async with aclosing(rest):
        try:
            while True:
                text = update.transcript.text if isinstance(update, Heard) else str(update)
                if text[sent:]:
                    yield answers.delta_event(text[sent:])
                    sent = len(text)
                if isinstance(update, Heard):
                    break
                update = await anext(rest)
        except Exception as error:
            refusal = refusal_of(error)
            request.scope[LATE_STATUS] = refusal.status
            yield answers.event(refusal.to_json())
            return
    request.scope[LATE_STATUS] = 200
    yield answers.done_event(question, update)
    yield "data: [DONE]\n\n"


async def _page(request: Request) -> Response:
    name, kind = PAGE[request.scope["path"]]
    return Response((Path(__file__).parent / "page" / name).read_bytes(), media_type=kind, headers=_OFFLINE)


async def _health(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


async def _no_such_route(request: Request, error: Exception) -> Response:
    message = (
        f"Nothing answers {request.method} {request.scope['path'][:100]}. Post to {TRANSCRIBE}, {TRANSLATE} "
        f"or {CLASSIFY}; a client's base URL ends in /v1."
    )
    return Refusal(message, None, "unknown_url", cast(HTTPException, error).status_code).response()
