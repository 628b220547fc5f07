"""Which of a file's tiers hold what was said. Others hold its phones, its translation or remarks."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from eartune.data.tables import names
from eartune.data.timed.cue import Cue, TimedText
from eartune.errors import DataError

# With the abbreviations of Toolbox, FLEx and MAUS.
_ANALYSIS = re.compile(
    r"phones?|phonemes?|phon|phonetics?|syllables?|tones?|morph\w*|gloss\w*|pos|translations?|notes?"
    r"|comments?|remarks?|gestures?|noises?|events?|ref|segnum|gls|ft|mb|ge|ps|mau|kan|mas|ipa|sampa"
    r"|silences|vad"
)
_WORDS = re.compile(r"words?|wd|wrd")
_ORTHOGRAPHY = re.compile(r"ort|ortho\w*|transcripts?|transcriptions?|text|tx|sentences?|utterances?")
_NOT_INITIALS = ("IPA", "POS", "MAU", "KAN", "MAS", "VAD")
# What aligners, and those who annotate by hand, write where nobody speaks.
_PAUSE = re.compile(r"[\W_]+|sil|sp|spn|pau|SIL|SP|<(?:p:?|sil|SIL|eps)>")
_POINT = "point label"
_SAME_TIMES = 0.8  # of a tier's cues
_SPEAKER = re.compile(r"(.+) - (?:words|utterances)|.+@(.+)")  # as the Montreal aligner and ELAN name tiers


@dataclass(frozen=True)
class Tier:
    name: str  # empty where the format has no tiers
    cues: list[Cue]
    participant: str | None = None
    parent: str | None = None  # the tier that this one annotates


def spoken_tiers(path: Path, tiers: Sequence[Tier], wanted: str | Sequence[str] | None) -> TimedText:
    """The cues with text in order of time, each with its tier's speaker. `wanted` are names or patterns."""
    tiers = [replace(tier, cues=cues) for tier in tiers if (cues := [c for c in tier.cues if c.text.strip()])]
    if {_not_speech(cue) for tier in tiers for cue in tier.cues} == {_POINT}:
        raise DataError(f"{path} marks only points in time. Give each label a start and a later end.")
    unread, namer = [], _speakers_tier(tiers)
    tiers = [tier for tier in tiers if tier is not namer]
    if wanted and any(tier.name for tier in tiers):
        patterns = [wanted] if isinstance(wanted, str) else wanted
        chosen = [t for t in tiers if any(t.name == p or fnmatchcase(t.name, p) for p in patterns)]
    else:
        chosen = _transcripts(tiers)
        unread = [tier.name for tier in tiers if tier not in chosen]
    if tiers and not chosen:
        raise DataError(
            f"{path} has no tier {'of that name' if wanted else 'that seems to hold transcripts'}. "
            f"Give --tier one of: {', '.join(tier.name for tier in tiers)}."
        )
    named = {(cue.start, cue.end): cue.text.strip() for cue in namer.cues} if namer else {}
    cues = [
        replace(cue, speaker=named.get((cue.start, cue.end)) or _speaker(tier))
        for tier in chosen
        for cue in tier.cues
    ]
    spoken = sorted((cue for cue in cues if not _not_speech(cue)), key=lambda cue: cue.start)
    return TimedText(spoken, Counter(filter(None, map(_not_speech, cues))), unread)


def _not_speech(cue: Cue) -> str | None:
    """A noun for a cue that holds none."""
    return _POINT if cue.start == cue.end else "pause" if _PAUSE.fullmatch(cue.text.strip()) else None


def _speakers_tier(tiers: list[Tier]) -> Tier | None:
    """One that says who speaks each cue of another."""
    named = (tier for tier in tiers if names.meaning(tier.name.removesuffix("s"))[0] == "speaker")
    return next((t for t in named if any(_shares_times(t, other) for other in tiers if other is not t)), None)


def _shares_times(tier: Tier, other: Tier) -> bool:
    """Two people may talk at once, but they do not keep starting and stopping together."""
    own, others = ({(cue.start, cue.end) for cue in t.cues if not _not_speech(cue)} for t in (tier, other))
    return len(own & others) >= max(2, _SAME_TIMES * len(own))


def _transcripts(tiers: list[Tier]) -> list[Tier]:
    spoken = [tier for tier in tiers if not _is_named(tier, _ANALYSIS) and not _numbers_its_cues(tier)]
    spoken = [tier for tier in spoken if not _is_named(tier, _WORDS)] or spoken
    kept = {tier.name for tier in spoken}
    chosen: list[Tier] = []
    # Of tiers that annotate the same stretches, the transcript is named so, or else comes first.
    for tier in sorted(spoken, key=lambda tier: not _is_named(tier, _ORTHOGRAPHY)):
        is_own = tier.parent is None or (
            tier.parent not in kept and all(t.parent != tier.parent for t in chosen)
        )
        if is_own and not any(t.participant == tier.participant and _shares_times(tier, t) for t in chosen):
            chosen.append(tier)
    parents = {tier.name: tier.parent for tier in tiers}
    return [tier for tier in spoken if tier in chosen and parents.get(tier.parent or "") not in kept]


def _is_named(tier: Tier, kind: re.Pattern[str]) -> bool:
    """The part after an @ is a speaker, and so is a short name in capitals."""
    name = tier.name.partition("@")[0].removesuffix("-MAU")  # MAUS marks every tier that it has timed
    is_initials = name.isupper() and len(name) <= 3 and name not in _NOT_INITIALS
    return not is_initials and any(map(kind.fullmatch, re.findall(r"[^\W\d_]+", name.lower())))


def _numbers_its_cues(tier: Tier) -> bool:
    return len(tier.cues) > 1 and all(re.fullmatch(r"\S*[^\W\d]\S*\d", cue.text) for cue in tier.cues)


def _speaker(tier: Tier) -> str | None:
    named = _SPEAKER.fullmatch(tier.name)
    return tier.participant or (named and (named[1] or named[2])) or tier.name or None
