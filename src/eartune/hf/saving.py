"""Saving a Trainer's model as a folder that needs nothing else."""

import copy
from pathlib import Path

from transformers import PreTrainedModel

from eartune.families.family import Family
from eartune.hf.adopt import adopt, inner_model, is_peft
from eartune.models.source import Processor, save_parts
from eartune.progress import note

ADAPTER_FOLDER = "adapter"


def save_adapter(model: PreTrainedModel, processor: Processor, folder: Path) -> None:
    # peft takes another vocab_size than the base model's for resized embeddings, and fails where it finds none.
    lacks = type(inner_model(model)).__name__.endswith(("ForCTC", "ForRNNT", "ForTDT"))
    model.save_pretrained(folder, save_embedding_layers=False if lacks else "auto")
    save_parts(folder, *processor)


def save_complete(model: PreTrainedModel, family: Family, processor: Processor, folder: Path) -> None:
    """Weights, tokenizer, feature extractor and generation settings. Adapters are merged into a copy."""
    if is_peft(model):
        # transformers would apply an adapter that lay beside the merged weights a second time.
        save_adapter(model, processor, folder / ADAPTER_FOLDER)
        for stale in ("adapter_config.json", "adapter_model.safetensors"):
            (folder / stale).unlink(missing_ok=True)
        merged = copy.deepcopy(model).merge_and_unload()
        vars(merged).pop("peft_config", None)
        family = adopt(merged, processor)
        note(f"{folder} holds the merged model, and {folder / ADAPTER_FOLDER} the adapter alone.")
    family.save(folder)
