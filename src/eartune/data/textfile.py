"""Files of text in any usual encoding and with any line ends, gzipped or not."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from eartune import progress
from eartune.errors import DataError, OptionError
from eartune.options import PathLike

MAX_LINE_CHARACTERS = 1_000_000
MAX_WHOLE_CHARACTERS = 500_000_000  # of a file that must be held at once
_BLOCK = 1 << 20
_SAMPLE_BYTES = 1 << 16
# Python lists these as encodings, but no file is saved in them, and they can give halves of characters.
_ESCAPE_CODECS = ("unicode-escape", "raw-unicode-escape", "utf-7", "idna", "punycode")
_MARKS = {  # UTF-32 first: its little-endian mark begins with UTF-16's
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8",
}
_LEAST_CONFIDENCE = 0.055  # one or two accented letters fit many code pages, and get less than this
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19\x1c]")
_END_OF_FILE = "\x1a"  # DOS tools still write it
_FORMATTED = (".doc", ".docx", ".odt", ".pages", ".pdf", ".rtf")


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """The whole file, with `\\n` line ends and no byte-order mark."""
    return TextFile(Path(path), encoding).read()


def require_plain_text(path: Path) -> None:
    if path.suffix.lower() in _FORMATTED:
        raise DataError(f"{path} is a formatted document. Save it as plain text.")


class TextFile:
    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        stated = _known_codec(encoding) if encoding else None
        with open_bytes(path) as file:
            head = file.read(4096)
        # A byte-order mark is surer than an option that may have been meant for another of the files.
        marked = next((name for marks, name in _MARKS.items() if head.startswith(marks)), None)
        self.encoding = marked or stated or self._detect(head)

    def head(self, characters: int) -> str:
        with self._open() as file:
            return file.read(characters).lstrip("\ufeff")

    def read(self) -> str:
        blocks: list[str] = []
        with self._open() as file:
            while block := file.read(_BLOCK):
                blocks.append(block)
                if len(blocks) * _BLOCK > MAX_WHOLE_CHARACTERS + _BLOCK:
                    raise DataError(
                        f"{self.path} has over {MAX_WHOLE_CHARACTERS:,} characters, too many to read at "
                        "once. Split it, or save it as CSV or JSON Lines."
                    )
        return "".join(blocks).lstrip("\ufeff").rstrip(_END_OF_FILE)

    def lines(self, limit: int = MAX_LINE_CHARACTERS) -> Iterator[tuple[int, str]]:
        """Each line with its number and without its end, in constant memory."""
        with self._open() as file:
            for number, line in enumerate(iter(lambda: file.readline(limit + 1), ""), 1):
                line = line.rstrip("\n")
                if len(line) > limit:
                    raise DataError(
                        f"{self.path}:{number}  The line is longer than the limit of {limit:,} characters. "
                        "Put each row on a line of its own."
                    )
                yield number, line.lstrip("\ufeff").rstrip(_END_OF_FILE)  # joined files have several marks

    @contextmanager
    def _open(self) -> Iterator[IO[str]]:
        try:
            with open_bytes(self.path) as raw:
                yield io.TextIOWrapper(raw, self.encoding)
        except UnicodeError as error:
            raise DataError(
                f"{self.path}:{self._first_bad_line(self.encoding) or 1}  The line is not valid "
                f"{self.encoding}. Save the file as UTF-8, or name its encoding with --encoding."
            ) from error

    def _detect(self, head: bytes) -> str:
        # UTF-16 has a zero in every other byte. chardet misses short files, and takes damaged ones for it.
        even, odd = head[0::2].count(0), head[1::2].count(0)
        if max(even, odd) > max(len(head) / 16, 2) and min(even, odd) <= max(even, odd) / 8:
            return "utf-16-le" if odd > even else "utf-16-be"
        if b"\0" in head and (_CONTROL.search(head) or not head.strip(b"\0")):
            raise DataError(
                f"{self.path} is not a file of text. If it is, name its encoding with --encoding."
            )
        if self._first_bad_line("utf-8") is None:
            return "utf-8"
        sample = bytearray()
        with open_bytes(self.path) as file:
            while len(sample) < _SAMPLE_BYTES and (line := file.readline(_SAMPLE_BYTES)):
                if not line.isascii():
                    sample += line
        as_utf8 = sample.decode("utf-8", "replace")
        broken = as_utf8.count("\ufffd")
        # Mostly sound UTF-8 is a damaged or mixed file, and any code page would garble its sound part.
        if len(re.findall(r"[^\x00-\x7f]", as_utf8)) - broken >= broken:
            return "utf-8"
        import chardet  # slow to import, and UTF-8 does without it

        guess = chardet.detect(bytes(sample), prefer_superset=True, compat_names=False)
        encoding = (guess["confidence"] >= _LEAST_CONFIDENCE and guess["encoding"]) or "cp1252"
        word = re.search(r"\w{0,15}[^\x00-\x7f]\w{0,15}", sample.decode(encoding, "replace"))
        progress.warn(
            f'{self.path} is not UTF-8, and is read as {encoding}. If "{word[0] if word else ""}" looks '
            "wrong, name the encoding with --encoding."
        )
        return encoding

    def _first_bad_line(self, encoding: str) -> int | None:
        decoder, line = codecs.getincrementaldecoder(encoding)(), 1
        with open_bytes(self.path) as file:
            try:
                while block := file.read(_BLOCK):
                    line += decoder.decode(block).count("\n")
                decoder.decode(b"", final=True)
            except UnicodeDecodeError as error:
                return line + error.object[: error.start].count(b"\n")
            except UnicodeError:
                return line
        return None


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's bytes, unpacked if it is gzipped. Failures to read it become `DataError`."""
    try:
        if not path.is_file():
            reason = "is not an ordinary file. Save it to one first" if path.exists() else "no such file"
            raise DataError(f"{path}: {reason}.")
        with path.open("rb") as file:
            packed = file.peek(2)[:2] == b"\x1f\x8b"
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if packed else file
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def _known_codec(encoding: str) -> str:
    try:
        "a".encode(encoding)
        if codecs.lookup(encoding).name in _ESCAPE_CODECS:
            raise LookupError(encoding)
    except (LookupError, ValueError, TypeError) as error:
        raise OptionError(
            f"--encoding is {encoding!r}, which is no text encoding. Try utf-8, cp1252 or utf-16."
        ) from error
    return encoding
