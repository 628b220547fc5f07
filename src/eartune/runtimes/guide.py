"""The README and the script that let an export be used without eartune."""

import json
import shutil
from pathlib import Path

import jinja2

from eartune.results.export import ERROR_NAMES, StockTrial, Verification
from eartune.runtimes.manifest import Manifest
from eartune.runtimes.registry import RUNTIMES

HERE = Path(__file__).parent


def write_guide(folder: Path, manifest: Manifest, verified: Verification) -> None:
    runtime, settings = RUNTIMES[manifest.format], dict[str, object]()
    shutil.copyfile(HERE / "scripts" / f"{runtime.package}_{manifest.traits.modality}.py", folder / "run.py")
    if runtime.client:
        client = runtime.part("client")
        best = min(verified.stock, key=lambda trial: _badness(trial, verified), default=None)
        settings = best.settings if best else client.candidate_settings(folder, manifest)[0]
        (folder / client.SETTINGS_FILE).write_text(json.dumps(settings) + "\n", encoding="utf-8")

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"code": _code, "percent": "{:.1%}".format, "repr": repr}
    text = templates.get_template("README.md.jinja").render(
        **vars(manifest) | {"verified": verified},
        title=runtime.title,
        error_name=ERROR_NAMES[verified.metric],
        settings=settings,
        has_second_file=any(folder.glob("*.data")),
    )
    (folder / "README.md").write_text(text, encoding="utf-8")


def _badness(trial: StockTrial, verified: Verification) -> tuple[bool, float]:
    """Words that are missing from the long recording are errors too."""
    written = (trial.long_words or 0) / max(1, verified.long.words if verified.long else 0)
    return not trial.passed, trial.error + max(0.0, 1 - written)


def _code(text: object) -> str:
    """Someone's own name for a model, a file or a class, shown as it is and never as Markdown."""
    return "`" + " ".join(str(text).replace("`", "'").split()) + "`"
