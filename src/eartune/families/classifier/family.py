"""The classifier family."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import torch
import transformers
from torch import Tensor

from eartune.data.example import Example, Label, Problem
from eartune.errors import DataError, ModelError, OptionError
from eartune.families.base import DataSize, Family, Item, Loss, Recipe
from eartune.families.classifier import anatomy, record
from eartune.families.classifier.network import ClassifierNetwork
from eartune.families.classifier.tokens import TextEncoder
from eartune.families.predictor import Input, Traits
from eartune.models.batch import Batch
from eartune.models.source import Source, quiet
from eartune.options import DecodeOptions, LoadOptions, TrainSettings
from eartune.prediction import Prediction
from eartune.progress import note

LOADER = transformers.AutoModelForSequenceClassification
ENOUGH_UPDATES = 320  # small data sets get more epochs, to reach about this many
ENOUGH_HEAD_UPDATES = 1500


class ClassifierFamily(Family):
    def __init__(self, model: Any, tokenizer: Any, lacking: frozenset[str] = frozenset()) -> None:
        super().__init__(model)
        self.tokenizer = tokenizer
        self.labels = record.read_labels(model.config)
        self._lacking = lacking
        self._head_is_trained = not lacking and _picks_one_class(model.config)
        self._prepared = False
        self._class_weights: Tensor | None = None

        max_length = record.read_record(model.config).get("max_length")
        stated = tokenizer.model_max_length if tokenizer.model_max_length != max_length else None
        self.texts = TextEncoder(
            tokenizer,
            pad_id=anatomy.choose_pad_id(model, tokenizer),
            limit=anatomy.token_limit(model, stated),
            max_length=max_length,
        )
        self.network = ClassifierNetwork(model, self.texts)
        if not any(weight.is_meta for weight in model.parameters()):
            try:
                with quiet():
                    self.network.choose_padding_side()
            except (IndexError, TypeError, ValueError, RuntimeError) as error:
                raise ModelError(
                    f"{type(model).__name__} cannot classify plain text from this tokenizer: {error}\n"
                    "The tokenizer may be another model's, or the model may need more than text."
                ) from error

    @classmethod
    def recognises(cls, config: Any, options: LoadOptions) -> bool:
        own_code = getattr(config, "auto_map", None) or {}
        known = transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING
        return type(config) in known or LOADER.__name__ in own_code

    @classmethod
    def load(cls, source: Source, options: LoadOptions) -> Self:
        if options.decoder or options.length_adapter:
            raise OptionError(
                f"--decoder and --length-adapter go with a speech encoder, and {source.name} is a text model."
            )
        model, lacking = replace(source, options=replace(options, weights=False)).load_model(LOADER)
        if options.weights:
            outside_base = rf"^(?!{re.escape(model.base_model_prefix)}\.)"
            model, lacking = source.load_model(LOADER, may_lack=(outside_base, r"\.pooler\."))
        return cls(model.eval(), source.load_tokenizer(), frozenset(lacking))

    @classmethod
    def wrap(cls, model: Any, processor: Any) -> Self:
        tokenizer = getattr(processor, "tokenizer", processor)
        if not isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
            raise ModelError(f"A text classifier needs its tokenizer, and got {type(processor).__name__}.")
        if not any("SequenceClassification" in kind.__name__ for kind in type(model).__mro__):
            raise ModelError(f"{type(model).__name__} is no classifier. Load it with {LOADER.__name__}.")
        if not _picks_one_class(model.config):
            raise ModelError("eartune trains classifiers of one class a row, not regression or multi-label.")
        return cls(model, tokenizer)

    def save(self, folder: Path) -> None:
        if self.texts.max_length is not None:
            self.tokenizer.model_max_length = self.texts.max_length  # what `truncation=True` then cuts to
        self.tokenizer("")  # tokenizer.json would keep the truncation of the latest call
        with quiet():
            self.model.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)

    def exportable(self) -> Any:
        from eartune.families.classifier.export import exportable

        self._require_head()
        return exportable(self)

    @property
    def traits(self) -> Traits:
        return Traits(family="classifier", modality="text", labels=self.labels)

    def faults(self, example: Example, settings: TrainSettings) -> Iterator[Problem]:
        yield from self.texts.faults(example, settings.max_length, remember=True)
        if self._prepared and example.label is not None and self.class_of(example.label) is None:
            yield Problem.error(
                example,
                "unknown_label",
                f"The label {example.label!r} is not among the classes that training began with: "
                f"{record.name_labels(self.labels)}.",
                "Mend the label, or shuffle the rows so that every class comes early.",
            )

    def input_faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        return self.texts.faults(example, options.max_length)

    def can_score(self, examples: Sequence[Example]) -> bool:
        labels = {example.label for example in examples if example.label is not None}
        return self._head_is_trained and all(self.class_of(label) is not None for label in labels)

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
        self._fit_head(record.distinct_labels(given))
        self._prepared = True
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
        named = f"{len(labels)} classes: {record.name_labels(labels)}"
        if len(kept) == len(labels) == len(self.labels):
            labels = [labels[new] for new in sorted(kept, key=kept.__getitem__)]
            note(f"The model's head is kept, with its {named}.")
        else:
            anatomy.rebuild_output_layer(self.model, len(labels), kept)
            if self._head_is_trained:
                carried = f" The {len(kept)} in common keep their weights." if kept else ""
                note(f"The head knew {record.name_labels(self.labels)}, and is rebuilt for {named}.{carried}")
            else:
                note(f"A new head is built for {named}.")
            self._head_is_trained = False
        self.name_classes(labels)

    def name_classes(self, labels: Sequence[Label]) -> None:
        self.labels = tuple(labels)
        record.write_labels(self.model.config, labels)

    def allow_cutting(self, max_length: int | None) -> None:
        """Cut longer texts from now on, also after the model has been saved and loaded again."""
        if max_length is not None:
            self.texts.max_length = self.texts.cut_at(max_length)
            record.update_record(self.model.config, max_length=max_length)

    def frozen_part(self) -> list[torch.nn.Module]:
        return [self.model.base_model]

    def lora_targets(self) -> list[str]:
        return anatomy.base_layers(self.model)

    def new_parts(self) -> list[torch.nn.Module]:
        parts = anatomy.head_modules(self.model)
        if not self.encoder_frozen and any(".pooler." in name for name in self._lacking):
            parts.append(self.model.base_model.pooler)
        return parts

    def length(self, example: Example) -> float:
        return len(self.texts.encode(example, remember=True).ids)

    def activation_bytes(self, extent: float) -> float:
        config = self.model.config.get_text_config()
        width, heads = getattr(config, "hidden_size", 768), getattr(config, "num_attention_heads", 12)
        layers = getattr(config, "num_hidden_layers", 12) * (2 if config.is_encoder_decoder else 1)
        return 4.0 * layers * extent * (20 * width + 3 * heads * extent)

    def collate(self, items: Sequence[Item], device: torch.device) -> Batch:
        examples = [item.unit.example for item in items]
        batch = self.network.batch(
            [self.texts.encode(example, remember=True) for example in examples], device
        )
        if any(example.label is not None for example in examples):
            batch["labels"] = torch.tensor([self._target(example) for example in examples], device=device)
        return batch

    def _target(self, example: Example) -> int:
        target = None if example.label is None else self.class_of(example.label)
        if target is None:
            raise DataError(
                f"{example.where}  The label {example.label!r} is not one of the model's classes: "
                f"{record.name_labels(self.labels)}."
            )
        return target

    def loss(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Loss:
        logits, targets = self.network.logits(batch, encoded).float(), batch["labels"]
        weights = None if self._class_weights is None else self._class_weights.to(logits.device)
        total = torch.nn.functional.cross_entropy(logits, targets, weights, reduction="sum")
        return Loss(total, len(targets) if weights is None else float(weights[targets].sum()))

    def encode(self, batch: Batch) -> list[Tensor]:
        return self.network.encode(batch)

    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        self._require_head()
        rows = [self.texts.encode(example, options.max_length) for example, _ in inputs]
        if not rows:
            return []
        logits = self.predict_batch(self.network.batch(rows, self.device), options).cpu()
        return [
            Prediction(probabilities=tuple(probabilities), logits=row if options.logits else None)
            for probabilities, row in zip(logits.double().softmax(-1).tolist(), logits.numpy(), strict=True)
        ]

    def predict_batch(self, batch: Batch, options: DecodeOptions) -> Tensor:
        with torch.no_grad(), self.autocast():
            return self.network.logits(batch).float()

    def _require_head(self) -> None:
        if self._head_is_trained or self._prepared:
            return
        name = self.model.config.name_or_path
        lack = "has no trained head" if self._lacking else "is a regression or multi-label model"
        raise ModelError(
            f"{name} {lack}, so it cannot pick a class. "
            f"Train it first: eartune train DATA --model {name} --out RUN"
        )


def _picks_one_class(config: Any) -> bool:
    return config.num_labels > 1 and config.problem_type in (None, "single_label_classification")
