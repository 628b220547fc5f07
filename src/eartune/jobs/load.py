"""Load a model once, to use it many times."""

from eartune.inference.load import load_model
from eartune.inference.model import Model
from eartune.options import LoadOptions, PathLike


def load(
    model: PathLike,
    *,
    device: str | None = None,
    precision: str | None = None,
    tokenizer: str | None = None,
    trust_remote_code: bool = False,
) -> Model:
    """Load a hub name, a transformers folder, a run folder or an export folder."""
    options = LoadOptions(
        device=device, precision=precision, tokenizer=tokenizer, trust_remote_code=trust_remote_code
    )
    return load_model(model, options)
