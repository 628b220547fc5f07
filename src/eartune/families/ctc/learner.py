"""CTC's loss, and how a head of characters is fitted to the data."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import ctc_loss
from transformers import Wav2Vec2CTCTokenizer

from eartune.data.example import Example
from eartune.families.ctc.languages import Languages
from eartune.families.ctc.network import CtcNetwork
from eartune.families.ctc.reader import CtcReader
from eartune.families.ctc.recipe import ctc_recipe, diagnose_blanks
from eartune.families.learner import DataSize, Loss, Recipe
from eartune.families.vocabulary.characters import Vocabulary
from eartune.families.vocabulary.head import HeadPlan, make_head
from eartune.families.vocabulary.learner import SpellingLearner
from eartune.models.batch import Batch
from eartune.models.frames import length_mask
from eartune.models.transfer import selected, to_device
from eartune.options import TrainSettings
from eartune.progress import note

WITHOUT_CTC = ("mps",)  # kinds of device on which torch may have no kernel for the loss


class CtcLearner(SpellingLearner):
    network: CtcNetwork
    reader: CtcReader
    why_so_many_frames = "one for each {unit} and one between equal ones"

    def frames_needed(self, tokens: Sequence[object]) -> int:
        return len(tokens) + sum(first == second for first, second in pairwise(tokens))

    def loss(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Loss:
        """Counted in tokens, and an empty row as one. Labels are padded with blanks or negative ids."""
        labels, blank_id = batch["labels"].cpu(), self.reader.blank_id
        labelled = (labels >= 0) & (labels != blank_id)
        counts, logits = labelled.sum(1), self.network(batch, encoded)
        # A row with no text is rightly all blank.
        spoken = length_mask(logits.lengths, labels.device) & (counts > 0)[:, None]
        blanks, whole = (selected(logits.hidden.argmax(-1), spoken) == blank_id).sum(), int(spoken.sum())
        device = labels.device if logits.hidden.device.type in WITHOUT_CTC else logits.hidden.device
        # torch's kernel waits for a GPU, here and in the backward pass, as it copies the lengths to it.
        total = ctc_loss(
            logits.hidden.log_softmax(-1).transpose(0, 1).to(device),
            to_device(labels[labelled].long(), device),
            torch.tensor(logits.lengths),
            counts,
            blank_id,
            reduction="sum",
            zero_infinity=self.network.model.config.ctc_zero_infinity,
        ).to(logits.hidden.device)
        return Loss(total, int(counts.clamp(min=1).sum()), {"blank_share": (blanks, whole)} if whole else {})

    def logits(self, batch: Batch) -> Sequence[Tensor]:
        return self.network(batch).clips()

    def diagnose(self, shares: Mapping[str, Sequence[float]], steps: int) -> str | None:
        history = shares.get("blank_share", ())
        return diagnose_blanks(
            history, steps, self._change in ("built", "new script"), self.network.encoder_frozen
        )


class CharacterLearner(CtcLearner):
    def __init__(
        self, network: CtcNetwork, reader: CtcReader, tokenizer: Wav2Vec2CTCTokenizer | None
    ) -> None:
        super().__init__(network, reader)
        self.tokenizer, self.languages = tokenizer, Languages.of(network.model, tokenizer)

    def select_language(self, language: str | None) -> None:
        if self.languages and self.languages.switch(language):
            self.reader.known = Vocabulary.of_head(self.network.model, self.tokenizer)

    def settle(self, examples: Sequence[Example], settings: TrainSettings) -> TrainSettings:
        if self.languages and settings.language is None:
            note(f"Training starts from the {self.languages.default} adapter; --language picks another.")
        self.select_language(settings.language)
        return super().settle(examples, settings)

    def recipe(self, size: DataSize, settings: TrainSettings) -> Recipe:
        return ctc_recipe(self.encoder.weights, self._change, size, settings)

    def prepare(self, examples: Sequence[Example], settings: TrainSettings, steps: int) -> None:
        self.select_language(settings.language)
        super().prepare(examples, settings, steps)

    def fit_weights(self, plan: HeadPlan) -> None:
        model, config = self.network.model, self.network.model.config
        model.lm_head = make_head(model.lm_head, self.reader.known, plan)
        self.network.untrained = [] if plan.change == "kept" else [model.lm_head]
        self.tokenizer, self.languages = plan.vocabulary.tokenizer(), None
        config.vocab_size, config.pad_token_id = len(plan.vocabulary.tokens), plan.vocabulary.blank_id
        config.bos_token_id, config.eos_token_id = self.tokenizer.bos_token_id, self.tokenizer.eos_token_id
