"""What `/metrics` tells Prometheus. Nothing that a client chose becomes a label."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)
_ROWS = (1, 2, 4, 8, 16, 32, 64, 128)


class Metrics:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self.requests = Counter("eartune_requests", "Requests that ended.", ["route", "status"], registry=own)
        self.in_progress = Gauge("eartune_requests_in_progress", "Waiting or running.", registry=own)
        self.seconds = Histogram(
            "eartune_request_seconds", "Time to a good answer.", ["route"], buckets=_SECONDS, registry=own
        )
        self.audio = Counter("eartune_audio_seconds", "Audio that was transcribed.", registry=own)
        self.batch_rows = Histogram("eartune_batch_rows", "Inputs in a batch.", buckets=_ROWS, registry=own)
