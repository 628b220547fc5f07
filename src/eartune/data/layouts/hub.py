"""A data set on the Hugging Face hub: `owner/name`, or `owner/name:configuration`."""

import difflib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from eartune.data.corpus import Corpus
from eartune.data.layouts import sidecars
from eartune.data.merge import combine
from eartune.data.objects import read_object
from eartune.data.request import Request
from eartune.data.tables import splits
from eartune.data.tables.formats import TABLE_SUFFIXES
from eartune.data.tables.paths import AUDIO_SUFFIXES
from eartune.errors import DataError, import_extra

_NAME = re.compile(r"(hf://datasets/)?([A-Za-z0-9][\w-]{0,95}/\w[\w.-]{0,95})(?::([\w.-]{1,100}))?", re.ASCII)
_FILE_SUFFIXES = (*TABLE_SUFFIXES, *AUDIO_SUFFIXES, *sidecars.SUFFIXES, ".gz", ".zip", ".scp")
_WAIT_SECONDS = 5


def read_hub(name: str, request: Request) -> Corpus:
    """For a name that is no path here. What looks like a mistyped path never reaches the network."""
    found = _NAME.fullmatch(name)
    if not found or (not found[1] and _looks_like_a_path(found[2])):
        raise DataError(f"{name}: no such file or folder.{_suggestion(Path(name))}")
    repository, configuration = found[2], found[3]
    _require_on_hub(name, repository)
    datasets = import_extra("datasets", "datasets")
    try:
        builder = datasets.load_dataset_builder(repository, configuration)
        files = builder.config.data_files or {}
        available = list(map(str, files or builder.info.splits or ["train"]))
        chosen = splits.choose(name, available, request)
        loaded = [
            datasets.load_dataset(repository, configuration, split=split, **_only(split, files.get(split)))
            for split in chosen
        ]
    except DataError:
        raise
    except Exception as error:  # `datasets` has no base class for its errors
        hint = f" Name one as {repository}:NAME." if "config" in str(error).lower() else ""
        raise DataError(f"{name} cannot be loaded from the hub: {str(error).strip()[:600]}{hint}") from error
    corpus = combine(
        read_object(part, request, f"{name} {s}") for part, s in zip(loaded, chosen, strict=True)
    )
    corpus.layout, corpus.split, corpus.splits = "hub", "+".join(chosen), splits.roles_among(available)
    return corpus


def _only(split: str, files: Iterable[str] | None) -> dict[str, object]:
    """`split=` alone would download every split."""
    return {"data_files": {split: list(files)}, "verification_mode": "no_checks"} if files else {}


def _looks_like_a_path(name: str) -> bool:
    has_suffix = name.lower().endswith(_FILE_SUFFIXES) or re.search(r"\.[A-Za-z]{2,5}$", name)
    return bool(has_suffix) or Path(name).parent.exists()


def _require_on_hub(name: str, repository: str) -> None:
    """One quick question, where `datasets` would try for minutes."""
    from huggingface_hub import HfApi, errors, is_offline_mode

    if is_offline_mode():
        return
    try:
        HfApi().dataset_info(repository, timeout=_WAIT_SECONDS)
    except errors.GatedRepoError as error:
        raise DataError(f"{name} is gated. Accept its terms on the hub, and run `hf auth login`.") from error
    except errors.RepositoryNotFoundError as error:
        raise DataError(
            f"{name}: no such file or folder, and no such data set on the hub. For a private one, run "
            "`hf auth login`."
        ) from error
    except Exception as error:  # whatever the HTTP library of the day raises
        raise DataError(
            f"{name}: no such file or folder, and the hub did not answer ({type(error).__name__}). To use a "
            "data set that was downloaded before, set HF_HUB_OFFLINE=1."
        ) from error


def _suggestion(path: Path) -> str:
    if "://" in str(path).replace(":/", "://"):
        return " Addresses are not fetched: download it first."
    try:
        similar = difflib.get_close_matches(path.name[:255], os.listdir(path.parent)[:5000], 1, 0.75)  # noqa: PTH208
    except (OSError, ValueError):
        return ""
    return f" Did you mean {path.parent / similar[0]}?" if similar else ""
