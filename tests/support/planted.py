"""Faults that a test plants in a child process, which can import them only from here."""

import resource
import signal

from eartune.jobs.train.starting_model import StartingModel
from eartune.training import memory, sizing
from eartune.training.objective import SupervisedObjective
from eartune.training.step import Step


def average_within_each_process():
    loss = SupervisedObjective.loss

    def wrongly_normalised(self, items):
        result = loss(self, items)
        result.total, result.count = result.total / result.count, 1
        return result

    SupervisedObjective.loss = wrongly_normalised


def always_recompute():
    sizing.plan_memory = lambda *arguments: memory.MemoryPlan(1.0, recompute=True)


def limit_file_size():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))


def signal_during_a_step():
    take = Step.take

    def signalled(self, *arguments):
        if self.processes.rank == 1:
            signal.raise_signal(signal.SIGTERM)
        return take(self, *arguments)

    Step.take = signalled


def never_loop():
    """Random weights loop, and a clip on which the starting model loops is not replayed."""
    block = StartingModel._block
    StartingModel._block = lambda *given: [
        each._replace(text=each.text or "A cat.") for each in block(*given)
    ]
