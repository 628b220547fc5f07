"""`--shard`: FSDP2 over the weights that train, gathered a block at a time.

FSDP needs every process to run every block, in one order, both ways. Here a process may have no rows, drop a
layer or run out of memory. So FSDP wraps *gates*, and sees only a *baton*: a zero that goes through all of them.
A block's real work is done while its gate is open, and a gate with no work is passed all the same. Autograd runs
the latest node first, so in the backward pass too the work falls between its gate's opening and closing.
"""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

from eartune.errors import RunError
from eartune.families.network import Network
from eartune.models.devices import is_out_of_memory
from eartune.training.exchange import Exchange, Forward, backward
from eartune.training.memory import SMALLER_MODEL
from eartune.training.processes import Processes


class _Gate(nn.Module):
    def __init__(self, *parts: nn.Module) -> None:
        super().__init__()
        self.parts = nn.ModuleList(parts)

    def forward(self, baton: Tensor, inside: Callable[[Tensor], Tensor]) -> Tensor:
        return inside(baton)


class _OutOfStep(Exception):
    """FSDP itself failed, so nobody knows which exchange the other processes are waiting for."""


class Sharded(Exchange):
    is_sharded = True

    def __init__(self, parameters: dict[str, Tensor], network: Network, processes: Processes) -> None:
        self._device, trained = processes.device, set(parameters.values())
        self._places = [
            (module, name, parameter)
            for module in network.model.modules()
            for name, parameter in module.named_parameters(recurse=False)
            if parameter in trained
        ]
        tied = {each for each, uses in Counter(each for *_, each in self._places).items() if uses > 1}
        self._blocks = [
            block for block in network.blocks() if trained.intersection(block.parameters()) - tied
        ]
        self._gates = [_Gate(block) for block in self._blocks]
        self._root: Any = _Gate(*self._gates, network)
        mesh = init_device_mesh(self._device.type, (processes.size,))
        for gate in (*self._gates, self._root):
            own = trained if gate is self._root else trained - tied
            sharded: Any = fully_shard(gate, mesh=mesh, ignored_params=set(gate.parameters()) - own)
            sharded.set_reduce_scatter_unused_params(True, recurse=False)
        for module in network.modules():  # transformers drops no layer of a module with this mark
            vars(module).pop("_is_fsdp_managed_module", None)
        self._shards = {parameter: getattr(module, name) for module, name, parameter in self._places}
        super().__init__({name: self._shards[parameter] for name, parameter in parameters.items()})
        self._let_go()

        self._baton: Tensor | None = None  # set during a forward pass
        self._passed = 0  # of the gates
        self._resume: Tensor | None = None  # where a failed backward pass can go on from
        for place, block in enumerate(self._blocks):
            block.forward = partial(self._call, place, block.forward)
        # cuDNN would move a recurrent layer's weights into a buffer of its own, which FSDP does not fill.
        self._recurrent = [module for module in network.modules() if isinstance(module, nn.RNNBase)]
        for module in self._recurrent:
            vars(module)["flatten_parameters"] = lambda: None
            warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")

    def learn(self, forward: Forward, is_last: bool) -> bool:
        def through_all_gates() -> Tensor | None:
            loss = forward()
            self._pass_up_to(len(self._gates))
            return loss

        self._baton, self._passed = torch.zeros((), device=self._device, requires_grad=True), 0
        try:
            loss = self._through(self._root, through_all_gates)
            baton, self._baton, self._resume = self._baton, None, None
            if backward(baton if loss is None else baton + loss):
                return True
            del loss  # its graph holds the memory
            if self._resume is None or not backward(self._resume):
                raise _OutOfStep
        except _OutOfStep:
            raise RunError(
                f"{self._device} has no room to gather a block of the model. Start more processes, or free its "
                f"memory; the same command resumes. {SMALLER_MODEL}"
            ) from None
        self._root.reset_iter_state()
        return False

    def _call(self, place: int, forward: Callable[..., Any], *inputs: Any, **keywords: Any) -> Any:
        if self._baton is None:  # the model is whole, or gradient checkpointing is repeating an open block
            return forward(*inputs, **keywords)
        assert place >= self._passed, "`Network.blocks` are to be called once each, in order"
        self._pass_up_to(place)
        self._passed += 1
        return self._through(self._gates[place], partial(forward, *inputs, **keywords))

    def _pass_up_to(self, place: int) -> None:
        while self._passed < place:
            self._passed += 1
            self._through(self._gates[self._passed - 1], lambda: None)

    def _through(self, gate: _Gate, work: Callable[[], Any]) -> Any:
        results, errors = [], []

        def inside(baton: Tensor) -> Tensor:
            self._baton = self._marked(baton, can_resume=False)
            try:
                results.append(work())
            except Exception as error:  # the gate must close first
                errors.append(error)
            return self._marked(self._baton, can_resume=True)

        assert self._baton is not None
        try:
            self._baton = self._marked(
                gate(self._marked(self._baton, can_resume=True), inside), can_resume=False
            )
        except (RuntimeError, MemoryError) as error:
            if is_out_of_memory(error):
                raise _OutOfStep from error
            raise
        if errors:
            raise errors.pop()
        return results.pop()

    def _marked(self, baton: Tensor, can_resume: bool) -> Tensor:
        """`can_resume`: going backward from here, the network's work comes next, and not FSDP's."""
        marked = baton.clone()
        marked.register_hook(lambda _: setattr(self, "_resume", baton if can_resume else None))
        return marked

    def norm(self, of_each: Sequence[float]) -> float:
        return math.hypot(*of_each)

    @contextmanager
    def whole(self) -> Iterator[None]:
        self._gather()
        try:
            yield
        finally:
            self._let_go()

    def finish(self) -> None:
        for module in (*self._blocks, *self._recurrent):
            vars(module).pop("forward" if module in self._blocks else "flatten_parameters")
        self._gather()
        for shard in self._shards.values():  # which FSDP's own cycles would keep for a while
            shard.to_local().untyped_storage().resize_(0)

    @torch.no_grad()
    def _gather(self) -> None:
        for parameter, shard in self._shards.items():
            parameter.data = shard.full_tensor().clone()  # without the padding of an uneven split
        for module, name, parameter in self._places:
            setattr(module, name, parameter)

    def _let_go(self) -> None:
        for module, name, parameter in self._places:
            setattr(module, name, self._shards[parameter])
            parameter.data = parameter.new_empty(0)
