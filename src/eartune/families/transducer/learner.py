"""Which rows a transducer can learn from, its vocabulary for them, and its loss."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from eartune.families.learner import DataSize, Item, Loss, Recipe
from eartune.families.transducer.lattice import Cells
from eartune.families.transducer.network import TransducerNetwork
from eartune.families.transducer.reader import TransducerReader
from eartune.families.vocabulary.head import HeadPlan, grow_rows
from eartune.families.vocabulary.learner import SpellingLearner
from eartune.families.vocabulary.recipe import subword_recipe
from eartune.models.batch import Batch
from eartune.models.transfer import to_device
from eartune.options import TrainSettings

ON_PATH = 0.2  # the chance of a cell, from which `--keep` holds the model's answer there
NEVER = -1e4  # a logit


class TransducerLearner(SpellingLearner):
    network: TransducerNetwork
    reader: TransducerReader
    why_so_many_frames = "with as many {unit}s at each as the model can write"

    def __init__(self, network: TransducerNetwork, reader: TransducerReader) -> None:
        super().__init__(network, reader)
        self.has_style = reader.vocabulary.case == "both"

    @property
    def label_padding(self) -> int:
        """As the stock losses count their labels."""
        return self.network.model.config.pad_token_id if self.network.durations else self.reader.blank_id

    def frames_needed(self, tokens: Sequence[object]) -> int:
        rules = self.reader.rules
        if rules.durations and 0 not in rules.durations:
            return (len(tokens) + 1) * min(rules.durations)
        return math.ceil(len(tokens) / rules.most_symbols)

    def recipe(self, size: DataSize, settings: TrainSettings) -> Recipe:
        return subword_recipe(self._change, size, settings)

    def fit_weights(self, plan: HeadPlan) -> None:
        if plan.change == "kept":
            return
        model, old, new = self.network.model, self.reader.vocabulary, plan.vocabulary
        parts: list[nn.Module] = [model.decoder.embedding, model.joint.head]
        for part in parts:
            grow_rows(part, old, new)
        self.network.untrained = parts
        config, generation, size = model.config, model.generation_config, len(new.tokens)
        if config.pad_token_id == old.blank_id:
            config.pad_token_id = generation.pad_token_id = new.blank_id
        config.vocab_size = model.joint.vocab_size = size
        config.blank_token_id = model.decoder.blank_token_id = generation.decoder_start_token_id = (
            new.blank_id
        )
        generation.suppress_tokens = [*range(size, size + len(self.network.durations))] or None

    def collate(self, items: Sequence[Item], device: torch.device) -> Batch:
        batch = super().collate(items, device)
        return {
            **batch,
            "decoder_input_ids": functional.pad(batch["labels"], (1, 0), value=self.reader.blank_id),
        }

    def loss(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Loss:
        """Counted in labels, and an empty row as one."""
        count = (batch["labels"] != self.label_padding).sum(1).clamp(min=1).sum()
        return Loss(self.network(batch, encoded).sum(), int(count))

    def positions(self, batch: Batch) -> Sequence[Tensor]:
        """The cells that the labels' likely alignments pass: each a frame, and how many labels are written."""
        cells = self.network.joint(batch).passed(ON_PATH)
        counts = cells.row.bincount(minlength=len(batch["labels"])).tolist()
        return torch.stack([cells.frame, cells.written], 1).split(counts)

    def logits_at(self, batch: Batch, positions: Sequence[Tensor]) -> Sequence[Tensor]:
        """A TDT's durations are a choice of their own, and so get positions of their own."""
        counts, joint = [len(own) for own in positions], self.network.joint(batch)
        rows = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
        cells = to_device(
            torch.cat([rows[:, None], torch.cat(list(positions)).cpu()], 1), self.network.device
        )
        logits = joint.logits(Cells(*cells.unbind(1)))
        if not joint.durations:
            return logits.split(counts)
        tokens, durations = logits.split([joint.size, len(joint.durations)], 1)
        durations = functional.pad(durations, (0, joint.size - len(joint.durations)), value=NEVER)
        return [torch.cat(pair) for pair in zip(tokens.split(counts), durations.split(counts), strict=True)]
