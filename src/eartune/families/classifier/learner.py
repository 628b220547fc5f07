"""Fitting a classifier's head to the classes, and its loss."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from eartune.data.example import Example, Label, Problem
from eartune.errors import DataError
from eartune.families.classifier import anatomy
from eartune.families.classifier.labels import distinct_labels, name_labels, write_labels
from eartune.families.classifier.network import ClassifierNetwork
from eartune.families.classifier.reader import ClassifierReader
from eartune.families.classifier.tokens import Tokens
from eartune.families.learner import DataSize, Item, Learner, Loss, Recipe
from eartune.models.batch import Batch
from eartune.models.record import update_record
from eartune.models.transfer import to_device
from eartune.options import TrainSettings
from eartune.progress import note

ENOUGH_UPDATES = 320  # small data sets get more epochs, to reach about this many
ENOUGH_HEAD_UPDATES = 1500


class ClassifierLearner(Learner):
    def __init__(self, network: ClassifierNetwork, reader: ClassifierReader) -> None:
        self.network, self.model, self.reader, self.texts = network, network.model, reader, reader.texts
        self._head_is_trained = reader.refusal is None
        self._prepared = False
        self._class_weights: Tensor | None = None

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.reader.traits.labels

    def faults(self, example: Example, settings: TrainSettings) -> Iterator[Problem]:
        yield from self.texts.faults(example, settings.max_length, remember=True)
        if self._prepared and example.label is not None and self.class_of(example.label) is None:
            yield Problem.error(
                example,
                "unknown_label",
                f"The label {example.label!r} is not among the classes that training began with: "
                f"{name_labels(self.labels)}.",
                "Mend the label, or shuffle the rows so that every class comes early.",
            )

    def can_score(self, examples: Sequence[Example]) -> bool:
        labels = {example.label for example in examples if example.label is not None}
        return self._head_is_trained and all(self.class_of(label) is not None for label in labels)

    def starts_trained(self) -> bool:
        return self._head_is_trained

    def class_of(self, label: Label) -> int | None:
        """The label's place among the logits. A table may spell as "1" what a frame held as 1."""
        names = [str(known) for known in self.labels]
        return names.index(str(label)) if str(label) in names else None

    def recipe(self, size: DataSize, settings: TrainSettings) -> Recipe:
        batch = settings.batch_size or (16 if size.rows < 10_000 else 32)
        updates = max(size.rows / batch, 1)  # in an epoch
        if settings.freeze == "encoder":
            return Recipe(lr=2e-3, epochs=min(max(round(ENOUGH_HEAD_UPDATES / updates), 5), 30), batch=batch)
        epochs = min(max(round(ENOUGH_UPDATES / updates), 3), 15)
        if settings.lora:
            return Recipe(lr=5e-4, epochs=epochs, batch=batch)
        # Deeper models diverge at rates that suit shallow ones.
        layers = getattr(self.model.config.get_text_config(), "num_hidden_layers", 12)
        return Recipe(
            lr=5e-5 if layers <= 6 else 3e-5 if layers <= 12 else 1.5e-5, epochs=epochs, batch=batch
        )

    def prepare(self, examples: Sequence[Example], settings: TrainSettings, steps: int) -> None:
        self.allow_cutting(settings.max_length)
        given = [example.label for example in examples if example.label is not None]
        self._fit_head(distinct_labels(given))
        self._prepared, self.reader.refusal = True, None
        self._class_weights = None
        if settings.class_weights:
            counts = Counter(map(str, given))
            weights = [len(given) / (len(counts) * counts[str(label)]) for label in self.labels]
            self._class_weights = torch.tensor(weights)
            note(f"Classes are weighted by their rarity, from {min(weights):.2f} to {max(weights):.2f}.")
        if settings.dropout is not None:
            anatomy.set_dropout_rates(self.model, settings.dropout)

    def _fit_head(self, labels: list[Label]) -> None:
        if len(labels) < 2:
            raise DataError(
                f"The training rows have {f'only the label {labels[0]!r}' if labels else 'no labels'}, and a "
                "classifier needs two classes or more. Check --label-column, and shuffle a sorted stream."
            )
        places = [self.class_of(label) if self._head_is_trained else None for label in labels]
        kept = {new: old for new, old in enumerate(places) if old is not None}
        named = f"{len(labels)} classes: {name_labels(labels)}"
        if len(kept) == len(labels) == len(self.labels):
            labels = [labels[new] for new in sorted(kept, key=kept.__getitem__)]
            note(f"The model's head is kept, with its {named}.")
        else:
            anatomy.rebuild_output_layer(self.model, len(labels), kept)
            if self._head_is_trained:
                carried = f" The {len(kept)} in common keep their weights." if kept else ""
                note(f"The head knew {name_labels(self.labels)}, and is rebuilt for {named}.{carried}")
            else:
                note(f"A new head is built for {named}.")
            self._head_is_trained = False
        self._set_labels(labels)

    def _set_labels(self, labels: Sequence[Label]) -> None:
        self.reader.traits = replace(self.reader.traits, labels=tuple(labels))
        write_labels(self.model.config, labels)

    def name_classes(self, labels: Iterable[Label]) -> None:
        count = len(self.labels)
        if self.labels != tuple(range(count)):
            return
        names = distinct_labels(labels)
        if all(self.class_of(label) is not None for label in names):
            return
        if len(names) != count:
            raise DataError(
                f"The training rows have {len(names)} classes ({name_labels(names)}), and the model "
                f"has {count} outputs. Load it with num_labels={len(names)}."
            )
        self._set_labels(names)
        note(f"The model's classes are now named, in this order: {name_labels(names)}.")

    def allow_cutting(self, max_length: int | None) -> None:
        """Cut longer texts from now on, also after the model has been saved and loaded again."""
        if max_length is not None:
            self.texts.max_length = self.texts.cut_at(max_length)
            update_record(self.model.config, max_length=max_length)

    def length(self, example: Example) -> float:
        return len(self.texts.encode(example, remember=True).ids)

    def collate(self, items: Sequence[Item], device: torch.device) -> Batch:
        batch = self.texts.pad([self._tokens(item) for item in items])
        examples = [item.unit.example for item in items]
        if any(example.label is not None for example in examples):
            batch["labels"] = torch.tensor([self._target(example) for example in examples])
        return batch  # on the host, where the network groups its rows

    def _tokens(self, item: Item) -> Tokens:
        if item.processed is None:
            return self.texts.encode(item.unit.example, remember=True)
        ids, types = item.processed["input_ids"], item.processed.get("token_type_ids")
        where, limit = item.unit.example.where, self.texts.limit
        size = len(self.model.get_input_embeddings().weight)
        if not len(ids) or not 0 <= ids.min() <= ids.max() < size:
            raise DataError(
                f"{where}  `input_ids` must hold ids from 0 to {size - 1}. "
                "Make them with the model's own tokenizer, or give the text."
            )
        if limit is not None and len(ids) > limit:
            raise DataError(
                f"{where}  `input_ids` has {len(ids)} tokens, and the model reads at most {limit}. "
                f"Tokenise with truncation=True and max_length={limit}."
            )
        return Tokens(ids.numpy(), None if types is None else types.numpy())

    def _target(self, example: Example) -> int:
        target = None if example.label is None else self.class_of(example.label)
        if target is None:
            raise DataError(
                f"{example.where}  The label {example.label!r} is not one of the model's classes: "
                f"{name_labels(self.labels)}. Load the model with id2label naming every class."
            )
        return target

    def loss(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Loss:
        logits, weights = self.network(batch, encoded).float(), self._class_weights
        targets = to_device(batch["labels"], logits.device)
        weights = None if weights is None else to_device(weights, logits.device)
        total = torch.nn.functional.cross_entropy(logits, targets, weights, reduction="sum")
        return Loss(total, len(targets) if weights is None else weights[targets].sum())
