"""Which of a file's tiers hold what was said. Others hold its phones, its translation or remarks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from eartune.data.timed.cue import Cue, TimedText
from eartune.errors import DataError

# With the abbreviations of Toolbox, FLEx and MAUS.
_ANALYSIS = re.compile(
    r"phones?|phonemes?|phon|phonetics?|syllables?|tones?|morph\w*|gloss\w*|pos|translations?|notes?"
    r"|comments?|remarks?|gestures?|noises?|events?|ref|segnum|gls|ft|mb|ge|ps|mau|kan"
)
_WORDS = re.compile(r"words?|wd|wrd")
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
    unread = []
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
    cues = [replace(cue, speaker=_speaker(tier)) for tier in chosen for cue in tier.cues]
    return TimedText(sorted(cues, key=lambda cue: cue.start), unread_tiers=unread)


def _transcripts(tiers: list[Tier]) -> list[Tier]:
    spoken = [tier for tier in tiers if not _is_named(tier, _ANALYSIS) and not _numbers_its_cues(tier)]
    spoken = [tier for tier in spoken if not _is_named(tier, _WORDS)] or spoken
    names = {tier.name for tier in spoken}
    chosen: list[Tier] = []
    for tier in spoken:  # under a tier of ids, the transcript comes first
        if tier.parent is None or (tier.parent not in names and all(t.parent != tier.parent for t in chosen)):
            chosen.append(tier)
    parents = {tier.name: tier.parent for tier in tiers}
    return [tier for tier in chosen if parents.get(tier.parent or "") not in names]


def _is_named(tier: Tier, kind: re.Pattern[str]) -> bool:
    """The part after an @ is a speaker, and so is a short name in capitals."""
    name = tier.name.partition("@")[0]
    is_initials = name.isupper() and len(name) <= 3
    return not is_initials and any(map(kind.fullmatch, re.findall(r"[^\W\d_]+", name.lower())))


def _numbers_its_cues(tier: Tier) -> bool:
    return len(tier.cues) > 1 and all(re.fullmatch(r"\S*[^\W\d]\S*\d", cue.text) for cue in tier.cues)


def _speaker(tier: Tier) -> str | None:
    named = _SPEAKER.fullmatch(tier.name)
    return tier.participant or (named and (named[1] or named[2])) or tier.name or None
