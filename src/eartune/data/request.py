"""What the caller of `read` wants, as every layout sees it."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from eartune.options import DataOptions

Modality: TypeAlias = Literal["speech", "text"]
Role: TypeAlias = Literal["train", "validation", "test"]

# Advice for data that lacks one half.
HAVE_THEM_WRITTEN = "To have a model write the transcripts, run `eartune label MODEL AUDIO --out DIR`."
STEER_WITH_IT = (
    "Text alone trains nothing, but `transcribe` and `evaluate` can use it: sentences with --lm, "
    "and names or terms with --hotwords."
)


@dataclass(frozen=True)
class Request:
    options: DataOptions = field(default_factory=DataOptions)
    modality: Modality | None = None  # None: tell from the data
    role: Role = "train"
    need_target: bool = True  # whether every row must have a transcript or a label
    scored: bool = False  # rows hold a system's output beside the reference, and need no audio

    @property
    def named_columns(self) -> dict[str, str]:
        """The columns that the user named, by role."""
        roles = ("audio", "text", "label", "speaker", "pair")
        named = {role: getattr(self.options, f"{role}_column") for role in roles}
        return {role: str(name) for role, name in named.items() if name is not None}
