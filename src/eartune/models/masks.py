"""Attention masks that transformers builds without waiting for the device.

It reads each padding mask, to see whether it is all ones and can be left out.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import torch
from transformers.masking_utils import ALL_MASK_ATTENTION_FUNCTIONS, AttentionMaskInterface

KINDS = ("sdpa", "eager")  # of attention


@contextmanager
def masks_unread(device: torch.device) -> Iterator[None]:
    """It holds for all threads. That changes how soon their masks are made, and not what is attended to."""
    kinds = () if device.type == "cpu" else KINDS
    for kind in kinds:
        ALL_MASK_ATTENTION_FUNCTIONS[kind] = partial(_built, kind)
    try:
        yield
    finally:
        for kind in kinds:
            with suppress(KeyError):  # another thread was done first
                del ALL_MASK_ATTENTION_FUNCTIONS[kind]


def _built(kind: str, *arguments: Any, **keywords: Any) -> Any:
    if keywords.get("attention_mask") is not None:
        keywords |= {"allow_is_causal_skip": False, "allow_is_bidirectional_skip": False}
    return AttentionMaskInterface()[kind](*arguments, **keywords)
