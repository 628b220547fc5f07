"""What glibc does with the memory that a CPU step frees.

glibc maps every block over 32 MB afresh, so each CPU step faults in its largest tensors page by page.
That is about a tenth of a step of whisper-tiny, whose vocabulary gradient is 80 MB. So it is kept for the next step,
except by a sharded run, which is short of memory: kept, the gathered layers leave holes that undo what sharding saves.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

# From malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -3, -4
# glibc adapts its thresholds until one is set by hand. These are where it arrives under torch's large blocks.
USUAL = {M_MMAP_MAX: 65_536, M_MMAP_THRESHOLD: 32 << 20, M_TRIM_THRESHOLD: 64 << 20}
KEEPING = {M_MMAP_MAX: 0, M_TRIM_THRESHOLD: 2**31 - 1}
RETURNING = {M_MMAP_THRESHOLD: 1 << 20}


@contextmanager
def freed_memory(device: torch.device, *, is_kept: bool) -> Iterator[None]:
    if device.type != "cpu" or platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for option, value in (KEEPING if is_kept else RETURNING).items():
        libc.mallopt(option, value)
    try:
        yield
    finally:
        for option, value in USUAL.items():
            libc.mallopt(option, value)
        libc.malloc_trim(0)
