"""Averaging a Trainer's gradients over its processes.

A family runs the model's parts itself, unseen by the Trainer's `DistributedDataParallel`. A second one around the loss
would miss what a subclass adds to it, and clash with the first wherever the stock forward pass runs too.
"""

import torch
from torch import distributed, nn

from eartune.training.processes import Processes, connected


def average_gradients(model: nn.Module, processes: Processes) -> None:
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    holders = processes.all_reduce([weight.grad is not None for weight in weights])
    gradients = []
    for weight, held in zip(weights, holders, strict=True):
        if held:  # not where every process dropped the layer
            if weight.grad is None:
                weight.grad = torch.zeros_like(weight)
            gradients.append(weight.grad.div_(processes.size))
    with connected():
        for sending in [distributed.all_reduce(gradient, async_op=True) for gradient in gradients]:
            sending.wait()
