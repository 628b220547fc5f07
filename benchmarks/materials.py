"""The models and data that cases run on, real or made up, each made when first needed and untimed."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from benchmarks import eartune_sides, random_data, random_models
from benchmarks.cases import Case
from benchmarks.isolation import Isolation
from benchmarks.job import Row, chapter_row, corpora_folder, read_rows, seconds_of, subset, write_rows
from eartune.sample import FOLDER

HUB_MODELS = {
    "whisper": "openai/whisper-tiny",
    "turbo": "openai/whisper-large-v3-turbo",
    "wav2vec2": "facebook/wav2vec2-base-960h",
    "parakeet": "nvidia/parakeet-tdt-0.6b-v3",
    "bert": "google-bert/bert-base-uncased",
    "classifier": "distilbert/distilbert-base-uncased",
}


class Materials(ABC):
    def __init__(self, scratch: Path, isolation: Isolation) -> None:
        self.scratch, self.isolation = scratch, isolation

    @abstractmethod
    def model(self, role: str) -> str: ...

    @abstractmethod
    def rows(self, case: Case, count: int) -> list[Row]: ...

    def once(self, name: str, make: Callable[[Path], object]) -> Path:
        if not (path := self.scratch / name).exists():
            make(path)
        return path

    def table(self, case: Case, count: int) -> Path:
        def write(path: Path) -> None:
            rows = self.rows(case, count)
            write_rows(
                path, [row | {"text": row["text"].lower()} if case.lower_case else row for row in rows]
            )

        return self.once(f"{case.name}.csv", write)


class RealMaterials(Materials):
    def __init__(self, scratch: Path, isolation: Isolation) -> None:
        super().__init__(scratch, isolation)
        self.corpora = corpora_folder()

    def model(self, role: str) -> str:
        """Besides the roles above: a hub name, or a role and the format that it is exported to in int8."""
        source, _, format = role.partition(" as ")
        if format:
            return str(self.once(role, lambda out: self._export(HUB_MODELS[source], format, out)))
        return HUB_MODELS.get(role, role)

    def _export(self, model: str, format: str, out: Path) -> None:
        verify = write_rows(self.scratch / "verify.csv", subset(self.corpora / "accented" / "test.csv", 8))
        self.isolation.run(eartune_sides.export_int8, model, format, out, verify)

    def rows(self, case: Case, count: int) -> list[Row]:
        if case.corpus == "long":
            return [chapter_row(self.corpora)]
        if case.corpus == "short":
            return [row for row in read_rows(FOLDER / "train.csv") if seconds_of(row) < 3][:count]
        return subset(self.corpora / case.corpus / ("train.csv" if case.trains else "test.csv"), count)


class RandomMaterials(Materials):
    def __init__(self, scratch: Path, isolation: Isolation, tiny: bool) -> None:
        super().__init__(scratch, isolation)
        self.tiny = tiny

    def model(self, role: str) -> str:
        role = "bert" if role == "classifier" else role
        return str(
            self.once(role, lambda path: self.isolation.run(random_models.build, role, path, self.tiny))
        )

    def rows(self, case: Case, count: int) -> list[Row]:
        return random_data.generate(case.corpus, count, self.scratch / f"{case.name}-clips")
