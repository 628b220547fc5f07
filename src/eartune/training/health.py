"""Plain diagnoses of a run that is going wrong, each with the setting to change."""

from collections.abc import Sequence

from eartune.data.example import Example

SKIPS_ALLOWED = 2  # within RECENT_STEPS
RECENT_STEPS = 200
WORSENING_VALIDATIONS = 3
NAMED_ROWS = 8


def name_rows(examples: Sequence[Example]) -> str:
    more = f" and {len(examples) - NAMED_ROWS} more" if len(examples) > NAMED_ROWS else ""
    return ", ".join(example.where for example in examples[:NAMED_ROWS]) + more


def has_diverged(skipped_steps: Sequence[int]) -> bool:
    return (
        len(skipped_steps) > SKIPS_ALLOWED
        and skipped_steps[-1] - skipped_steps[-1 - SKIPS_ALLOWED] < RECENT_STEPS
    )


def validations_without_gain(errors: Sequence[float]) -> int:
    """A tie is no gain."""
    best = min(range(len(errors)), key=errors.__getitem__)
    # A new head gets everything wrong for a while; that is no reason to give up.
    return 0 if errors[best] >= 0.99 else len(errors) - 1 - best


def diagnose_worsening(errors: Sequence[float], lr: float) -> str | None:
    recent = errors[-WORSENING_VALIDATIONS:]
    if len(errors) <= WORSENING_VALIDATIONS or min(recent) <= min(errors) * 1.05 or recent[-1] <= recent[0]:
        return None
    return (
        f"The validation score keeps getting worse: its error was {min(errors):.1%} at best and is now "
        f"{errors[-1]:.1%}. The model is memorising its training data. The best weights are kept; next time use "
        f"fewer --epochs, --patience 2, or --lr {lr / 3:.0e}."
    )


def diagnose_ignored_audio(error: float, shuffled_error: float, lr: float) -> str | None:
    if error < 0.5 or error < 0.9 * shuffled_error:
        return None
    return (
        f"The decoder ignores its audio: the error is {error:.1%} with the right clips and {shuffled_error:.1%} "
        f"with shuffled ones. A newly joined decoder needs more --epochs or more data, and a CTC model or Whisper "
        f"needs far less of both. If the model worked before, it has collapsed: try --lr {lr / 5:.0e}."
    )
