"""The public interface as plain data, and what a later one has broken of it.

An interface maps a name, such as `eartune.train` or `score --json.raw.wer`, to what a program may rely on.
"""

import csv
import inspect
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args
from unittest import mock

import transformers
import typer.main
from released.stored import json_lines

import eartune
import eartune.hf

_POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
_VARIADIC = ("VAR_POSITIONAL", "VAR_KEYWORD")


def _is_ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("eartune")


def signature(function):
    parameters = {}
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        name, kind = parameter.name, parameter.kind.name
        if kind == "VAR_KEYWORD" and (typed := get_args(parameter.annotation)):  # Unpack[a TypedDict]
            parameters |= {key: {"default": "None"} for key in typed[0].__annotations__}
        elif kind in _VARIADIC:
            parameters["*" if kind == "VAR_POSITIONAL" else "**"] = {}
        elif name != "self":
            parameters[name] = {"place": place} if kind in _POSITIONAL else {}
            if parameter.default is parameter.empty:
                parameters[name]["required"] = True
            else:
                parameters[name]["default"] = repr(parameter.default)
            if kind == "POSITIONAL_ONLY":
                parameters[name]["nameless"] = True
    return parameters


def described_callable(name, function):
    yield name, {"kinds": ["callable"]}
    for parameter, facts in signature(function).items():
        yield f"{name}({parameter})", facts


def names():
    found = {}
    for module in (eartune, eartune.hf):
        for short in module.__all__:
            name, thing = f"{module.__name__}.{short}", getattr(module, short)
            if not inspect.isclass(thing):
                found.update(described_callable(name, thing))
                continue
            bases = [base.__name__ for base in thing.__mro__[1:-1] if not base.__name__.startswith("_")]
            found[name] = {"bases": bases}
            if issubclass(thing, Exception):
                found[name]["exit_code"] = thing.exit_code
            elif thing is not eartune.Model:  # which only `load` makes
                found.update(described_callable(f"{name}.__init__", thing.__init__))
            # An override of a transformers method may go, since the inherited one then answers.
            inherited = {member for base in thing.__mro__ if not _is_ours(base) for member in vars(base)}
            for member, value in inspect.getmembers(thing):
                if member.startswith("_") and member != "__call__":
                    continue
                if isinstance(value, property) and _is_ours(value.fget):
                    found[f"{name}.{member}"] = {}
                elif inspect.isfunction(value) and _is_ours(value) and member not in inherited:
                    found.update(described_callable(f"{name}.{member}", value))
    found["eartune.__version__"] = {"kinds": [_kind(eartune.__version__)]}
    return found


def _value_type(parameter):
    # Newer typers have a descriptor where older ones have click's type.
    descriptor = getattr(parameter, "type_descriptor", None)
    name = getattr(descriptor.annotation, "__name__", "") if descriptor else parameter.type.name
    return {"int": "int", "integer": "int", "float": "float"}.get(name, "str")


def flags(cli):
    """Read from the parser that typer builds, because --help leaves out hidden flags and some defaults."""
    built, build = [], typer.main.get_command
    with mock.patch.object(typer.main, "get_command", lambda app: built.append(build(app)) or built[-1]):
        assert cli("--help").code == 0
    found = {}
    for name, command in {"": built[0], **built[0].commands}.items():
        name = f"eartune {name}".strip()
        found[name] = {}
        arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
        for parameter in command.params:
            is_switch = getattr(parameter, "is_flag", False)
            facts = {"takes": "nothing" if is_switch else _value_type(parameter)}
            facts["default"] = repr(bool(parameter.default) if is_switch else parameter.default)
            if parameter.required:
                facts = {"takes": facts["takes"], "required": True}
            if parameter.multiple or parameter.nargs == -1:
                facts["several"] = True
            if parameter in arguments:
                found[f"{name}(argument {arguments.index(parameter) + 1})"] = facts
            else:
                found |= {f"{name}({flag})": facts for flag in (*parameter.opts, *parameter.secondary_opts)}
    return found


def _kind(value):
    kinds = {bool: "boolean", int | float: "number", str: "text", Path: "path"}
    kinds |= {Mapping: "mapping", Sequence: "sequence"}
    return next((name for kind, name in kinds.items() if isinstance(value, kind)), "object")


def _describe(found, name, value):
    if inspect.isroutine(value):
        found.update(described_callable(name, value))
        return
    facts = found.setdefault(name, {})
    if value is None:
        return
    kind = _kind(value)
    facts["kinds"] = sorted({*facts.get("kinds", ()), kind})
    if kind == "mapping":
        for key, item in value.items():
            _describe(found, f"{name}.{key}", item)
    elif kind == "sequence" and not hasattr(value, "_fields"):
        for item in value:
            _describe(found, f"{name}[]", item)
    elif _is_ours(type(value)):
        facts["kinds"] = ["object"]
        # A problem is the audit's own record, of which only these fields are promised.
        is_problem = name.endswith(".problems[]")
        for member in ("kind", "severity", "file", "line", "message", "fix") if is_problem else dir(value):
            if not member.startswith("_"):
                _describe(found, f"{name}.{member}", getattr(value, member))


