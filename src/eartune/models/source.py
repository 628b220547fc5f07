"""Finding a model's files and loading them, with errors that name the cause."""

import json
import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from transformers import FeatureExtractionMixin, PretrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from eartune.errors import EartuneError, ModelError
from eartune.options import LoadOptions, PathLike
from eartune.paths import expanded
from eartune.progress import note

TOKENIZER_FILES = ("tokenizer.json", "vocab.json", "vocab.txt", "spiece.model", "sentencepiece.bpe.model")
FEATURE_FILES = ("preprocessor_config.json", "processor_config.json")
ADAPTER_FILE = "adapter_config.json"
WEIGHT_FILES = ("model*.safetensors", "pytorch_model*.bin")
# The setting that gives an output layer its size, and that layer's names.
HEADS = {
    "num_labels": r"\.(classifier|(classifier|classification_head)\.out_proj|score|logits_proj)\.weight$",
    "vocab_size": r"\.lm_head\.weight$",
}
NOT_NEMO = (
    "eartune reads transformers' format: use nvidia/parakeet-tdt-0.6b-v3 or nvidia/parakeet-ctc-0.6b, or convert "
    "your own model with models/parakeet/convert_nemo_to_hf.py from transformers' source, and give that folder."
)


class Processor(NamedTuple):
    tokenizer: PreTrainedTokenizerBase
    feature_extractor: FeatureExtractionMixin | None = None


@dataclass(frozen=True)
class Source:
    name: str  # a hub name or a folder with config.json
    config: PretrainedConfig
    options: LoadOptions
    adapter: str | None = None  # a peft folder or hub name, to merge into the model

    def load_model(
        self, model_class: type[PreTrainedModel], *, may_lack: Sequence[str] = ()
    ) -> tuple[PreTrainedModel, set[str]]:
        """The model in float32, and the names of the tensors that the checkpoint lacked.

        Those must match a pattern in `may_lack`, and have been initialised. Without `options.weights` the
        model is on the meta device and nothing is reported as lacking.
        """
        remote = {"trust_remote_code": True} if self.options.trust_remote_code else {}
        with explained(f"The weights of {self.name}"):
            if not self.options.weights:
                with torch.device("meta"):
                    if hasattr(model_class, "from_config"):  # an Auto class
                        return model_class.from_config(self.config, **remote), set()
                    return model_class(self.config), set()
            model, report = model_class.from_pretrained(
                self.name,
                config=self.config,
                dtype=torch.float32,
                weights_only=True,
                output_loading_info=True,
                ignore_mismatched_sizes=self.adapter is not None,  # it may bring a head of another size
                **remote,
            )
        lacking = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
        unexpected = sorted(key for key in lacking if not any(re.search(form, key) for form in may_lack))
        if unexpected:
            raise ModelError(
                f"{self.name} lacks {len(unexpected)} of the model's weights, such as {unexpected[0]}. "
                "They would be random. The checkpoint is incomplete, or its config.json is another model's."
            )
        if self.adapter:
            from peft import PeftModel

            with explained(f"The adapter in {self.adapter}"):
                adapted = PeftModel.from_pretrained(model, self.adapter)
                saved = adapted.active_peft_config.modules_to_save or ()
                lacking = {key for key in lacking if not any(name in key for name in saved)}
                model = adapted.merge_and_unload().requires_grad_(True)
        return model, lacking

    def load_tokenizer(self) -> PreTrainedTokenizerBase:
        tokenizer = self.find_tokenizer()
        if tokenizer is None:
            raise ModelError(
                f"{self.adapter or self.name} has no tokenizer, and names no model whose tokenizer fits it. "
                "Name its tokenizer with --tokenizer, or save the processor into the folder."
            )
        return tokenizer

    def find_tokenizer(self) -> PreTrainedTokenizerBase | None:
        return self._companion(transformers.AutoTokenizer, TOKENIZER_FILES, "tokenizer")

    def find_feature_extractor(self) -> FeatureExtractionMixin | None:
        return self._companion(transformers.AutoFeatureExtractor, FEATURE_FILES, "feature extractor")

    def _companion(self, loader: Any, files: Sequence[str], what: str) -> Any | None:
        # Given a folder without its files, transformers builds an empty tokenizer and says nothing.
        own = [place for place in (self.options.tokenizer, self.adapter or self.name) if place]
        for place in (*own, *self._relatives()):
            if holds(place, files):
                if place not in own:
                    if files is TOKENIZER_FILES and self._has_another_vocabulary(place):
                        continue
                    note(f"{own[-1]} has no {what}, so it is taken from {place}.")
                with explained(f"The {what} of {place}"):
                    return loader.from_pretrained(place, trust_remote_code=self.options.trust_remote_code)
            if place == self.options.tokenizer and files is TOKENIZER_FILES:
                raise ModelError(f"--tokenizer is {place}, and no tokenizer was found there.")
        return None

    def _relatives(self) -> Iterator[str]:
        """Where a Trainer checkpoint's processor usually is: in the folder above, or with the base model."""
        folder = Path(self.adapter or self.name)
        if folder.name.startswith("checkpoint-"):
            yield str(folder.resolve().parent)
        if self.adapter:
            yield self.name
        elif folder.is_dir() and (base := _read_json(self.name, "config.json").get("_name_or_path")):
            yield base

    def _has_another_vocabulary(self, place: str) -> bool:
        """Fine-tuning CTC replaces the base model's letters, which would then spell nonsense."""
        theirs = _read_json(place, "config.json").get("vocab_size") if holds(place, ["config.json"]) else None
        ours = getattr(self.config, "vocab_size", None)
        return bool(theirs and ours and theirs != ours)


