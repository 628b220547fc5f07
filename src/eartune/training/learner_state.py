"""Keeping a learner's own tensors up to date, and the same in every process."""

from torch import Tensor

from eartune.families.learner import KeepsState, Learner
from eartune.training.processes import Processes


def refresh_state(learner: Learner, updates: int | None, processes: Processes) -> None:
    """`updates` is None where something else than training has changed the weights."""
    if isinstance(learner, KeepsState) and (updates is None or learner.is_stale(updates)):
        learner.restore(
            processes.broadcast(
                learner.refresh(1 if updates is None else updates) if processes.is_main else {}
            )
        )


def state_of(learner: Learner) -> dict[str, Tensor]:
    return learner.state() if isinstance(learner, KeepsState) else {}


def restore_state(learner: Learner, state: dict[str, Tensor]) -> None:
    if isinstance(learner, KeepsState):
        learner.restore(state)
