"""Load a model once, to use it many times."""

from typing import Any

from eartune.inference.load import load_model
from eartune.inference.model import Model
from eartune.options import LoadOptions, PathLike, takes_options


@takes_options("load")
def load(model: PathLike, **keywords: Any) -> Model:
    """Load a hub name, a transformers folder, a run folder or an export folder."""
    return load_model(model, LoadOptions.from_keywords(keywords, is_reused=True))
