"""What eartune keeps in a Whisper's config.json, under the key "eartune". transformers ignores it."""

from dataclasses import dataclass, field
from typing import Any, Self

from eartune.errors import ModelError
from eartune.options import Seconds

FORMAT_VERSION = 1


@dataclass
class Record:
    # The shortest and longest fitted window that the model was trained on; None if it knows only 30 s.
    fitted: tuple[Seconds, Seconds] | None = None
    stand_ins: dict[str, str] = field(default_factory=dict)  # a language Whisper lacks -> the code used

    @classmethod
    def read(cls, config: Any) -> Self:
        stored = getattr(config, "eartune", None) or {}
        if stored.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
            raise ModelError("This model was saved by a newer eartune. Upgrade eartune to load it.")
        fitted = stored.get("fitted_windows")
        return cls((fitted[0], fitted[1]) if fitted else None, dict(stored.get("stand_ins", {})))

    def write(self, config: Any) -> None:
        config.eartune = {
            "format_version": FORMAT_VERSION,
            "fitted_windows": list(self.fitted) if self.fitted else None,
            "stand_ins": self.stand_ins,
        }
