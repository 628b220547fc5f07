"""A classifier's classes, as its config.json holds them."""

from collections.abc import Iterable, Sequence

from transformers import PretrainedConfig

from eartune.data.example import Label
from eartune.models.record import read_record, update_record


def read_labels(config: PretrainedConfig) -> tuple[Label, ...]:
    """The classes in the order of the logits. Those that nobody named are their own numbers."""
    names = tuple(config.id2label[index] for index in range(config.num_labels))
    label_type = read_record(vars(config)).get("label_type")
    if label_type == "int" and all(str(name).removeprefix("-").isdecimal() for name in names):
        return tuple(int(name) for name in names)
    if label_type is None and all(name == f"LABEL_{index}" for index, name in enumerate(names)):
        return tuple(range(len(names)))
    return names


def write_labels(config: PretrainedConfig, labels: Sequence[Label]) -> None:
    config.id2label = {index: str(label) for index, label in enumerate(labels)}
    config.label2id = {str(label): index for index, label in enumerate(labels)}
    config.problem_type = "single_label_classification"
    update_record(config, label_type="int" if all(isinstance(label, int) for label in labels) else "str")


def distinct_labels(labels: Iterable[Label]) -> list[Label]:
    """Sorted, so that the order of the rows does not matter. 1 and "1" are one class."""
    found = set(labels)
    if all(isinstance(label, int) for label in found):
        return sorted(found)
    return [*sorted({str(label) for label in found}, key=_numbers_first)]


def _numbers_first(name: str) -> tuple[bool, int, str]:
    return not name.isdecimal(), len(name) if name.isdecimal() else 0, name


def name_labels(labels: Sequence[Label], most: int = 8) -> str:
    rest = f" and {len(labels) - most} more" if len(labels) > most else ""
    return ", ".join(map(repr, labels[:most])) + rest
