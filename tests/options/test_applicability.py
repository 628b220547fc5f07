"""No option is ignored in silence."""

import pytest
from support.classifier import TOPICS
from support.runs import BUILDERS, command, job
from support.speech import babble

import eartune


@pytest.mark.parametrize(
    ("family", "option", "value", "commands"),
    [
        ("encoder-decoder", "task", "translate", "check train evaluate transcribe"),
        ("ctc", "window", "full", "evaluate transcribe"),
        ("ctc", "max-length", 8, "check evaluate"),
        ("classifier", "beams", 2, "train evaluate"),
        ("classifier", "language", "de", "check evaluate"),
    ],
)
def test_an_option_that_a_release_let_pass_is_warned_of(family, option, value, commands, tiny, tmp_path, cli):
    options = job(family, tiny, tmp_path, rows=4)
    model, data = options["model"], options["data"]
    if family == "classifier":
        model = tiny(BUILDERS[family], labels=tuple(TOPICS))
    lines = {
        "check": ["check", data, "--model", model],
        "train": command(**options, out=tmp_path / "run", max_steps=1, no_eval=True),
        "evaluate": ["evaluate", model, data],
        "transcribe": ["transcribe", model, tmp_path / "clip-0-0.wav"],
    }
    for name in commands.split():
        outcome = cli(*lines[name], f"--{option}", value)
        assert outcome.code == 0 and outcome.err.count(f"Warning: --{option} ") == 1, name
        assert "does not apply" in outcome.err


@pytest.mark.parametrize(
    ("family", "options", "warnings"),
    [
        ("ctc", {"window": "fitted"}, 1),
        ("ctc", {"window": "auto", "task": "transcribe"}, 0),  # which is what it does
        ("whisper", {"window": "full", "task": "translate", "language": "de"}, 0),
    ],
)
def test_a_loaded_model_warns_only_of_what_it_ignores(family, options, warnings, tiny, caplog):
    eartune.load(tiny(BUILDERS[family])).transcribe(babble(0.5), sampling_rate=16_000, **options)
    assert caplog.text.count("does not apply") == warnings
