"""Faults that a test plants in a child process, which can import them only from here."""

import json
import os
import resource
import signal

import torch

from eartune.jobs.train.fitting import Fitting
from eartune.jobs.train.starting_model import StartingModel
from eartune.training import loop, memory, sizing
from eartune.training.exchange import held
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


def second_runs_out_of_memory():
    """Inside a block, three times: backward, forward, backward."""
    loss, failures = SupervisedObjective.loss, []

    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    def fail(module, inputs, output):
        failures.append(module)
        output.register_hook(full) if len(failures) % 2 else full()

    def limited(self, items):
        if len(failures) == 3:
            return loss(self, items)
        block = self.family.network.blocks()[-1]
        layer = [each for each in block.modules() if isinstance(each, torch.nn.Linear)][-1]
        with layer.register_forward_hook(fail):
            return loss(self, items)

    if os.environ["RANK"] == "1":
        SupervisedObjective.loss = limited


def killed_at_step_four():
    take = Step.take

    def watched(self, number, *rest):
        if number == 4:
            signal.raise_signal(signal.SIGKILL)
        return take(self, number, *rest)

    Step.take = watched


def first_weights_are_best():
    Fitting._validate = lambda self, step: loop.Validation(step / 10, {}, "")


def killed_after_its_best():
    first_weights_are_best()
    killed_at_step_four()


def print_what_is_held():
    """As shares of the whole: weights and moments between updates, and the blocks' weights within the last block."""
    take = Step.take

    def size(tensors):
        return sum(held(each).untyped_storage().nbytes() for each in tensors)

    def watched(self, *rest):
        blocks, within = self.family.network.blocks(), []
        layer = next(each for each in blocks[-1].modules() if isinstance(each, torch.nn.Linear))

        def look(*_):
            within[:] = [
                [size(each.parameters()), 4 * sum(map(torch.numel, each.parameters()))] for each in blocks
            ]

        with layer.register_forward_hook(look):
            result = take(self, *rest)
        kept = [*self.family.model.parameters(), *self.optimizer.tensors().values()]
        shares = [size(kept) / (4 * sum(map(torch.numel, kept))), *(part / whole for part, whole in within)]
        print("held", json.dumps(shares))
        return result

    Step.take = watched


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
