"""What is spoken of a caption: not its speakers' names, sound descriptions and song."""

import re
from collections import Counter
from dataclasses import replace

from eartune.data.timed.cue import Cue, TimedText
from eartune.data.timed.rolling import unrolled

_SQUARE = re.compile(
    r"\[[^\[\]]{0,200}\]|［[^［］]{0,200}］|【[^【】]{0,200}】|(?<!\S)\*[^*\n]{1,40}\*(?!\S)"
)
_ROUND = re.compile(r"(?<![A-Za-z0-9])\(([^()]{1,200})\)|（([^（）]{1,200})）")  # not the one in 401(k)
_NOTES = "♪♫♬🎵🎶¶"  # broadcast captions' note often arrives as a pilcrow
_SONG = re.compile(
    rf"[{_NOTES}][^{_NOTES}]*[{_NOTES}]|^[-– ]*[{_NOTES}].*|^.*[{_NOTES}]$|[{_NOTES}].*|^#[^#]+#$",
    re.MULTILINE,
)
_CHANGE = re.compile(
    r"(?:^|(?<=\s))>{2,3}\s*|^[-–—‐](?![\d-])\s*|(?<=[.?!] )-(?: (?=\w)|(?=[^\W\d]))", re.MULTILINE
)
_NAME = re.compile(
    r"(?:\[(?P<bracketed>[^\[\]]{1,40})\]|(?P<bare>[^\W\d][\w.'’#&\- ]{0,39}?)) ?"
    r"(?:[(\[][^()\[\]]{1,40}[)\]])?(?::(?:\s+|$)|：\s*)"  # MAN (on the radio):
)
_ATTENDEE = re.compile(r"([^\W_][^:\n?!]{0,59}): ")
_CHANNEL = re.compile(r"Channel (\d\d?)")
_ROLE = re.compile(
    r"(?:Narrator|Announcer|Interviewer|Channel(?= \d)|Host|Reporter|Speaker|Man|Woman|Mrs?|Ms|Dr)\b"
)
_TURN = "\0"  # stands for a mark of a new speaker
_MOST_NAME_WORDS = 3
_NAMED_SHARE = 0.75  # of a meeting's cues
_MOST_UNCASED_LETTERS = 12
# Round brackets also hold spoken asides, which are longer than a sound's name and lie inside a sentence.
_MOST_WORDS_INSIDE, _MOST_WORDS_APART = 2, 8


def spoken_part(captions: list[Cue], keep_sounds: bool) -> TimedText:
    captions, repeats = unrolled(captions)
    left_out = Counter({"repeated line": repeats})
    captions = _without_attendees(captions, left_out)
    turns = [_CHANGE.sub(f"\n{_TURN}", cue.text.replace(_TURN, "")).strip().split("\n") for cue in captions]
    names = _names([line for lines in turns for line in lines])
    cues = []
    for cue, lines in zip(captions, turns, strict=True):
        text, speaker = _without_names(lines, names, left_out)
        if not keep_sounds:
            text = _without_sounds(text, left_out)
        if any(map(str.isalnum, text)) or (keep_sounds and text.strip()):
            cues.append(replace(cue, text=text, speaker=cue.speaker or speaker))
    return TimedText(_on_named_channels(cues), +left_out)


def _on_named_channels(cues: list[Cue]) -> list[Cue]:
    """`transcribe --channel each` writes its channels where speakers stand, and counts them from 0."""
    if all(cue.speaker != "Channel 0" for cue in cues):
        return cues
    named = (_CHANNEL.fullmatch(cue.speaker or "") for cue in cues)
    return [
        replace(cue, speaker=None, channel=int(name[1])) if name else cue
        for cue, name in zip(cues, named, strict=True)
    ]


def _without_attendees(captions: list[Cue], left_out: Counter[str]) -> list[Cue]:
    """A meeting's captions begin with the name under which someone joined, however that is written."""
    labels = [_ATTENDEE.match(cue.text) for cue in captions]
    counts = Counter(label[1] for label in labels if label)
    is_plain = counts.keys() <= _names([cue.text for cue in captions])
    if is_plain or len(counts) == counts.total() or counts.total() < max(3, _NAMED_SHARE * len(captions)):
        return captions
    left_out["speaker name"] += counts.total()
    return [
        replace(cue, text=cue.text[label.end() :], speaker=cue.speaker or label[1]) if label else cue
        for cue, label in zip(captions, labels, strict=True)
    ]


def _label(line: str) -> tuple[str, str] | None:
    """What may be a speaker's name at the start of a line, and the rest."""
    found = _NAME.match(line := line.removeprefix(_TURN))
    return found and ((found["bracketed"] or found["bare"]).strip(), line[found.end() :])


def _names(lines: list[str]) -> set[str]:
    """`CAPTAIN:` is a name at once. `Anna:` must recur, follow a mark or be a role, for `Remember:` is spoken."""
    labels = [(label[0], line) for line in lines if (label := _label(line))]
    counts = Counter(name for name, _ in labels)
    names = set()
    for name, line in labels:
        words = name.split()
        is_capitalised = all(not word[0].islower() for word in (words[:1] + words[-1:]))
        is_uncased = name.lower() == name.upper()
        if len(words) > _MOST_NAME_WORDS or (is_uncased and len(name) > _MOST_UNCASED_LETTERS):
            continue
        is_usual = counts[name] > 1 or line.startswith(_TURN) or len(labels) > max(len(lines) / 2, 1)
        is_usual = is_usual or bool(_ROLE.match(name))
        is_shouted = re.sub(r"\b(Ma?c|De|Di|La|Le)(?=[A-Z])", "", name).isupper()  # McCOY
        is_shouted = is_shouted and (not line.isupper() or len(words) < _MOST_NAME_WORDS)
        if line.removeprefix(_TURN).startswith("[") or is_shouted or (is_capitalised and is_usual):
            names.add(name)
    return names - {""}


def _without_names(lines: list[str], names: set[str], left_out: Counter[str]) -> tuple[str, str | None]:
    """The text, and its speaker if one is named and no other speaks."""
    kept: list[str] = []
    speakers: set[str | None] = set()
    for line in filter(None, lines):
        label = _label(line)
        if label and label[0] in names:
            left_out["speaker name"] += 1
            speakers.add(label[0])
            line = label[1]
        elif line.startswith(_TURN):
            left_out["speaker mark"] += 1
            speakers.add(None)
        elif not kept and _without_sounds(line, Counter()):
            speakers.add(None)
        kept.append(line.removeprefix(_TURN).strip())
    return "\n".join(kept), speakers.pop() if len(speakers) == 1 else None


def _without_sounds(text: str, left_out: Counter[str]) -> str:
    def unless_spoken(found: re.Match[str]) -> str:
        inside = found[1] or found[2]
        before, after = found.string[: found.start()].rstrip(" "), found.string[found.end() :].lstrip(" ")
        is_apart = before[-1:] in "\n.?!…" or after[:1] in "\n"
        is_short = len(inside.split()) <= (_MOST_WORDS_APART if is_apart else _MOST_WORDS_INSIDE)
        if not is_short or not any(map(str.isalpha, inside)):
            return found[0]
        left_out["sound description"] += 1
        return ""

    bare, squares = _SQUARE.subn("", text)
    left_out["sound description"] += squares
    bare, songs = _SONG.subn("", _ROUND.sub(unless_spoken, bare))
    left_out["music cue"] += songs
    return text if bare == text else re.sub(r" +(?=[,.](?:\s|$))", "", bare).strip().lstrip(":,").strip()
