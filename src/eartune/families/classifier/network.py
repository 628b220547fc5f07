"""Running a classifier so that padding changes nothing, and running its head alone on remembered states.

Which side a model may be padded on, and which position its head reads, is written only in each architecture's
`forward`. Both are found by trying the candidates on a short text, which also covers models not yet written.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from eartune.data.example import Example
from eartune.errors import ModelError
from eartune.families.classifier import anatomy
from eartune.families.classifier.tokens import TextEncoder
from eartune.families.network import Network
from eartune.models.batch import Batch
from eartune.models.blocks import stock_blocks
from eartune.models.masks import masks_unread
from eartune.models.transfer import selected, to_device, true_places

INPUTS = ("input_ids", "attention_mask", "token_type_ids")
PROBE = Example(text="a b c")
PROBE_PADDING = 5  # tokens

# What a head may need of one row, from the least to the most: each gives (positions, hidden).
Pooling = Callable[[Tensor, Tensor | None, Tensor], Tensor]
POOLINGS: dict[str, Pooling] = {
    "pooler": lambda states, pooled, words: states[:1] if pooled is None else pooled[None],
    "first": lambda states, pooled, words: states[:1],
    # Causal heads read the last token that is not the padding token, even where the text ends in one.
    "last": lambda states, pooled, words: states[(words.cumsum(0) * words).argmax()][None],
    "mean": lambda states, pooled, words: states.mean(0, keepdim=True),
    "all": lambda states, pooled, words: states,
}


class ClassifierNetwork(Network):
    def __init__(self, model: PreTrainedModel, texts: TextEncoder, lacking: Collection[str]) -> None:
        super().__init__(model)
        self.texts = texts
        self.ignores_padding = True  # False for such as FNet, whose rows then run with others of their length
        self._pooler_is_new = any(".pooler." in name for name in lacking)

    def forward(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Tensor:
        """(rows, classes). With what `encode_frozen` gave for the same rows, only the head runs."""
        places, parts = [], []
        for rows, inputs in self._groups(batch):
            places += rows
            if encoded is None:
                parts.append(self._logits(inputs))
            else:
                parts.append(self._head(inputs, [encoded[row] for row in rows], self._reading[1]))
        if len(parts) == 1:
            return parts[0]
        return torch.cat(parts)[to_device(torch.tensor(places).argsort(), parts[0].device)]

    def class_logits(self, batch: Batch) -> Tensor:
        return self(batch)

    def activation_bytes(self, extent: float) -> float:
        config = self.model.config.get_text_config()
        width, heads = getattr(config, "hidden_size", 768), getattr(config, "num_attention_heads", 12)
        layers = getattr(config, "num_hidden_layers", 12) * (2 if config.is_encoder_decoder else 1)
        # A GPU's fused attention keeps no scores, even with dropout.
        is_fused = self.device.type == "cuda" and config._attn_implementation == "sdpa"
        layer = extent * (20 * width + (0 if is_fused else 3 * heads * extent))
        return 4.0 * layer * (1 if self.encoder_frozen else layers)

    def blocks(self) -> Sequence[nn.Module]:
        config = self.model.config
        if config.is_encoder_decoder or not self.ignores_padding:  # a batch may then go through in groups
            return []
        return stock_blocks(self.model.base_model, getattr(config.get_text_config(), "num_hidden_layers", 0))

    def lora_layers(self) -> list[nn.Module]:
        return anatomy.base_layers(self.model)

    def new_parts(self) -> list[nn.Module]:
        pooler = [self.model.base_model.pooler] if self._pooler_is_new and not self.encoder_frozen else []
        return anatomy.head_modules(self.model) + pooler

    def frozen_part(self) -> list[nn.Module]:
        return [self.model.base_model]

    def encode_frozen(self, batch: Batch) -> list[Tensor]:
        """For each row, as little of the base model's output as the head needs: usually (1, hidden)."""
        pooling = POOLINGS[self._reading[0]]
        encoded: dict[int, Tensor] = {}
        for rows, inputs in self._groups(batch):
            with self._without_noise():
                _, output = self._run_base(inputs)
            encoded.update(zip(rows, self._pool(inputs, output, pooling), strict=True))
        return [encoded[row] for row in range(len(encoded))]

    def choose_padding_side(self) -> None:
        """Set the tokenizer to pad where the model does not notice, whatever it was set to."""
        tokenizer = self.texts.tokenizer
        # The class's own, because an earlier Trainer may have wrapped the instance's in mixed precision.
        forward = partial(type(self.model).forward, self.model, return_dict=True)
        with self._probing() as alone:
            expected = forward(**alone).logits
            for side in dict.fromkeys((tokenizer.padding_side, "right", "left")):
                margins = (PROBE_PADDING, 0) if side == "left" else (0, PROBE_PADDING)
                padded = {
                    name: nn.functional.pad(values, margins, value=self.texts.pad_id * (name == "input_ids"))
                    for name, values in alone.items()
                }
                if _agree(forward(**padded).logits, expected):
                    tokenizer.padding_side = tokenizer.init_kwargs["padding_side"] = side
                    return
        self.ignores_padding = False

    @cached_property
    def _reading(self) -> tuple[str, type]:
        """The pooling that gives the head all it reads, and the type of the base model's output."""
        with self._probing() as inputs:
            expected, output = self._run_base(inputs)
            if "last_hidden_state" in output:
                for name, pooling in POOLINGS.items():
                    if _agree(
                        self._head(inputs, self._pool(inputs, output, pooling), type(output)), expected
                    ):
                        return name, type(output)
        raise ModelError(
            f"The head of {type(self.model).__name__} cannot be run apart from its base model. "
            "Leave out --freeze encoder, or use --lora."
        )

    def _groups(self, batch: Batch) -> Iterator[tuple[list[int], Batch]]:
        """The rows that can go through the model together, with their inputs."""
        inputs = {name: values for name, values in batch.items() if name != "labels"}
        config = self.model.config
        if "input_ids" not in inputs or (self.ignores_padding and not config.is_encoder_decoder):
            yield list(range(len(next(iter(inputs.values()))))), inputs
            return
        ids = inputs["input_ids"]
        real = inputs.get("attention_mask", torch.ones_like(ids)).bool()
        keys = torch.zeros_like(ids[:, :2])
        if config.is_encoder_decoder:
            # BART and T5 refuse rows with unequal numbers of end tokens, as a pair and a single text have.
            keys = (ids == config.eos_token_id).sum(1, keepdim=True)
        if not self.ignores_padding:
            keys = torch.cat([keys, real.sum(1, keepdim=True)], dim=1)
        groups: dict[tuple[int, ...], list[int]] = {}
        for row, key in enumerate(keys.tolist()):
            groups.setdefault(tuple(key), []).append(row)
        for rows in groups.values():
            used = real[rows].any(0)
            yield rows, {name: inputs[name][rows][:, used] for name in INPUTS if name in inputs}

    def _logits(self, inputs: Batch) -> Tensor:
        device = self.device
        moved = {
            name: to_device(value, device) if torch.is_tensor(value) else value
            for name, value in inputs.items()
        }
        with masks_unread(device):
            return self.model(**moved, return_dict=True).logits

    def _run_base(self, inputs: Batch) -> tuple[Tensor, ModelOutput]:
        """The logits, and the base model's output when it is called as this architecture calls it."""
        outputs: list[ModelOutput] = []
        with self.model.base_model.register_forward_hook(lambda _, __, output: outputs.append(output)):
            logits = self._logits(inputs)
        return logits, outputs[0]

    def _pool(self, inputs: Batch, output: Mapping[str, Tensor], pooling: Pooling) -> list[Tensor]:
        states, pooled = output["last_hidden_state"], output.get("pooler_output")
        real, words = inputs["attention_mask"].bool(), inputs["input_ids"] != self.texts.pad_id
        return [
            pooling(own, None if pooled is None else pooled[row], words[row][real[row]]).clone()
            for row, own in enumerate(selected(states, real).split(real.sum(1).tolist()))
        ]

    def _head(self, inputs: Batch, encoded: Sequence[Tensor], output_type: type[ModelOutput]) -> Tensor:
        real = inputs["attention_mask"].bool()
        flat = to_device(torch.cat(list(encoded)), self.device).to(self.model.dtype)
        if len(flat) == len(real):
            # One vector a row stands at every position, so the head finds it wherever it looks.
            states = flat[:, None].expand(-1, real.shape[1], -1)
        else:
            states = flat.new_zeros(real.numel(), flat.shape[-1])
            states = states.index_copy(0, true_places(real, flat.device), flat).unflatten(0, real.shape)
        fields = {"last_hidden_state": states}
        if "pooler_output" in output_type.__dataclass_fields__:
            fields["pooler_output"] = states[:, 0]
        # A head's steps are spread over `forward`, so that runs, with a stand-in for the base model.
        name, base = self.model.base_model_prefix, self.model.base_model
        self.model.set_submodule(name, _Replay(output_type(**fields)))
        try:
            return self._logits(inputs)
        finally:
            self.model.set_submodule(name, base)

    @contextmanager
    def _probing(self) -> Iterator[Batch]:
        with self._without_noise(), torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            yield {
                name: values.to(self.device)
                for name, values in self.texts.pad([self.texts.encode(PROBE)]).items()
            }

    @contextmanager
    def _without_noise(self) -> Iterator[None]:
        """Draws no random numbers, so a step's dropout is the same whether or not this ran within it."""
        modes = [(module, module.training) for module in self.model.modules()]
        self.model.eval()
        try:
            with torch.random.fork_rng([]):  # some layers draw for layer drop even in eval mode
                yield
        finally:
            for module, training in modes:
                module.training = training


class _Replay(nn.Module):
    def __init__(self, output: ModelOutput) -> None:
        super().__init__()
        self.output = output

    def forward(self, *_: object, **__: object) -> ModelOutput:
        return self.output


def _agree(found: Tensor, expected: Tensor) -> bool:
    """Equal but for rounding. Reading the wrong position changes logits by about their own size."""
    least = 1e-2 if expected.is_cuda else 2e-4  # a GPU may multiply float32 with ten bits
    tolerance = max(least, 16 * torch.finfo(expected.dtype).eps)
    return bool((found - expected).abs().max() <= tolerance * expected.abs().max())
