"""One forward and backward pass of each kind of model, on any device."""

from dataclasses import replace

import torch
from support.classifier import labelled_texts, save_classifier
from support.ctc import items, save_ctc
from support.encoder_decoder import save_encoder_decoder
from support.parakeet import save_parakeet
from support.whisper import save_light_whisper

from eartune.data.example import Example
from eartune.data.plan import Unit
from eartune.families.learner import Item, KeepsState
from eartune.families.registry import load_family
from eartune.options import LoadOptions, TrainSettings

MODELS = {
    "whisper": (save_light_whisper, {}),
    "wav2vec2": (save_ctc, {}),
    "wavlm": (save_ctc, {"architecture": "wavlm", "norm": "layer"}),
    "w2v-bert": (save_ctc, {"architecture": "wav2vec2-bert"}),
    "parakeet-ctc": (save_parakeet, {"head": "ctc"}),
    "tdt": (save_parakeet, {}),
    "bert-decoder": (save_encoder_decoder, {}),
    "bert": (save_classifier, {}),
    "gpt2": (save_classifier, {"architecture": "gpt2"}),
}


def prepared(name, tiny):
    """A family that is ready to train without dropout, and a batch's items, of unequal lengths and masked."""
    builder, keywords = MODELS[name]
    torch.manual_seed(0)
    family = load_family(tiny(builder, **keywords), LoadOptions())
    if family.traits.classifies:
        rows = [Item(Unit((Example(text, label=label),), 0), None) for text, label in labelled_texts(4)]
        settings = TrainSettings(class_weights=True)
    else:
        rows = items((0.8, 0.45, 0.61), ["the dog", "", "no"], masked=True)
        settings = TrainSettings(language="en" if name == "whisper" else None)
    family.learner.prepare([row.unit.example for row in rows], replace(settings, dropout=0.0), 1)
    units = family.learner.set_windows([row.unit for row in rows])
    for module in family.network.train().modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    return family, [row._replace(unit=unit) for row, unit in zip(rows, units, strict=True)]


def move(family, device):
    family.network.to(device)
    family.model.tie_weights()  # which a move to the stand-in undoes
    if isinstance(family.learner, KeepsState):
        family.learner.restore(family.learner.state())


def backward(family, rows, frozen=False):
    """The loss, and its gradients."""
    family.model.zero_grad()
    with family.network.autocast():
        batch = family.learner.collate(rows, family.device)
        with torch.no_grad():
            encoded = family.network.encode_frozen(batch) if frozen else None
        loss = family.learner.loss(batch, encoded)
    loss.total.backward()
    gradients = [weight.grad.flatten() for weight in family.model.parameters() if weight.grad is not None]
    return loss, torch.cat(gradients)
