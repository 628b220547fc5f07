"""The gradient that a family learns from."""

import torch


def gradient(family, *batches):
    family.model.zero_grad()
    for batch in batches:
        family.learner.loss(family.learner.collate(batch, family.device)).total.backward()
    return torch.cat(
        [weight.grad.flatten() for weight in family.model.parameters() if weight.grad is not None]
    )
