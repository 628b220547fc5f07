"""The server's life: HTTP on a thread of its own, the model on the caller's, until it is asked to stop.

The model stays with the thread that loaded it because OpenMP keeps a team of threads for each thread that computes,
and slows all of them once they outnumber the cores.
"""

import signal
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import uvicorn

from eartune.inference.sharing import SharedModel
from eartune.options.serving import ServeOptions
from eartune.progress import note
from eartune.server.hearing import Hearing
from eartune.server.routes import Routes
from eartune.server.work import Workers

# Longer than clients keep an idle connection, or one could be closed just as a request sets out on it.
KEEP_ALIVE_SECONDS = 75


class Server:
    def __init__(
        self, name: str, shared: SharedModel, hearing: Hearing, options: ServeOptions, key: str | None
    ) -> None:
        self.shared = shared
        self.routes = Routes(name, hearing, Workers(shared, options.max_requests), options)
        config = uvicorn.Config(
            self.routes.app(key),
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
        )
        self._http = uvicorn.Server(config)

    def run(self, bound: socket.socket, on_ready: Callable[[], None]) -> None:
        with self._stopped_by_signals(), ThreadPoolExecutor(1, "eartune-http") as thread:
            bound.listen()
            http = thread.submit(self._http.run, [bound])
            http.add_done_callback(lambda _: self.shared.close())
            try:
                on_ready()
                self.shared.run(self.routes.metrics.batch_rows.observe)
            finally:
                self._http.should_exit = self._http.force_exit = True
                self.shared.close()
                self.routes.workers.threads.shutdown(wait=False, cancel_futures=True)
            http.result()

    def stop(self) -> None:
        """Take no more requests, and end `run` when those in hand are answered."""
        self._http.should_exit = True

    @contextmanager
    def _stopped_by_signals(self) -> Iterator[None]:
        def receive(number: int, _: object) -> None:
            if self._http.should_exit and number == signal.SIGINT:
                raise KeyboardInterrupt
            self.stop()
            note("Stopping when the requests in hand are answered. Ctrl-C again stops now.")

        numbers = (
            (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        )
        before = {number: signal.signal(number, receive) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler or signal.SIG_DFL)
