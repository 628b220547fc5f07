"""ELAN's annotation format, EAF."""

from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from eartune.data.timed.cue import Cue
from eartune.data.timed.tiers import Tier
from eartune.errors import DataError

_DEEPEST = 20  # annotations of annotations


def read_tiers(path: Path, text: str, recording: Path | None) -> list[Tier]:
    document = _parsed(path, text)
    try:
        return _tiers(document, _media(document).get(recording.stem if recording else "", 0))
    except (KeyError, ValueError) as error:
        raise DataError(f"{path} is damaged at {error}. Open it in ELAN, and save it again.") from error


def linked_stems(path: Path, text: str) -> list[str]:
    """The names of the recordings that the file was made for, without their extensions."""
    return list(_media(_parsed(path, text)))


def _parsed(path: Path, text: str) -> Element:
    try:
        document = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise DataError(
            f"{path}:{error.position[0]}  This is not valid XML. Save it again in ELAN."
        ) from error
    if document.tag != "ANNOTATION_DOCUMENT":
        raise DataError(f"{path} is not an ELAN file.")
    return document


def _media(document: Element) -> dict[str, int]:
    """For each recording's stem, the millisecond in it at which the annotations' clock starts."""
    found = {}
    for media in document.iter("MEDIA_DESCRIPTOR"):
        address, origin = (
            media.get("RELATIVE_MEDIA_URL") or media.get("MEDIA_URL", ""),
            media.get("TIME_ORIGIN", ""),
        )
        found[Path(unquote(address).replace("\\", "/")).stem] = int(origin) if origin.isdecimal() else 0
    return found


def _tiers(document: Element, origin: int) -> list[Tier]:
    times = {slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in document.iter("TIME_SLOT")}
    annotations = {each.get("ANNOTATION_ID"): each for each in document.iterfind("TIER/ANNOTATION/*")}
    tiers, number = [], 0
    for tier in document.iter("TIER"):
        cues: list[Cue] = []
        start, words, previous = None, [], None
        for annotation in tier.iterfind("ANNOTATION/*"):
            number, aligned = number + 1, annotation
            for _ in range(_DEEPEST):
                aligned = annotations.get(aligned.get("ANNOTATION_REF", ""), aligned)
            if aligned is previous and start is None:  # parts of one annotation have only its times
                last = cues.pop()
                start, words = last.start, [last.text]
            first, end = (times[aligned.attrib[f"TIME_SLOT_REF{n}"]] for n in (1, 2))
            start = (int(first) + origin) / 1000 if start is None and first else start
            words.append(annotation.findtext("ANNOTATION_VALUE", ""))
            if end and start is not None:  # else the boundary was never placed, and the cue goes on
                cues.append(Cue(start, (int(end) + origin) / 1000, " ".join(words), number))
                start, words, previous = None, [], aligned
        tiers.append(Tier(tier.attrib["TIER_ID"], cues, tier.get("PARTICIPANT"), tier.get("PARENT_REF")))
    return tiers
