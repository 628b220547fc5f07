"""Write a model in a deployable format, prove it in that format's runtime, and only then put it in place."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from eartune import __version__
from eartune.errors import EartuneError, ExportError, ModelError, OptionError, import_extra
from eartune.families.exportable import Exportable, Exports, WhisperCheckpoint
from eartune.families.family import Family
from eartune.families.registry import load_family
from eartune.inference.load import load_predictor
from eartune.inference.model import Model
from eartune.jobs.export.logits import Probe
from eartune.jobs.export.stock import tried_in_stock
from eartune.jobs.export.verification_data import SAMPLE, verification_rows
from eartune.jobs.export.verifier import Verifier
from eartune.options import DataOptions, DecodeOptions, LoadOptions, PathLike, takes_options
from eartune.options.commands import ExportOptions
from eartune.paths import expanded
from eartune.progress import note, warn
from eartune.report.wording import clipped, count, short_name
from eartune.results.export import Export, MismatchError, Verification
from eartune.runtimes.guide import write_guide
from eartune.runtimes.manifest import FILE_NAME, Manifest, read_manifest
from eartune.runtimes.registry import RUNTIMES, load_export, reason_of
from eartune.writing.atomic import nearest
from eartune.writing.output import Output, contents

ALLOWED_POINTS = 1.0
DIFFERENCES_SHOWN = 10


@takes_options("export")
def export(model: PathLike | Model, **keywords: Any) -> Export:
    """Export `model` as torchscript, onnx, ctranslate2, ggml or sherpa-onnx into `out`, and verify it on `verify`.

    `max_error_increase` is what `int8`, ggml or sherpa-onnx may cost, in percentage points: 1 unless given. An export
    that does not match its source raises `ExportError`, and leaves `out` as it was.
    """
    own, options = ExportOptions.from_keywords(keywords), DecodeOptions.from_keywords(keywords)
    format, int8, max_error_increase = own.format, own.int8, own.max_error_increase
    if str(format) not in RUNTIMES:
        raise OptionError(f"--format is {format!r}. Choose from: {', '.join(RUNTIMES)}.")
    runtime, folder = RUNTIMES[format], expanded(own.out)
    if int8 and not runtime.has_int8:
        others = " or ".join(name for name, other in RUNTIMES.items() if other.has_int8)
        raise OptionError(f"A {runtime.title} export is float32. --int8 goes with --format {others}.")
    if max_error_increase is not None and not int8 and not runtime.is_approximate:
        warn("--max-error-increase is for --int8. A float export must say just what its source says.")
    allowance = (ALLOWED_POINTS if max_error_increase is None else max_error_increase) / 100
    output = Output(folder, "export")
    earlier = _earlier_files(output)

    name = model._name if isinstance(model, Model) else str(model)
    family = _source(model, name, LoadOptions.from_keywords(keywords, device="cpu", precision="fp32"))
    options.require_applicable(family.traits, "export")
    if not isinstance(family, Exports):
        raise ModelError(f"{family.traits.family} models cannot be exported.")
    exportable = family.exportable(options, runtime.takes)
    if not isinstance(exportable, runtime.takes):
        others = " or ".join(key for key, other in RUNTIMES.items() if isinstance(exportable, other.takes))
        raise OptionError(
            f"{runtime.title} takes only {runtime.takes.models}, and {name} is of the {family.traits.family} family. "
            f"Use --format {others}."
        )
    for module in runtime.needs:
        import_extra(module, format)
    data, examples = verification_rows(
        family, name, own.verify, DataOptions.from_keywords(keywords), options, own.skip_bad
    )
    verifier = Verifier(family, examples, data, options, exportable.traits)
    if isinstance(exportable, WhisperCheckpoint):
        verifier.spell = exportable.spell

    with output.staged(marker=FILE_NAME, outdated=earlier) as stage:
        if runtime.is_approximate:
            probe = runtime.part("probe")
            verifier.probe = Probe(partial(probe.logits, exportable, stage), probe.TOLERANCE)
        note(f"Writing {runtime.title}{' in int8' * int8}.")
        with _explained(f"{name} cannot be written as {runtime.title}"):
            manifest = _write(exportable, format, stage, int8, name)
        note(f"Verifying it against its source on {count(len(examples), 'row')} of {data}.")
        with _explained(f"The {runtime.title} export of {name} does not run", ModelError):
            predictor = load_export(stage, LoadOptions())
            assert predictor is not None
            unchosen = data == SAMPLE and max_error_increase is None
            verified = verifier.verify(predictor, int8, allowance, may_be_foreign=unchosen)
            del predictor
            if verified.passed and runtime.client:
                verified = tried_in_stock(verified, verifier, stage, manifest, allowance)
        result = Export(None, format, int8, sum(path.stat().st_size for path in stage.iterdir()), verified)
        if not verified.passed:
            raise MismatchError(_mismatch(verified, folder), result)
        _finish(stage, manifest, verified)
    return replace(result, path=str(folder))


def _earlier_files(output: Output) -> list[str]:
    """Those of the export that is to be replaced. A folder that holds something else is refused."""
    out, place = output.folder, nearest(output.folder)
    if not place.is_dir():
        raise OptionError(f"--out is {out}, and {place} is a file. Name a folder.")
    output.check()
    names = contents(out) if place == out else []
    if manifest := read_manifest(out):
        return [name for name in names if name in manifest.files]
    if names and FILE_NAME not in output.ledger.checksums:
        raise OptionError(
            f"--out is {out}, which is not an export and holds other files, such as {names[0]}. "
            "Name a new or empty folder."
        )
    return []


def _source(model: PathLike | Model, name: str, options: LoadOptions) -> Family:
    """On the CPU and in float32, so that the export is the same wherever its source ran."""
    source = model._predictor if isinstance(model, Model) else None
    if source is None and read_manifest(expanded(name)) is None:
        source = load_predictor(model, options)
    if not isinstance(source, Family):
        raise ModelError(f"{name} is an export already. Export the run or model that it was made from.")
    if source.device.type == "cpu" and source.network.autocast_dtype is None:
        return source
    with tempfile.TemporaryDirectory() as copy:
        source.save(Path(copy))
        return load_family(copy, options)


def _write(exportable: Exportable, format: str, stage: Path, int8: bool, source: str) -> Manifest:
    runtime = RUNTIMES[format]
    runtime.part("write").write(exportable, stage, int8)
    for name, text in exportable.files.items():
        (stage / name).write_text(text, encoding="utf-8")
    versions = {"eartune": __version__}
    for library in ("torch", "transformers", *runtime.needs):
        versions[library.partition(".")[0]] = import_extra(library, format).__version__
    manifest = Manifest(
        format=format,
        kind=exportable.kind,
        package=exportable.package,
        traits=exportable.traits,
        rules=asdict(exportable.rules),
        int8=int8,
        source=short_name(source),
        versions=versions,
    )
    manifest.write(stage)
    return manifest


def _finish(stage: Path, manifest: Manifest, verified: Verification) -> None:
    # The folder gets passed on, so it keeps none of the user's rows and none of their folders' names.
    verified = replace(verified, data=short_name(verified.data), differences=())
    write_guide(stage, manifest, verified)
    files = sorted(path.name for path in stage.iterdir() if path.name != FILE_NAME)
    replace(manifest, files=files, verified=verified.to_json()).write(stage)


@contextmanager
def _explained(what: str, *ours: type[EartuneError]) -> Iterator[None]:
    """Tracers, converters and runtimes raise many types. Of eartune's own errors, only `ours` are reworded."""
    try:
        yield
    except Exception as error:
        if isinstance(error, EartuneError | OSError | MemoryError) and not isinstance(error, ours):
            raise
        raise ExportError(f"{what}: {reason_of(error)}\nNothing was kept. Try another --format.") from error


def _mismatch(verified: Verification, folder: Path) -> str:
    lines = [f"The export does not match its source on {verified.data}.", *verified.failures]
    for row in verified.differences[:DIFFERENCES_SHOWN]:
        lines += [
            f"  {row.file}:{row.line}",
            f"    source  {clipped(row.source, 200)}",
            f"    export  {clipped(row.export, 200)}",
        ]
    if more := len(verified.differences[DIFFERENCES_SHOWN:]):
        lines.append(f"  and {more:,} more, which --json lists.")
    kept = " The earlier export there is unchanged." if read_manifest(folder) else ""
    return "\n".join([*lines, f"Nothing was written to {folder}.{kept}"])
