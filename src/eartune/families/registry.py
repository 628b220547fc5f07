"""Which family a model belongs to. A new family is one line here."""

from importlib import import_module

import torch
from transformers import PretrainedConfig

from eartune.errors import ModelError
from eartune.families.family import Family
from eartune.models.devices import choose_autocast, choose_device
from eartune.models.linear import prefers_onednn, use_onednn
from eartune.models.source import find_source, quiet
from eartune.options import LoadOptions, PathLike

# Asked in order, and imported only when asked.
FAMILIES = (
    "eartune.families.whisper.family:WhisperFamily",
    "eartune.families.encoder_decoder.family:EncoderDecoderFamily",
    "eartune.families.transducer.family:TransducerFamily",
    "eartune.families.ctc.parakeet:ParakeetCtcFamily",
    "eartune.families.ctc.family:CtcFamily",
    "eartune.families.classifier.family:ClassifierFamily",
)


def family_of(config: PretrainedConfig, options: LoadOptions) -> type[Family]:
    for entry in FAMILIES:
        module, name = entry.split(":")
        family: type[Family] = getattr(import_module(module), name)
        if family.recognises(config, options):
            return family
    raise ModelError(
        f"{config.name_or_path or 'This'} is a {config.model_type} model. eartune takes Whisper, Parakeet, "
        "wav2vec2-family models, speech encoder-decoders and text models that can classify."
    )


def load_family(model: PathLike, options: LoadOptions, seed: int = 0) -> Family:
    """Load a hub name, a transformers folder, a Trainer checkpoint, a LoRA adapter or a run folder."""
    device = choose_device(options.device)
    autocast_dtype = choose_autocast(options.precision, device)
    source = find_source(model, options)
    with quiet(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)  # for tensors that the checkpoint lacks
        family = family_of(source.config, options).load(source, options)
    if options.weights:
        family.network.to(device)
    if device.type == "cpu" and prefers_onednn():
        use_onednn(family.model)
    family.network.autocast_dtype = autocast_dtype
    family.network.eval()
    return family
