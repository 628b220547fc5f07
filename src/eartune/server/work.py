"""A request's work on a thread of its own, given up as soon as its client leaves."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fastapi import Request

from eartune.inference.sharing import Caller, SharedModel

Result = TypeVar("Result")


class Workers:
    def __init__(self, shared: SharedModel, most: int) -> None:
        self.shared, self.threads = shared, ThreadPoolExecutor(most, "eartune-request")

    async def updates(
        self, request: Request, work: Callable[[Caller, Callable[[str], None]], Result]
    ) -> AsyncGenerator[str | Result, None]:
        """The texts that `work` reports as it goes, and then its result. The request's body has been read."""
        loop, caller = asyncio.get_running_loop(), self.shared.caller()
        reports: asyncio.Queue[str | None] = asyncio.Queue()

        def report(text: str) -> None:
            loop.call_soon_threadsafe(reports.put_nowait, text)

        def end(done: asyncio.Future[Result]) -> None:
            done.exception()  # or asyncio logs it, where nobody is left to be told
            reports.put_nowait(None)

        async def watch() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            self.shared.withdraw(caller)

        result, watcher = loop.run_in_executor(self.threads, work, caller, report), loop.create_task(watch())
        result.add_done_callback(end)
        try:
            while (text := await reports.get()) is not None:
                yield text
            yield result.result()
        finally:
            watcher.cancel()
            self.shared.withdraw(caller)
