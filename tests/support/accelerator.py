"""A stand-in for a GPU, which takes the code's other branches and notes where a real one would be waited for.

Its tensors say that they are on the `meta` device, and hold their values in a tensor of the CPU.
"""

import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

import eartune

DEVICE, CPU = torch.device("meta"), torch.device("cpu")
aten = torch.ops.aten
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
CTC = (aten._ctc_loss, aten._ctc_loss_backward)  # on CUDA, each copies the lengths from pageable memory


class OnDevice(torch.Tensor):
    @staticmethod
    def __new__(cls, held):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
        )
        tensor.held = held
        return tensor

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), keywords=None):
        raise AssertionError("The stand-in's tensors are used outside `accelerator()`.")

    def tolist(self):
        return self.cpu().tolist()


def _callers():
    """The functions of eartune that are running, the innermost first."""
    frame, names = sys._getframe(), []
    while frame := frame.f_back:
        if Path(frame.f_code.co_filename).is_relative_to(Path(eartune.__file__).parent):
            names.append(frame.f_code.co_name)
    return names


def _waits(function, arguments, goes_to):
    packet, first = function.overloadpacket, arguments[0]
    if packet in (aten._to_copy, aten.copy_):
        source = arguments[packet is aten.copy_]
        target = first.device if packet is aten.copy_ else goes_to or source.device
        return source.device != target and not (source.is_cpu and _callers()[:1] == ["to_device"])
    if packet in INDEXING:
        indices = [index for index in arguments[1] if index is not None]
        if packet is not aten.index and len(indices) == 1 and not arguments[2].ndim:
            return indices[0].is_cpu  # CUDA makes it a `masked_fill`
        return any(index.is_cpu or index.dtype == torch.bool for index in indices)
    return packet in CTC or bool(
        {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*function.tags}
    )


class _Accelerator(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.waits = []  # each an operation, and the function of eartune that asked for it

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        tensors = [each for each in tree_leaves((arguments, keywords)) if torch.is_tensor(each)]
        goes_to, packet = keywords.get("device"), function.overloadpacket
        if goes_to != DEVICE and all(each.is_cpu for each in tensors):
            return function(*arguments, **keywords)
        # `torch.tensor(values, device=...)` and indexing by a list copy from the host, where no mode sees it.
        assert not any(each.is_meta and each.numel() and type(each) is torch.Tensor for each in tensors), (
            "a copy"
        )
        if packet not in (aten._to_copy, aten.copy_, *INDEXING, *CTC):
            assert not any(each.is_cpu and each.ndim for each in tensors), f"{function} mixes devices"
        if arguments and _waits(function, arguments, goes_to):
            self.waits.append((packet.__name__, next(iter(_callers()), "backward")))
        held, held_keywords = tree_map(_on_cpu, (arguments, keywords))
        result = function(*held, **held_keywords)
        if goes_to == CPU or (packet is aten.copy_ and arguments[0].is_cpu):
            return result
        return return_and_correct_aliasing(
            function, arguments, keywords, tree_map_only(torch.Tensor, OnDevice, result)
        )


def _on_cpu(value):
    if isinstance(value, OnDevice):
        return value.held
    if torch.is_tensor(value) and value.is_meta:  # one with no values
        return torch.empty_like(value, device=CPU)
    return CPU if isinstance(value, torch.device) else value


@contextmanager
def accelerator():
    """Gives the list of waits so far."""

    class Autocast(torch.autocast):  # which torch does not have for `meta`
        def __init__(self, device_type, *arguments, **keywords):
            super().__init__("cpu", *arguments, **keywords)

    with mock.patch("torch.autocast", Autocast), _Accelerator() as mode:
        yield mode.waits
