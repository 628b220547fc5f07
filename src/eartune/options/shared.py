"""The options of several jobs, grouped by the layer that reads them. `None` means that eartune chooses."""

from dataclasses import dataclass
from typing import Annotated, Any

from eartune.options.declaration import Ability, Option, Options
from eartune.options.values import Hotword

TASKS = ("transcribe", "translate")

SPEECH = Ability("hears", "speech models")
TEXT = Ability("reads_text", "text classifiers")
TRANSLATION = Ability("translates", "models that can be told to translate, such as Whisper")
WINDOWS = Ability("has_windows", "models that pad each clip to a window, such as Whisper")

DECODING_JOBS = ("evaluate", "transcribe", "label", "serve")  # that turn speech into text for the user
READING_JOBS = ("check", "train", "evaluate", "score", "classify", "export")
RUNNING_JOBS = ("demo", "train", *DECODING_JOBS, "classify", "segment", "load")
LOADING_JOBS = ("check", "train", *DECODING_JOBS, "classify", "export", "load")
SPEECH_JOBS = ("check", "train", *DECODING_JOBS)
_RELEASED_SPEECH_JOBS = ("check", "train", "evaluate", "transcribe")

SECTIONS = (
    "Model",
    "Training",
    "Words to expect",
    "Scoring",
    "Machine",
    "Reading data (ordinary files need none of these)",
)
MODEL, TRAINING, STEERING, SCORING, MACHINE, READING = SECTIONS  # of --help, in order


@dataclass(frozen=True, kw_only=True)
class JoinOptions(Options, jobs=("check", "train"), section=MODEL):
    decoder: Annotated[str | None, Option("A text model to join to a speech encoder.", "MODEL")] = None
    length_adapter: Annotated[bool, Option("Shorten the encoder's output for the decoder.")] = False


@dataclass(frozen=True)
class LoadOptions(JoinOptions, jobs=RUNNING_JOBS, section=MACHINE):
    device: Annotated[str | None, Option("cpu, cuda or cuda:N.", "DEVICE")] = None
    precision: Annotated[
        str | None,
        Option("fp32, fp16 or bf16.", "TYPE", choices=("auto", "fp32", "fp16", "bf16"), stored=True),
    ] = None
    trust_remote_code: Annotated[
        bool, Option("Run code that comes with the model.", jobs=(*LOADING_JOBS, "segment"))
    ] = False
    tokenizer: Annotated[
        str | None,
        Option(
            "The model whose tokenizer a bare checkpoint uses.", "MODEL", LOADING_JOBS, MODEL, stored=True
        ),
    ] = None
    weights: bool = True  # False builds the model on the meta device, which is enough to check data
    is_reused: bool = False  # the model outlives one job, so what speeds up later ones is worth making


@dataclass(frozen=True, kw_only=True)
class PredictOptions(Options, jobs=("train", *DECODING_JOBS)):
    """What decides a prediction, and so is also among a run's settings."""

    language: Annotated[
        str | None,
        Option(
            "The spoken language of rows that name none: de, de-DE or German.",
            "LANGUAGE",
            (*SPEECH_JOBS, "score", "segment", "export"),
            needs=SPEECH,
            only_warns_in=(*_RELEASED_SPEECH_JOBS, "export"),
        ),
    ] = None
    task: Annotated[
        str | None,
        Option(
            "Whisper: transcribe or translate.",
            "TASK",
            (*SPEECH_JOBS, "export"),
            choices=TASKS,
            needs={"transcribe": SPEECH, "translate": TRANSLATION},
            only_warns_in=_RELEASED_SPEECH_JOBS,
        ),
    ] = None
    beams: Annotated[
        int,
        Option(
            "Beam width; 1, the default, decodes greedily.", needs=SPEECH, only_warns_in=_RELEASED_SPEECH_JOBS
        ),
    ] = 1
    window: Annotated[
        str | None,
        Option(
            "Whisper: cached (the default), fitted, or full for the stock 30 s.",
            "KIND",
            choices=("auto", "cached", "fitted", "full"),
            needs={"auto": SPEECH, "cached": WINDOWS, "fitted": WINDOWS, "full": WINDOWS},
            only_warns_in=("evaluate", "transcribe"),
        ),
    ] = None
    max_length: Annotated[
        int | None,
        Option(
            "Classifiers: cut texts to this many tokens.",
            jobs=("check", "train", "evaluate", "classify", "export", "serve"),
            needs=TEXT,
            only_warns_in=("check", "evaluate"),
        ),
    ] = None


@dataclass(frozen=True)
class DecodeOptions(PredictOptions, jobs=(*DECODING_JOBS, "classify")):
    batch_size: Annotated[int | None, Option("Rows predicted at once. Results do not depend on it.")] = None
    words: Annotated[bool, Option("Give each word's times and confidence.", jobs=("transcribe",))] = False
    logits: bool = False  # keep each prediction's logits, to compare an export with its source

    # What `SteeringOptions` become.
    hotwords: tuple[Hotword, ...] = ()
    prompt: str | None = None
    lm: Any = None  # a `Fusion`, from a layer above this one

    @property
    def steering(self) -> list[str]:
        """Which of these three are given."""
        return [name for name in ("hotwords", "prompt", "lm") if getattr(self, name)]


@dataclass(frozen=True, kw_only=True)
class AuditOptions(Options, jobs=("train", "evaluate", "export")):
    skip_bad: Annotated[bool, Option("Leave out rows with errors, and count them.", may_change=True)] = False
