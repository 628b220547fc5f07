"""What a run holds on each device, by arithmetic alone: so it can be asked of options that were not given."""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor, nn

from eartune.families.network import Adaptable, Freezable, Network
from eartune.options.training import DEFAULT_LORA_RANK
from eartune.training.half_weights import matrices
from eartune.training.trainable import Trainable, lora_targets

FLOAT, HALF = 4, 2  # bytes
# Shares of the float32 activations that remain.
UNDER_AUTOCAST = 0.6  # norms and the residual stream stay float32
UNDER_CHECKPOINTING = 0.1  # each layer's input


@dataclass(frozen=True)
class Footprint:
    """Sizes are in bytes, and extents in seconds of audio or tokens of text."""

    trainable: Trainable
    besides: float  # what the process holds there other than the model
    validates: bool
    lora: bool
    freeze: bool
    half: bool
    shard: bool
    processes: int

    @property
    def network(self) -> Network:
        return self.trainable.family.network

    def peak(self, activations: float) -> float:
        """The most at any time in the run, if its largest micro-batch has these activations."""
        return max(self.during_a_pass + activations, self._between_passes)

    def activations(self, extent: float, recompute: bool) -> float:
        """Of one row."""
        whole = self._row(extent, self.freeze)
        if recompute:
            # A frozen encoder too has one layer's at a time.
            least = self._row(extent, True) if isinstance(self.network, Freezable) else 0.0
            whole = least + (whole - least) * UNDER_CHECKPOINTING
        return whole * (UNDER_AUTOCAST if self.half else 1.0)

    @cached_property
    def during_a_pass(self) -> float:
        """Without the activations."""
        if self._shards > 1:
            gradients = FLOAT * self.trained / self._shards + 2 * FLOAT * self._gathered
        else:
            gradients = FLOAT * self.trained * (2 if self.processes > 1 else 1)  # DDP has its buckets too
        return self._always + gradients + self._casts

    @property
    def during_a_trial(self) -> float:
        """Without the activations: the model is whole, and each gradient is dropped as it is made."""
        return self._untrained + FLOAT * self.trained + self._casts

    @cached_property
    def trained(self) -> int:
        return sum(self._adapters.values()) + sum(weight.numel() for weight in self._in_full)

    @property
    def has_adapters(self) -> bool:
        """With a frozen encoder, some models have nothing left to adapt."""
        own = (weight for name, weight in self.trainable.parameters.items() if ".lora_" in name)
        return bool(self._adapters) or not self._in_full.isdisjoint(own)

    def _row(self, extent: float, frozen: bool) -> float:
        network = self.network
        was_frozen, network.encoder_frozen = network.encoder_frozen, frozen
        size = network.activation_bytes(extent)
        network.encoder_frozen = was_frozen
        return size

    @property
    def _shards(self) -> int:
        return self.processes if self.shard else 1

    @cached_property
    def _in_full(self) -> set[Tensor]:
        """The existing weights that train."""
        weights = set(self.trainable.parameters.values())
        if self._adds_lora and isinstance(self.network, Adaptable):
            weights &= _weights_of(self.network.new_parts())
        return weights - _weights_of(self._frozen_parts)

    @cached_property
    def _adapters(self) -> dict[Tensor, int]:
        """The size of each that `--lora` would add, by the weight that it adapts."""
        if not (self._adds_lora and isinstance(self.network, Adaptable)):
            return {}
        adapted = (layer.get_parameter("weight") for layer in lora_targets(self.network, self._frozen_parts))
        return {weight: DEFAULT_LORA_RANK * sum(weight.shape) for weight in adapted}

    @property
    def _adds_lora(self) -> bool:
        return self.lora and not self.trainable.settings.lora

    @property
    def _frozen_parts(self) -> list[nn.Module]:
        return self.network.frozen_part() if self.freeze and isinstance(self.network, Freezable) else []

    @cached_property
    def _halved(self) -> int:
        if not (self.half and (self.lora or self.freeze)):
            return 0
        return sum(weight.numel() for weight in matrices(self.network.model) - self._in_full)

    @cached_property
    def _casts(self) -> float:
        """Autocast's copies of the weights that train, which the backward pass reads."""
        cast = matrices(self.network.model) & self._in_full if self.half else ()
        return HALF * (sum(weight.numel() for weight in cast) + self.half * sum(self._adapters.values()))

    @cached_property
    def _gathered(self) -> int:
        """Under `--shard`: the largest block, and all that is in none."""
        sizes = self._adapters | {weight: weight.numel() for weight in self._in_full}
        blocks = [sum(sizes.get(each, 0) for each in block.parameters()) for block in self.network.blocks()]
        return self.trained - sum(blocks) + max(blocks, default=0)

    @cached_property
    def _untrained(self) -> float:
        frozen = sum(weight.numel() for weight in set(self.network.model.parameters()) - self._in_full)
        # On a CPU the originals stay in the same memory.
        return self.besides + FLOAT * frozen + HALF * self._halved * (-1 if self.network.on_gpu else 1)

    @property
    def _always(self) -> float:
        """With the weights that train and Adam's two moments. The host also has the best weights so far."""
        copies = 3 + (self.validates and not self.network.on_gpu)
        return self._untrained + FLOAT * self.trained * copies / self._shards

    @property
    def _between_passes(self) -> float:
        """Validation gathers what was sharded, and at the end the halved weights are float32 again."""
        gathered = FLOAT * self.trained * (self._shards > 1)
        return self._always + gathered + HALF * self._halved * self.network.on_gpu


def _weights_of(parts: list[nn.Module]) -> set[Tensor]:
    return {weight for part in parts for weight in part.parameters()}
