"""What a file's first and last bytes tell: which library should decode it, and whether all of it is there.

Both libraries decode a cut-off file without complaint, and a decoded length cannot be held against a
duration that was only estimated. The number of bytes that a container promises is exact.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from eartune.audio.encoded import Encoded
from eartune.options import Seconds

ByteOrder = Literal["little", "big"]

SLACK_BYTES = 128  # some writers count their own header into the size of the data
MP3_SLACK_BYTES = 512  # and some count a last frame or a tag that is no longer there
MP3_SLACK_FRAMES = 8  # the count includes the encoder's delay and padding, which are not played
MAX_CHUNKS = 256
MAX_OGG_PAGE_BYTES = 65_307
WAVE_FORMAT_MP3 = 0x55


class Header(NamedTuple):
    # MP3 never goes to libsndfile, which prints its warnings and stops at an estimated length.
    suits_sndfile: bool = False
    end: int = 0  # how many bytes the file should have at least; 0 where it does not say
    seconds: Seconds = 0.0  # and how much audio, where no library would notice that some is lost


def read_header(file: Encoded) -> Header:
    head = file.at(0, 64)
    match head[:4]:
        case b"RIFF" | b"RIFX" | b"RF64" | b"BW64":
            return _wave(file, head)
        case b"FORM":
            sizes = (at + size for name, at, size in _chunks(file, "big") if name == b"SSND")
            return Header(True, _promised(next(sizes, 0)))
        case b".snd":
            return Header(True, _promised(int.from_bytes(head[4:8]) + int.from_bytes(head[8:12])))
        case b"riff":
            return Header(True, _promised(int.from_bytes(head[16:24], "little")))
        case b"NIST":
            return _sphere(file)
        case b"OggS":
            return _ogg(file, head)
        case b"fLaC" | b"caff" | b"dns.":
            return Header(True)
        case b"\x1aE\xdf\xa3":
            return _matroska(file)
    return _mp4(file) if head[4:8] == b"ftyp" else _mp3(file, head)


def guess_content(file: Encoded) -> str | None:
    """What a file holds instead of audio, where that is plain to see."""
    head = file.at(0, 512).removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if head.startswith((b"#extm3u", b"[playlist]", b"ffconcat", b"<asx")) or b"<mpd" in head:
        return "a playlist, and playlists are never followed"
    if head.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer; `git lfs pull` fetches the recording"
    if head.startswith((b"<!doctype html", b"<html")):
        return "a web page, perhaps from a download that failed"
    if head and all(byte >= 32 or byte in b"\t\r\n" for byte in head):
        return "text"
    return None


def _promised(end: int) -> int:
    """A writer that cannot seek back, as into a pipe, leaves a size near the largest that the field holds."""
    is_placeholder = end >= 1 << 62 or any(abs(end - top) <= 1 << 24 for top in (1 << 31, 1 << 32))
    return 0 if is_placeholder else end - SLACK_BYTES


def _chunks(file: Encoded, order: ByteOrder) -> Iterator[tuple[bytes, int, int]]:
    """The name, the offset of the content and the size of each chunk of a RIFF or IFF file."""
    offset = 12
    for _ in range(MAX_CHUNKS):
        if len(head := file.at(offset, 8)) < 8:
            return
        size = int.from_bytes(head[4:], order)
        yield head[:4], offset + 8, size
        offset += 8 + size + size % 2


def _wave(file: Encoded, head: bytes) -> Header:
    order: ByteOrder = "big" if head[:4] == b"RIFX" else "little"
    suits_sndfile, long_size = head[8:12] == b"WAVE", None
    if suits_sndfile:
        for name, offset, size in _chunks(file, order):
            if name == b"ds64":
                long_size = int.from_bytes(file.at(offset + 8, 8), order)
            elif name == b"fmt ":
                suits_sndfile = int.from_bytes(file.at(offset, 2), order) != WAVE_FORMAT_MP3
            elif name == b"data":
                size = size if long_size is None else long_size
                # A size that was never filled in: libsndfile would read nothing, and FFmpeg reads on.
                if size == 0 and file.at(offset, 4) not in (b"", b"LIST", b"id3 "):
                    return Header(False)
                return Header(suits_sndfile, _promised(offset + size))
    return Header(suits_sndfile, _promised(8 + int.from_bytes(head[4:8], order)))


def _sphere(file: Encoded) -> Header:
    lines = [line.split() for line in file.at(0, 1024).splitlines()]
    fields = {words[0]: words[2] for words in lines if len(words) == 3}
    if b"embedded" in fields.get(b"sample_coding", b""):  # compressed with Shorten
        return Header(False)
    try:
        samples = int(fields[b"sample_count"]) * int(fields.get(b"channel_count", 1))
        return Header(True, _promised(int(lines[1][0]) + samples * int(fields[b"sample_n_bytes"])))
    except (LookupError, ValueError):
        return Header(True)


def _ogg(file: Encoded, head: bytes) -> Header:
    offset = max(0, file.size - MAX_OGG_PAGE_BYTES)
    tail = file.at(offset, MAX_OGG_PAGE_BYTES)
    if (start := tail.rfind(b"OggS\0")) < 0:
        return Header(True)
    page = tail[start:]
    if len(page) < 27:
        return Header(True, file.size + 1)
    size = 27 + page[26] + sum(page[27 : 27 + page[26]])
    # Another serial number at the end means several streams, of which libsndfile would read only the first.
    return Header(page[14:18] == head[14:18], offset + start + size)


def _matroska(file: Encoded) -> Header:
    offset = 0
    for _ in ("EBML header", "segment"):
        head = file.at(offset + 4, 8)
        if not head or not head[0]:
            return Header()
        width = 9 - head[0].bit_length()
        unknown = (1 << 7 * width) - 1  # what a live recording has, as a browser's does
        size = int.from_bytes(head[:width]) & unknown
        if size == unknown:
            return Header()
        offset += 4 + width + size
    return Header(False, offset - SLACK_BYTES)


def _mp4(file: Encoded) -> Header:
    offset = 0
    for _ in range(MAX_CHUNKS):
        head = file.at(offset, 16)
        size = int.from_bytes(head[8:16]) if int.from_bytes(head[:4]) == 1 else int.from_bytes(head[:4])
        if len(head) < 8 or size < 8:
            break
        offset += size
        # Phones append data of their own after the last box, which only looks like one more.
        if offset > file.size and head[4:8] in (b"mdat", b"moov", b"moof"):
            return Header(False, offset)
    return Header()


def _mp3(file: Encoded, head: bytes) -> Header:
    offset = 0
    if head[:3] == b"ID3":
        offset = 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(head[6:10])))
    frame = file.at(offset, 64)
    if frame[:1] == b"\xff":
        for mark in (b"Xing", b"Info"):
            if (at := frame.find(mark)) > 0 and (flags := int.from_bytes(frame[at + 4 : at + 8])) & 2:
                field = at + (12 if flags & 1 else 8)
                size = int.from_bytes(frame[field : field + 4])
                # Encoders differ on whether the size counts the tag before it, and then it is the file's.
                end = size if abs(size - file.size) <= MP3_SLACK_BYTES else offset + size
                frames = int.from_bytes(frame[at + 8 : at + 12]) if flags & 1 else 0
                return Header(
                    False, end - MP3_SLACK_BYTES, (frames - MP3_SLACK_FRAMES) * _frame_seconds(frame)
                )
    return Header()


def _frame_seconds(frame: bytes) -> Seconds:
    """Of an MP3 frame. MPEG-2 halves both the rate and the samples, and MPEG-2.5 halves the rate again."""
    version, rate = frame[1] >> 3 & 3, frame[2] >> 2 & 3
    return (1152 if version else 2304) / (44_100, 48_000, 32_000, 48_000)[rate]
