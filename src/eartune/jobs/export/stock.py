"""Trying a verified export in the library that people run it with, without eartune's cutting and guards."""

from dataclasses import replace
from pathlib import Path

from eartune.families.exportable import WhisperCheckpoint
from eartune.jobs.export.verifier import Verifier
from eartune.progress import note, warn
from eartune.report.wording import count
from eartune.results.export import StockTrial, Verification
from eartune.runtimes.manifest import Manifest
from eartune.runtimes.registry import RUNTIMES


def tried_in_stock(
    verified: Verification, verifier: Verifier, stage: Path, manifest: Manifest, allowance: float
) -> Verification:
    """The export stands whatever is found: the result, a warning and its README say what that was."""
    runtime = RUNTIMES[manifest.format]
    name, client, trials = runtime.client, runtime.part("client"), list[StockTrial]()
    for settings, predictor in client.candidates(stage, manifest):
        note(f"Trying it in stock {name}." if not trials else "Trying other settings.")
        trials.append(verifier.try_other(predictor, settings, allowance))
        if trials[-1].passed:
            break
    if not trials:
        note(f"{name} is not installed, so the export was not tried in it.")
    elif not trials[-1].passed:
        assert verifier.long is not None
        warn(
            f"In stock {name} the error is at best {min(trial.error for trial in trials):.1%}, against "
            f"the source's {trials[0].source_error:.1%}, and of a long recording's {verifier.long.words:,} words it "
            f"wrote at most {max(trial.long_words or 0 for trial in trials):,}. {client.ADVICE}"
        )
    over = verifier.rows_over(client.most_tokens) if manifest.kind == WhisperCheckpoint.kind else None
    if over:
        warn(
            f"By default {name} writes too few tokens at once for {over:,} of {count(verified.rows, 'row')}, "
            f"and would cut their text off. {client.TOKEN_ADVICE}"
        )
    stock = tuple(trials)
    return replace(
        verified,
        client=name,
        stock=stock,
        faster_whisper=stock if name == "faster-whisper" else (),
        over_token_limit=over,
    )