def results(cli):
    """Do every job through Python and the command line, in a folder that holds an unpacked release."""
    found = {}

    def job(name, *arguments, **options):
        label = f"{name} {options.pop('label', '')}".strip()
        own = {"out": f"new/{label} by Python"} if "out" in options else {}
        given = [
            [argument] if name == "classify" and place else argument
            for place, argument in enumerate(arguments)
        ]
        _describe(found, f"{label} result", getattr(eartune, name)(*given, **options | own))
        words = [(f"--{key.replace('_', '-')}", value) for key, value in options.items()]
        said = cli(name, *arguments, *(word for pair in words for word in pair if word is not True), "--json")
        found[f"{label} exit status"] = {"exit_code": said.code}
        try:
            printed = [json.loads(said.out)]
        except ValueError:
            printed = [json.loads(line) for line in said.out.splitlines()]
        for value in printed:
            _describe(found, f"{label} --json", value)

    def table(path):
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            found.update({f"{path} column {column}": {} for column in next(csv.reader(file))})

    ctc, whisper, classifier = (f"finished/{name}" for name in ("ctc", "whisper", "classifier"))
    speech, texts, clip = "data/few.csv", "data/texts.csv", "data/clips/0.wav"
    job("check", "data/faulty.csv", label="speech", eval=speech)
    job("check", texts, label="text")
    _describe(found, "check rows", list(eartune.check(speech).each_row()))
    _describe(
        found, "check --rows", [json.loads(line) for line in cli("check", speech, "--rows").out.splitlines()]
    )
    job("score", "data/hypotheses.csv")
    job("train", speech, label="speech", model=ctc, eval=speech, test=speech, max_steps=1, out="new/speech")
    job("train", texts, label="text", model=classifier, test=texts, max_steps=1, out="new/text")
    job("evaluate", ctc, speech, label="speech", against="models/ctc", out="new/speech-scores")
    job(
        "evaluate",
        classifier,
        "data/mislabelled.csv",
        label="text",
        against=classifier,
        out="new/text-scores",
    )
    job("transcribe", whisper, clip, words=True, format="srt", out="new/subtitles")
    job("classify", classifier, "a cat")
    job("segment", "data/long.wav", "data/long.srt", out="new/rows")
    job("export", classifier, format="torchscript", verify=texts, out="new/export")

    for folder in ("speech", "text", "speech-scores", "text-scores", "subtitles", "rows", "export"):
        found |= {f"new/{folder}/{path.name}": {} for path in Path("new", folder).glob("[!.]*")}
    for folder in ("new/speech", "new/text"):
        record = json.loads(Path(folder, "run.json").read_text(encoding="utf-8"))
        _describe(found, f"{folder}/run.json", record | {"fingerprint": {}, "versions": {}})
        for name in ("metrics.jsonl", "validation.jsonl"):
            _describe(found, f"{folder}/{name}", json_lines(f"{folder}/{name}"))
    for folder in ("new/speech-scores", "new/text-scores"):
        _describe(found, f"{folder}/predictions.jsonl", json_lines(f"{folder}/predictions.jsonl"))
        table(f"{folder}/suspects.csv")
    table("new/rows/manifest.csv")
    table("new/rows/doubtful.csv")
    manifest = json.loads(Path("new/export/export.json").read_text(encoding="utf-8"))
    found |= {f"new/export/export.json.{key}": {} for key in manifest}
    for label, loader, rows in (
        ("ctc", transformers.AutoModelForCTC, [{"audio": clip, "text": "to"}]),
        ("classifier", transformers.AutoModelForSequenceClassification, [("a cat", "animals")]),
    ):
        model = loader.from_pretrained(f"finished/{label}/model")
        processor = transformers.AutoProcessor.from_pretrained(f"finished/{label}/model")
        collator = eartune.hf.Collator(model, processor)
        arguments = transformers.TrainingArguments("new/trainer", use_cpu=True, report_to=[])
        trainer = eartune.hf.Trainer(model, arguments, collator, processing_class=processor)
        found |= {f"hf {label} batch.{key}": {} for key in collator(rows)}
        _describe(found, f"hf {label} evaluate", trainer.evaluate(rows))
    # Whether a run has findings depends on how well it went.
    return {name: facts for name, facts in found.items() if not name.endswith("findings[]")}


def breaks(old, new):
    """Each way in which a program written against `old` could fail on `new`."""
    found = [f"{name} is gone" for name in old if name not in new]
    for name, now in new.items():
        if (then := old.get(name)) is None:
            if now.get("required") and name.partition("(")[0] in old:
                found.append(f"{name} is new and required")
            continue
        found += [f"{name} is now {fact}" for fact in ("required", "nameless") if fact in now.keys() - then]
        for fact in ("place", "default", "several", "exit_code", "takes"):
            is_wider = fact == "takes" and (then.get(fact), now.get(fact)) in _WIDER
            if fact in then and now.get(fact) != then[fact] and not is_wider:
                found.append(f"{name}: {fact} was {then[fact]}, and is {now.get(fact)}")
        for fact in ("kinds", "bases"):
            if lost := set(then.get(fact, ())) - set(now.get(fact, ())):
                found.append(f"{name} is no longer {', '.join(sorted(lost))}")
    return found


_WIDER = {("int", "float"), ("int", "str"), ("float", "str")}
