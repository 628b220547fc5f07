"""Entries of `wav.scp` that are shell commands. None is ever run."""

import re
import shlex

from eartune.data.tables.table import shown
from eartune.errors import RowError

# For each decoder, the options that change only the format. Any other may trim or
# change the speed, and the file would then not be the audio that the transcript belongs to.
_FORMAT_OPTIONS = {
    "cat": "",
    "flac": r"-[cds]+|--(decode|stdout|silent|totally-silent)",
    "sph2pipe": r"-p|-f (wav|rif)",
    "sox": r"-[trbec] [\w.-]+|-[qRDG]|-V\d?|--(type|rate|bits|encoding|channels)[ =][\w.-]+|rate( -\w)? \d+k?",
    "ffmpeg": r"-(f|ar|ac|ab|acodec|c:a|v|loglevel|threads) \w+|-(i|y|vn|nostdin|hide_banner)|pipe:1?",
    "mpg123": r"-[qw]|-r \d+",
    "lame": r"--(decode|quiet|silent)",
    "opusdec": r"--(force-wav|quiet)|--rate \d+",
    "oggdec": r"-[Qo]|--quiet",
}
# The option that picks one channel, and the number of the first.
_CHANNEL_OPTIONS = {
    "sph2pipe": (re.compile(r" -c ?([12])(?!\S)"), 1),
    "sox": (re.compile(r" remix ([1-9]\d?)(?!\S)"), 1),
    "ffmpeg": (
        re.compile(r""" -(?:map_channel 0\.0\.|af ["']?pan=(?:mono|1c)\|c0=c)(\d\d?)["']?(?!\S)"""),
        0,
    ),
}
_SHELL_SYNTAX = re.compile(r"[|;&<>`$]")
_LONGEST_COMMAND = 5000


def source_of(entry: str, where: str) -> tuple[str, int | None]:
    """The file that an entry names or that a plain call of a decoder would read, and the channel that it picks."""
    if not entry:
        raise RowError("missing_audio", f"{where} names no recording.", "Add its path.")
    if re.search(r"\.ark:\d+$", entry):
        raise RowError("unreadable_audio", f"{where} points into an archive.", "List audio files instead.")
    if not entry.endswith("|"):
        return entry, None
    command = entry[:-1].replace("2>/dev/null", "").replace("2> /dev/null", "")
    command, channel = _without_channel(command)
    if len(command) < _LONGEST_COMMAND and not _SHELL_SYNTAX.search(command) and (file := _decoded(command)):
        return file, channel
    raise RowError(
        "shell_command",
        f"{where} is the command {shown(entry, 90)}, and commands are never run.",
        "Run it yourself, and list the file that it writes.",
    )


def _without_channel(command: str) -> tuple[str, int | None]:
    option, first = _CHANNEL_OPTIONS.get(command.strip().partition(" ")[0].rpartition("/")[2], (None, 0))
    picked = option and option.search(command)
    return (command.replace(picked[0], "", 1), int(picked[1]) - first) if picked else (command, None)


def _decoded(command: str) -> str | None:
    try:
        program, *words = shlex.split(command)
    except ValueError:
        return None
    options = _FORMAT_OPTIONS.get(program.rpartition("/")[2])
    if options is None:
        return None
    files = []
    while words:
        size = next(
            (n for n in (3, 2, 1) if re.fullmatch(f"{options}|-|/dev/stdout", " ".join(words[:n]))), 0
        )
        files += [] if size else words[:1]
        words = words[size or 1 :]
    return files[0] if len(files) == 1 and not files[0].startswith("-") else None