def find_source(model: PathLike, options: LoadOptions) -> Source:
    name, folder = str(model), expanded(model)
    if folder.suffix.lower() == ".nemo" and not folder.is_dir():
        raise ModelError(f"{name} is a NeMo archive. {NOT_NEMO}")
    if folder.is_dir():
        folder = _model_folder(folder)
        name = str(folder)
        if (folder / ADAPTER_FILE).is_file() and not any(any(folder.glob(form)) for form in WEIGHT_FILES):
            return _adapted(name, options)
    elif folder.exists():
        raise ModelError(f"{name} is a file. Give the model's folder, or a hub name.")
    elif not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
        raise ModelError(
            f"There is no folder {name}, and that is not a hub name such as openai/whisper-small."
        )
    try:
        return Source(name, _read_config(name, options), options)
    except ModelError as error:
        # A hub repository without a config.json gives ValueError; one that cannot be reached, OSError.
        if not isinstance(error.__cause__, ValueError):
            raise
        if not holds(name, [ADAPTER_FILE]):
            if re.search("parakeet|canary|conformer", name, re.IGNORECASE):
                raise ModelError(
                    f"{error}\nIt may be published only as a NeMo archive. {NOT_NEMO}"
                ) from error
            raise
    return _adapted(name, options)


def save_parts(folder: Path, *parts: transformers.utils.PushToHubMixin | None) -> None:
    with quiet():
        for part in parts:
            if part is not None:
                part.save_pretrained(folder)


def _adapted(adapter: str, options: LoadOptions) -> Source:
    from peft import load_peft_weights

    base = _read_json(adapter, ADAPTER_FILE).get("base_model_name_or_path")
    if not base:
        raise ModelError(f"{adapter}/{ADAPTER_FILE} does not name its base model.")
    config = _read_config(adapter if holds(adapter, ["config.json"]) else base, options)
    # peft saves a new head, but not the setting that gave it its size.
    with explained(f"The adapter in {adapter}"):
        for key, tensor in load_peft_weights(adapter, device="cpu").items():
            for setting, layer in HEADS.items():
                if re.search(layer, key) and getattr(config, setting, len(tensor)) != len(tensor):
                    setattr(config, setting, len(tensor))
    return Source(base, config, options, adapter)


def _read_config(name: str, options: LoadOptions) -> PretrainedConfig:
    with explained(f"The model {name}"):
        return transformers.AutoConfig.from_pretrained(name, trust_remote_code=options.trust_remote_code)


def _model_folder(folder: Path) -> Path:
    for candidate in (folder, folder / "model"):
        if (candidate / "config.json").is_file() or (candidate / ADAPTER_FILE).is_file():
            return candidate
    if (folder / "run.json").is_file():
        raise ModelError(f"The run in {folder} has not finished. Run its train command again to resume it.")
    if archive := next(folder.glob("*.nemo"), None):
        raise ModelError(f"{folder} holds no model but the NeMo archive {archive.name}. {NOT_NEMO}")
    checkpoints = sorted(
        (path.name for path in folder.glob("checkpoint-*")), key=lambda name: (len(name), name)
    )
    hint = f" Name one of its checkpoints, such as {folder / checkpoints[-1]}." if checkpoints else ""
    raise ModelError(f"{folder} holds no model: it has no config.json.{hint}")


def holds(place: str, files: Sequence[str]) -> bool:
    for name in files:
        try:
            if transformers.utils.cached_file(place, name):
                return True
        except (OSError, ValueError):
            continue
    return False


def _read_json(place: str, name: str) -> dict[str, Any]:
    with explained(f"{place}/{name}"):
        path = Path(str(transformers.utils.cached_file(place, name)))
        return dict(json.loads(path.read_text(encoding="utf-8")))


@contextmanager
def explained(subject: str) -> Iterator[None]:
    """transformers, the hub client and safetensors raise many types for a missing or damaged model."""
    try:
        with quiet():
            yield
    except (EartuneError, MemoryError):
        raise
    except Exception as error:
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        if "trust_remote_code" in str(error):
            advice = "It runs code of its own; pass --trust-remote-code if you trust that code."
        else:
            advice = "Check the name or folder, and for a hub model your connection and access."
        raise ModelError(f"{subject} cannot be loaded: {reason}\n{advice}") from error


@contextmanager
def quiet() -> Iterator[None]:
    """Keep transformers' load reports and progress bars to itself: eartune says what matters of them."""
    library = transformers.utils.logging
    hub = logging.getLogger("huggingface_hub")
    verbosity, bars, hub_level = library.get_verbosity(), library.is_progress_bar_enabled(), hub.level
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        library.set_verbosity_error()
        library.disable_progress_bar()
        hub.setLevel(logging.ERROR)
        try:
            yield
        finally:
            library.set_verbosity(verbosity)
            hub.setLevel(hub_level)
            if bars:
                library.enable_progress_bar()
