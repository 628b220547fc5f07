"""Which rows CTC can learn from, its vocabulary and head for them, and its loss."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import ctc_loss
from transformers import Wav2Vec2CTCTokenizer

from eartune.data.example import Example, Problem
from eartune.errors import DataError
from eartune.families.ctc.head import Change, make_head, plan_head, show
from eartune.families.ctc.languages import Languages
from eartune.families.ctc.network import CtcNetwork
from eartune.families.ctc.reader import CtcReader, require_transcription
from eartune.families.ctc.recipe import ctc_recipe, diagnose_blanks
from eartune.families.ctc.vocabulary import Vocabulary
from eartune.families.learner import DataSize, Item, Learner, Loss, Recipe
from eartune.models.batch import IGNORED, Batch, padded_labels
from eartune.models.dropout import set_dropout_rates
from eartune.options import TrainSettings
from eartune.progress import note

LONG_SECONDS = 60.0  # attention's memory grows with the square of a clip's length


class CtcLearner(Learner):
    def __init__(
        self, network: CtcNetwork, reader: CtcReader, tokenizer: Wav2Vec2CTCTokenizer | None
    ) -> None:
        self.network, self.encoder, self.reader, self.tokenizer = network, network.encoder, reader, tokenizer
        self.languages = Languages.of(network.model, tokenizer)
        self.is_fixed = False  # the vocabulary will gain no more characters
        self._change: Change = "built" if reader.lack else "kept"
        self._language: str | None = None

    def select_language(self, language: str | None) -> None:
        if self.languages and self.languages.switch(language):
            self.reader.known = Vocabulary.of_head(self.network.model, self.tokenizer)

    def faults(self, example: Example, settings: TrainSettings) -> Iterator[Problem]:
        if too_short := list(self.encoder.faults(example)):
            yield from too_short
            return
        written = self._written(example, settings.language)
        if not self.reader.lack and (lacking := self.reader.vocabulary.lacking(written)):
            what = f"The text has characters that the vocabulary lacks: {show(lacking)}."
            if self.is_fixed:
                fix = "Add them to the vocabulary, or to the first rows of a stream, which it is built from."
                yield Problem.error(example, "unknown_characters", what, fix)
            else:
                fix = "Training adds them to the vocabulary. If they are not spoken, remove them."
                yield Problem.warning(example, "unknown_characters", what, fix)
        if example.seconds is None:
            return
        if (frames := self.encoder.frames(example.seconds)) < (needed := _frames_needed(written)):
            what = (
                f"The text needs {needed} frames, one for each character and one between equal letters, "
                f"and {example.seconds:.2f} s of audio gives {frames}."
            )
            fix = "Check that the text belongs to this audio, or leave the row out with --skip-bad."
            yield Problem.error(example, "text_too_long_for_audio", what, fix)
        if example.seconds > LONG_SECONDS:
            what = f"The audio lasts {example.seconds:.0f} s, which takes much memory to train on."
            yield Problem.warning(example, "long_audio", what, "Cut it with `eartune segment`.")

    def _written(self, example: Example, language: str | None = None) -> str:
        vocabulary = self.reader.known or Vocabulary.empty()
        return vocabulary.written(example.text, example.language or language or self._language)

    def decode_labels(self, ids: Sequence[int]) -> str:
        vocabulary = self.reader.known
        if vocabulary is None:
            raise DataError(
                "The labels are token ids, and the model has no tokenizer that says what they spell. "
                "Give the rows a `text`, or name the folder of the tokenizer that made them with --tokenizer."
            )
        ids = [number for number in ids if number not in (IGNORED, vocabulary.blank_id)]
        if strays := [number for number in ids if not 0 <= number < len(vocabulary.tokens)]:
            raise DataError(
                f"The labels hold the id {strays[0]}, and the model's vocabulary has "
                f"{len(vocabulary.tokens)} tokens. Make them with its own tokenizer, or give the text."
            )
        unknown = sum(vocabulary.tokens[number] == vocabulary.unknown for number in ids)
        if 2 * unknown > len(ids):
            raise DataError(
                f"{unknown} of the {len(ids)} labels are {vocabulary.unknown}: the text was in another case "
                "or script than the vocabulary. Give the rows a `text`, and eartune will fit the two."
            )
        if unknown:
            self.reader.warn_once(
                "Some labels hold the unknown token. What it stood for is lost and left out."
            )
        return vocabulary.text(ids)

    def can_score(self, examples: Sequence[Example]) -> bool:
        return self.reader.lack is None

    def starts_trained(self) -> bool:
        return self._change != "built"

    def settle(self, examples: Sequence[Example], settings: TrainSettings) -> TrainSettings:
        require_transcription(settings.task)
        if self.languages and settings.language is None:
            note(f"Training starts from the {self.languages.default} adapter; --language picks another.")
        self.select_language(settings.language)
        self._change = plan_head(self.reader.known, self.reader.lack, examples, settings.language).change
        return settings

    def recipe(self, size: DataSize, settings: TrainSettings) -> Recipe:
        return ctc_recipe(self.encoder.weights, self._change, size, settings)

    def prepare(self, examples: Sequence[Example], settings: TrainSettings, steps: int) -> None:
        model, reader = self.network.model, self.reader
        self.select_language(settings.language)
        plan = plan_head(reader.known, reader.lack, examples, settings.language)
        plan.announce()
        model.lm_head = make_head(model.lm_head, reader.known, plan)
        self.network.untrained = [] if plan.change == "kept" else [model.lm_head]
        reader.known, reader.lack, self.tokenizer = plan.vocabulary, None, plan.vocabulary.tokenizer()
        self.languages, self.is_fixed = None, True
        self._change, self._language = plan.change, settings.language
        config = model.config
        config.vocab_size, config.pad_token_id = len(plan.vocabulary.tokens), plan.vocabulary.blank_id
        config.bos_token_id, config.eos_token_id = self.tokenizer.bos_token_id, self.tokenizer.eos_token_id
        self.encoder.freeze_front_end()
        if settings.dropout is not None:
            set_dropout_rates(self.encoder.base.encoder, settings.dropout)
            self.encoder.set_layer_drop(settings.dropout)

    def allows_speed(self, example: Example, speed: float) -> bool:
        # A frame is kept in hand, because resampling may round the length down.
        frames = self.encoder.frames((example.seconds or 0.0) / speed)
        return frames > max(1, _frames_needed(self._written(example)))

    def collate(self, items: Sequence[Item], device: torch.device) -> Batch:
        vocabulary, rows = self.reader.vocabulary, []
        for example in (item.unit.example for item in items):
            for character in vocabulary.lacking(self._written(example)):
                self.reader.warn_once(f"The vocabulary lacks {show([character])}, so the loss leaves it out.")
            rows.append(vocabulary.spell(example.text, example.language or self._language))
        return {"labels": padded_labels(rows).to(device), **self.network.collate_audio(items, device)}

    def loss(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Loss:
        """Counted in characters, and an empty row as one. Labels are padded with blanks or negative ids."""
        logits, labels, blank_id = self.network(batch, encoded), batch["labels"], self.reader.blank_id
        labelled = (labels >= 0) & (labels != blank_id)
        counts = labelled.sum(1)
        sizes = counts.cpu()
        total = ctc_loss(
            logits.hidden.log_softmax(-1).transpose(0, 1),
            labels[labelled].long(),
            torch.tensor(logits.lengths),
            sizes,
            blank_id,
            reduction="sum",
            zero_infinity=self.network.model.config.ctc_zero_infinity,
        )
        spoken = logits.mask() & (counts > 0)[:, None]  # a row with no text is rightly all blank
        blank, whole = (
            torch.stack([(logits.hidden.argmax(-1) == blank_id) & spoken, spoken]).sum((1, 2)).tolist()
        )
        return Loss(total, int(sizes.clamp(min=1).sum()), {"blank_share": (blank, whole)} if whole else {})

    def logits(self, batch: Batch) -> Sequence[Tensor]:
        return self.network(batch).clips()

    def diagnose(self, shares: Mapping[str, Sequence[float]], steps: int) -> str | None:
        history = shares.get("blank_share", ())
        return diagnose_blanks(history, steps, self._change == "built", self.network.encoder_frozen)


def _frames_needed(written: str) -> int:
    return len(written) + sum(first == second for first, second in pairwise(written))
