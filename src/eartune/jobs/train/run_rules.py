"""The rules that a run is scored by. It keeps those that it began with, or its best checkpoint would change."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from eartune.errors import OptionError
from eartune.inference.scoring_rules import CUSTOM, WHISPER, scoring_rules
from eartune.results.scores import Normalizer
from eartune.scoring.rules import FIRST_DEFAULT, OWN, Rules


def stored_rules(rules: Rules) -> dict[str, Any]:
    return {"normalizer": asdict(rules.normalizer), "replace": rules.replacements}


def resumed_rules(
    asked: Rules, given: Mapping[str, Any], record: Mapping[str, Any]
) -> tuple[Rules, list[str]]:
    """The recorded run's, and how those that the call asks for differ."""
    stored = record.get("scoring") or stored_rules(Rules(FIRST_DEFAULT))
    began, pairs = Normalizer(**stored["normalizer"]), [(one, other) for one, other in stored["replace"]]
    if began not in (*OWN, WHISPER, CUSTOM):
        raise OptionError(
            "This run is scored by a normaliser from a newer eartune. Upgrade eartune to open it."
        )
    name, changed = "default" if began == FIRST_DEFAULT else began.name, []
    if began == CUSTOM and asked.normalizer != CUSTOM:
        return asked, ["its normalizer was a Python function, which must be given again"]
    if "normalizer" in given and asked.normalizer.name != name:
        changed.append(f"--normalizer was {name}, and is now {asked.normalizer.name}")
    if "replace" in given and set(asked.replacements) != set(pairs):
        changed.append("--replace lists other spellings" if pairs else "--replace was not set")
    if began in OWN:
        return Rules(began, None, pairs), changed
    function = (asked if asked.normalizer == began else scoring_rules({"normalizer": name})).function
    return Rules(began, function, pairs), changed
