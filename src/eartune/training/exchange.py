"""How a pass's gradients reach the other processes: not at all, or through `DistributedDataParallel`.

A process takes part in every exchange, whether it has no rows, drops layers or runs out of memory. So none waits
for ever, and they can agree afterwards to do the update again.
"""

import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import TypeAlias

import torch
from torch import Tensor, nn
from torch.distributed.tensor import DTensor
from torch.nn.parallel import DistributedDataParallel

from eartune.models.devices import is_out_of_memory

Forward: TypeAlias = Callable[
    [], Tensor | None
]  # a micro-batch's loss; None if there is nothing to learn from


class Exchange:
    """One process, alone. Among several, gradients come out as their mean over the processes."""

    is_sharded = False

    def __init__(self, parameters: dict[str, Tensor]) -> None:
        self.parameters = parameters  # what the optimiser and checkpoints work on

    def learn(self, forward: Forward, is_last: bool) -> bool:
        """Add a pass's gradients, or give False if its backward ran out of memory. All processes make as many."""
        loss = forward()
        return loss is None or backward(loss)

    def norm(self, of_each: Sequence[float]) -> float:
        """The whole gradient's, from that of what each process holds."""
        return of_each[0]

    def whole(self) -> AbstractContextManager[None]:
        """Within it, the model can be used as any other. All processes enter together."""
        return nullcontext()

    def finish(self) -> None:
        """Leave a plain model."""


class Replicated(Exchange):
    """Gradients add up within each process, and travel while the update's last backward pass makes them."""

    def __init__(self, parameters: dict[str, Tensor]) -> None:
        super().__init__(parameters)
        self._replica = replica(parameters.values())

    def learn(self, forward: Forward, is_last: bool) -> bool:
        if not is_last:
            return super().learn(forward, is_last)
        loss, done = self._replica(forward), set[Tensor]()
        with ExitStack() as hooks:
            for parameter in self._replica.parameters():
                hooks.enter_context(parameter.register_post_accumulate_grad_hook(done.add))
            if backward(loss):
                return True
        # The others are waiting for the remaining buckets, which go once their weights have any gradient.
        awaited = [parameter for parameter in _leaves(loss) if parameter not in done]
        del loss  # its graph holds the memory
        torch.autograd.backward(awaited, [each.new_zeros(()).expand_as(each) for each in awaited])
        return False

    def finish(self) -> None:
        del self._replica


def replica(parameters: Iterable[Tensor]) -> DistributedDataParallel:
    """Called with a `Forward`, it gives a loss whose backward pass averages the gradients so far."""
    # A channels-last convolution's gradient has other strides, though only along axes of length one.
    warnings.filterwarnings("ignore", "Grad strides do not match bucket view strides")
    # Looking for unused weights also keeps the buckets as they are, so that a resumed run adds in the same order.
    return DistributedDataParallel(
        _Weights(parameters), init_sync=False, find_unused_parameters=True, gradient_as_bucket_view=True
    )


class _Weights(nn.Module):
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(parameters)
        # The exchange starts at the first gradient and ends at the last. Every pass gives this one, and last.
        self.anchor = nn.Parameter(self.weights[0].new_zeros(()))
        self.unused = nn.Parameter(self.weights[0].new_zeros(()))  # or torch advises against looking for any

    def forward(self, forward: Forward) -> Tensor:
        zero = self.anchor * 0
        loss = forward()
        return zero if loss is None else zero + loss


def backward(loss: Tensor) -> bool:
    try:
        loss.backward()
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        return False
    return True


def held(tensor: Tensor) -> Tensor:
    """The part of it that is in this process."""
    return tensor.to_local() if isinstance(tensor, DTensor) else tensor


def _leaves(loss: Tensor) -> list[Tensor]:
    nodes, waiting = set(), [loss.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in nodes:
            nodes.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return [node.variable for node in nodes if hasattr(node, "variable")]
