"""Choosing a device and a precision, and recognising when its memory runs out."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from eartune.errors import OptionError

# On a CPU, torch compiles a kernel for each shape that it meets, and two caches keep 1,024 of them each. Every
# clip has a length of its own, so few are used again, and scattered over the heap they pin down what is freed.
KERNEL_CACHES = ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY")
KERNELS_KEPT = 32


def choose_device(name: str | None) -> torch.device:
    if name in (None, "auto"):
        if torch.cuda.is_available():
            return torch.device("cuda", torch.cuda.current_device())
        return torch.device("cpu")
    try:
        device = torch.device(str(name))
    except RuntimeError:
        raise OptionError(f"--device is {name!r}. Use cpu, cuda, or a numbered GPU such as cuda:1.") from None
    if device.type == "cpu":
        return device
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    count = torch.accelerator.device_count() if accelerator and accelerator.type == device.type else 0
    if (device.index or 0) >= count:
        raise OptionError(
            f"--device is {name}, and torch {torch.__version__} finds {count} such device(s) here. "
            "Leave --device out, or use --device cpu."
        )
    return device


def choose_autocast(precision: str | None, device: torch.device) -> torch.dtype | None:
    if precision in (None, "auto"):
        if device.type != "cuda":
            return None
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if precision == "fp16" and device.type == "cpu":
        raise OptionError("--precision fp16 needs a GPU. On a CPU use fp32, or bf16 where the CPU has it.")
    return {"fp32": None, "fp16": torch.float16, "bf16": torch.bfloat16}[str(precision)]


def keep_few_kernels() -> None:
    for name in KERNEL_CACHES:  # torch has no call for it, and reads these when it first needs a kernel
        os.environ.setdefault(name, str(KERNELS_KEPT))


@contextmanager
def attention_for_any_shape() -> Iterator[None]:
    """Keep from cuDNN's attention, which builds a kernel for each new shape. Here most batches have one."""
    was_enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(was_enabled)


_OUT_OF_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "not enough memory",  # torch on Windows
    "alloc_failed",
    "allocation_failed",
    "failed to allocate memory",  # onnxruntime, as are the next two
    "bad_alloc",
    "bad allocation",
)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    # The CPU allocator, cuBLAS, cuFFT and cuDNN raise plain RuntimeErrors, and onnxruntime types of its own.
    is_native = isinstance(error, RuntimeError) or type(error).__module__.startswith("onnxruntime.")
    return is_native and any(sign in str(error).lower() for sign in _OUT_OF_MEMORY)
