"""From whatever names a model to something that predicts."""

import os

from eartune.errors import ModelError
from eartune.families.predictor import Predictor
from eartune.inference.model import Model
from eartune.models.devices import keep_few_kernels
from eartune.options import LoadOptions, PathLike
from eartune.progress import warn
from eartune.runtimes.registry import load_export


def load_predictor(model: PathLike | Model, options: LoadOptions) -> Predictor:
    """A loaded `Model`, an export folder, or anything that a family loads."""
    if isinstance(model, Model):
        if options.device or options.precision:
            warn("The model is loaded already, so it keeps the device and precision that it was loaded with.")
        return model._predictor
    if not isinstance(model, str | os.PathLike):
        raise ModelError(
            f"The model is a {type(model).__name__}. Give a hub name, a folder, or what eartune.load returned; "
            "save a transformers model and its processor with save_pretrained first."
        )
    keep_few_kernels()
    if (export := load_export(model, options)) is not None:
        return export
    # An export starts sooner for not importing transformers.
    from eartune.families.registry import load_family

    return load_family(model, options)


def load_model(model: PathLike | Model, options: LoadOptions) -> Model:
    return Model(load_predictor(model, options), model._name if isinstance(model, Model) else str(model))
