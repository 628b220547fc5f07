"""Which weights train: all of them, all but a frozen encoder, or LoRA adapters and new parts."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from eartune.errors import OptionError
from eartune.families.family import Family
from eartune.families.network import Adaptable, Freezable
from eartune.models.source import quiet
from eartune.options import TrainSettings
from eartune.training.half_weights import HalfWeights


def lora_targets(network: Adaptable, frozen: Sequence[torch.nn.Module]) -> set[torch.nn.Module]:
    left_alone = {module for part in (*network.new_parts(), *frozen) for module in part.modules()}
    return set(network.lora_layers()) - left_alone


class Trainable:
    def __init__(self, family: Family, settings: TrainSettings) -> None:
        self.family, self.settings = family, settings
        self._half: HalfWeights | None = None
        self._adapted: Any = None
        self._frozen: list[torch.nn.Module] = []
        if settings.freeze == "encoder":
            if not isinstance(family.network, Freezable):
                raise OptionError(f"--freeze does not apply to a {family.traits.family} model.")
            family.network.encoder_frozen, self._frozen = True, family.network.frozen_part()
            for module in self._frozen:
                module.requires_grad_(False)
        if settings.lora:
            self._add_adapters(settings)
        if settings.dropout is not None:
            for module in family.model.modules():
                if isinstance(module, torch.nn.Dropout):
                    module.p = settings.dropout
        self.parameters: dict[str, Tensor] = {
            name: parameter for name, parameter in family.model.named_parameters() if parameter.requires_grad
        }

    def _add_adapters(self, settings: TrainSettings) -> None:
        from peft import LoraConfig, get_peft_model

        network, model = self.family.network, self.family.model
        if not isinstance(network, Adaptable):
            raise OptionError(f"--lora does not apply to a {self.family.traits.family} model.")
        new = [parameter for part in network.new_parts() for parameter in part.parameters()]
        layers = lora_targets(network, self._frozen)
        targets = [name for name, module in model.named_modules() if module in layers]
        if not targets:
            raise OptionError(
                "With --freeze encoder only this model's head trains, so --lora has nothing to adapt."
            )
        assert settings.lora_rank is not None
        config = LoraConfig(r=settings.lora_rank, lora_alpha=2 * settings.lora_rank, target_modules=targets)
        with quiet():
            self._adapted = get_peft_model(model, config)  # changes `model` in place
        for parameter in new:
            parameter.requires_grad_(True)

    def halve_frozen(self) -> None:
        """Under autocast, until `merge`."""
        network = self.family.network
        if network.autocast_dtype and (self.settings.lora or self.settings.freeze):
            self._half = HalfWeights(network)

    @property
    def count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters.values())

    def linear_parameters(self) -> dict[str, Tensor]:
        """Those that the merged weights are linear in. An adapter adds B @ A, and B starts at zero."""
        return {name: value for name, value in self.parameters.items() if ".lora_A." not in name}

    def merge(self) -> None:
        """Fold any adapters into the exact float32 weights, which leaves a stock model and ends training."""
        if self._half is not None:
            self._half.restore()
            self._half = None
        if self._adapted is not None:
            self._adapted.merge_and_unload()
            self._adapted = None
            if hasattr(self.family.model, "peft_config"):
                del self.family.model.peft_config
