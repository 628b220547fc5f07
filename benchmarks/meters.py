"""Measurements that are taken the same way on both sides, from outside either."""

import resource
import sys
import time
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from benchmarks.job import Job

WARM_UP_SHARE = 0.2  # of a run's updates


def clock(job: Job) -> float:
    if job.on_gpu:
        torch.cuda.synchronize()
    return time.perf_counter()


def peak_bytes(job: Job) -> int:
    return torch.cuda.max_memory_allocated() if job.on_gpu else resident_peak(resource.RUSAGE_SELF)


def resident_peak(whose: int) -> int:
    return resource.getrusage(whose).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def wake(job: Job) -> None:
    """Start the device's libraries, which is start-up and not training."""
    with torch.autocast(job.device, torch.bfloat16, enabled=job.on_gpu):
        weight = torch.randn(64, 64, 3, device=job.device, requires_grad=True)
        frames = torch.nn.functional.conv1d(torch.randn(2, 64, 66, device=job.device), weight)[None]
        torch.nn.functional.scaled_dot_product_attention(frames, frames, frames @ frames).sum().backward()
    torch.fft.rfft(torch.randn(4, 400, device=job.device))


class UpdateMeter:
    """Watches every optimiser in the process, so that equal work is observed instead of trusted."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.times: list[float] = []
        self.trainable = 0
        self.peak = 0
        register_optimizer_step_post_hook(self._record)

    def _record(self, optimizer: torch.optim.Optimizer, *_: Any) -> None:
        if not self.times:
            parameters = (parameter for group in optimizer.param_groups for parameter in group["params"])
            self.trainable = sum(parameter.numel() for parameter in parameters if parameter.requires_grad)
        self.peak = peak_bytes(self.job)  # read here, so that saving the model afterwards is left out
        self.times.append(time.perf_counter())

    def figures(self) -> dict[str, Any]:
        warm = self.times[int(len(self.times) * WARM_UP_SHARE) :]
        return {
            "updates": len(self.times),
            "trainable": self.trainable,
            "peak_bytes": self.peak,
            "warm_update_seconds": (warm[-1] - warm[0]) / (len(warm) - 1) if len(warm) > 1 else None,
        }


def matmul_rate(job: Job) -> float:
    """FLOP/s of a large square product in the training precision: the best of several."""
    size, dtype = (8192, torch.bfloat16) if job.on_gpu else (2048, torch.float32)
    left, right, product = torch.randn(3, size, size, dtype=dtype, device=job.device)
    times = []
    for _ in range(20 if job.on_gpu else 5):
        start = clock(job)
        torch.matmul(left, right, out=product)
        times.append(clock(job) - start)
    return 2 * size**3 / min(times)
