"""Imports point down the architecture's list of layers, wherever in a file they stand."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import eartune

PACKAGE = Path(eartune.__file__).parent
LAYERS = [
    {"__main__"},
    {"cli"},
    {"jobs"},
    {"server"},
    {"hf"},
    {"training"},
    {"inference"},
    {"runtimes"},
    {"families"},
    {"decoding"},
    {"models"},
    {"longform"},
    {"report"},
    {"data"},
    {"audio"},
    {"scoring"},
    {"prediction"},
    {"writing"},
    {"results", "paths", "options", "errors", "progress", "sample"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
HEAVY = {"torch", "transformers", "accelerate", "peft"}


def imports(source, package):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def breaches(layer, source):
    for name in imports(source, f"eartune.{layer}"):
        top, second, *_ = [*name.split("."), ""]
        if top == "eartune" and second not in ("", "__version__"):
            # A name that is no layer is one of the public functions, which are jobs.
            if DEPTH.get(second, DEPTH["jobs"]) < DEPTH[layer]:
                yield name
        elif top in HEAVY and DEPTH[layer] >= DEPTH["data"]:
            yield name


def modules():
    for path in sorted(PACKAGE.rglob("*.py")):
        if path != PACKAGE / "__init__.py":
            yield path.relative_to(PACKAGE).parts[0].removesuffix(".py"), path


def test_every_module_is_in_a_layer():
    assert {layer for layer, _ in modules()} <= set(DEPTH)


def test_imports_point_down_and_the_light_layers_stay_light():
    found = [
        f"{path.relative_to(PACKAGE)} imports {name}"
        for layer, path in modules()
        if layer in DEPTH
        for name in breaches(layer, path.read_text(encoding="utf-8"))
    ]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("source", "allowed"),
    [
        ("from eartune.audio.clip import Samples", True),
        ("from eartune import progress", True),
        ("from .example import Example", True),
        ("import eartune.training.loop", False),
        ("from eartune import jobs", False),
        ("from eartune import train", False),
        ("from ..families import base", False),
        ("def late():\n    import torch", False),
    ],
)
def test_the_check_itself_on_a_module_of_data(source, allowed):
    assert (list(breaches("data", source)) == []) == allowed
