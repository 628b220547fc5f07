"""The rows that an export is verified on: the user's, else the run's validation data, else packaged ones."""

from pathlib import Path

from eartune import sample
from eartune.data.corpus import Corpus
from eartune.data.example import Example
from eartune.data.read import all_of, read
from eartune.errors import DataError, OptionError
from eartune.families.family import Family
from eartune.jobs.export.verifier import spread_over
from eartune.jobs.strict_audit import strict_audit
from eartune.options import Data, DataOptions, DecodeOptions, flag
from eartune.paths import expanded
from eartune.progress import note, warn
from eartune.report.wording import listed

MOST_VALIDATION_ROWS = 1000
SAMPLE = "the packaged sample"


def verification_rows(
    family: Family,
    model: str,
    data: Data | None,
    reading: DataOptions,
    options: DecodeOptions,
    skip_bad: bool,
) -> tuple[str, list[Example]]:
    """Their name, and the rows."""
    modality = family.traits.modality

    def audited(corpus: Corpus) -> list[Example]:
        return strict_audit(
            corpus,
            faults=lambda example: family.input_faults(example, options),
            decode_labels=None if family.traits.classifies else family.learner.decode_labels,
            skip_bad=skip_bad,
        ).examples

    if data is not None:
        corpus = all_of(read(data, reading, modality=modality, role="test"))
        examples = audited(corpus)
        known = [str(label) for label in family.traits.labels]
        if known and not any(str(example.label) in known for example in examples):
            raise DataError(
                f"No label in {corpus.name} is one of the model's classes: {listed(known)}. "
                "Write the labels as the model does, or check --label-column."
            )
        return corpus.name, examples
    if given := list(reading.given()):
        raise OptionError(f"{flag(given[0])} says how to read the data of --verify, and there is none.")

    if (manifest := _validation_of(model)) is not None:
        try:
            corpus = all_of(read(manifest, DataOptions(), modality=modality))
            if len(corpus.examples) > MOST_VALIDATION_ROWS:
                note(
                    f"{MOST_VALIDATION_ROWS:,} of its rows verify the export; --verify {manifest} takes all."
                )
                corpus.examples = spread_over(corpus.examples, MOST_VALIDATION_ROWS)
            return str(manifest), audited(corpus)
        except DataError as error:
            reason = str(error).splitlines()[0]
            warn(f"The run's validation data cannot verify the export, so {SAMPLE} does. {reason}")

    if modality == "speech":
        note(f"Verifying on {SAMPLE}, which is synthetic English speech. --verify DATA uses yours.")
        return SAMPLE, audited(read(sample.FOLDER / "test.csv", DataOptions(), modality="speech"))
    note(f"Verifying on {SAMPLE}, a few English sentences. --verify DATA uses yours.")
    texts = [Example(text=text, file="sample texts", line=line) for line, text in enumerate(sample.TEXTS, 1)]
    return SAMPLE, texts


def _validation_of(model: str) -> Path | None:
    folder = expanded(model)
    runs = (folder, folder.parent) if folder.name == "model" else (folder,)
    found = (run / "validation.jsonl" for run in runs if (run / "run.json").is_file())
    return next((manifest for manifest in found if manifest.is_file()), None)
