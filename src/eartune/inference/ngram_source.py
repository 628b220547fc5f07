"""An n-gram model from whatever --lm names: an ARPA file, documents, a table or sentences."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import filterfalse
from pathlib import Path

from eartune.data import timed
from eartune.data.audit.listing import counted
from eartune.data.read import all_of, read
from eartune.data.tables.formats import TABLE_SUFFIXES, table_suffix
from eartune.data.tables.paths import is_audio_name
from eartune.data.textfile import TextFile, require_plain_text
from eartune.decoding.fusion import Fusion, words_in
from eartune.decoding.ngrams.arpa import is_arpa, read_arpa
from eartune.decoding.ngrams.smoothing import estimate
from eartune.errors import DataError
from eartune.options import DataOptions, PathLike
from eartune.paths import ARPA_FILES, expanded
from eartune.progress import note, task, warn

DOCUMENTS = ("", ".txt", ".text", ".md", ".rst", ".tok", ".lm")
# One of these costs about 100 bytes while the model is built. kenlm builds larger ones on disk.
MOST_WORDS = 50_000_000
_FILE_NAME = re.compile(r"(?i).*\w\.(txt|md|csv|tsv|jsonl|xlsx|gz|arpa)")
_SENTENCE_END = re.compile(r"(?<=[^\W\d_]{3}[.!?])[\"')\]]*\s+|(?<=[。！？।؟])")


def fusion_of(given: object) -> Fusion:
    if not isinstance(given, str | os.PathLike):
        return _estimated("lm", _texts(given))
    if (path := _existing(given)).is_dir():
        own = [each for form in ARPA_FILES for each in sorted(path.glob(form))]
        return fusion_of(own[0]) if len(own) == 1 else _estimated(os.fspath(given), _texts(given))
    status = path.stat() if path.exists() else path.lstat()
    return _of_file(os.fspath(given), (path.resolve(), status.st_mtime_ns, status.st_size))


def _existing(given: PathLike) -> Path:
    if not os.path.lexists(path := expanded(given)):
        raise DataError(
            f"{given}: no such file. --lm takes a file of sentences, a table, a folder of documents or an ARPA file; "
            "in Python, also a list of sentences."
        )
    return path


@lru_cache(maxsize=2)  # for a program that transcribes one recording after another
def _of_file(name: str, version: object) -> Fusion:
    if is_arpa(name) or _is_named_arpa(Path(name)):
        return Fusion.of(
            name, read_arpa(name, lambda word: " ".join(words_in(word, by_character=False)) or word)
        )
    return _estimated(name, _texts(name))


def _is_named_arpa(path: Path) -> bool:
    return any(map(path.match, ARPA_FILES))


def sentences_in(text: str) -> list[list[str]]:
    return [words for sentence in _SENTENCE_END.split(text) if (words := words_in(sentence))]


def _estimated(name: str, texts: Iterable[str]) -> Fusion:
    count = words = with_digits = 0
    uses: Counter[str] = Counter()

    def sentences() -> Iterator[list[str]]:
        nonlocal count, words, with_digits
        with task("Reading sentences", None) as advance:
            for text in texts:
                for sentence in sentences_in(text):
                    count, words = count + 1, words + len(sentence)
                    uses.update(sentence)
                    with_digits += any(map(str.isdigit, sentence))
                    if count % 1000 == 0:
                        advance(1000)
                    yield sentence
                if words > MOST_WORDS:
                    raise DataError(
                        f"{name} has over {MOST_WORDS:,} words. Give a part of it, or a pruned ARPA file from kenlm."
                    )
        if not count:
            raise DataError(f"{name} holds no words. Write a sentence on each line.")

    model = estimate(sentences())
    note(
        f"Built a {model.order}-gram model of {len(model.words):,} words from {count:,} sentences in {name}."
    )
    if with_digits > count / 10:
        warn(
            f"{with_digits:,} of those sentences have numbers in digits. If the speech model writes numbers as words, "
            "write them so in the text too."
        )
    # Good and Turing: as many words will be new as were seen only once.
    return Fusion.of(name, model, (sum(times == 1 for times in uses.values()) + 0.5) / words)


def _texts(given: object) -> Iterator[str]:
    if isinstance(given, list | tuple) and all(isinstance(each, str | os.PathLike) for each in given):
        are_files = all(map(_is_file_name, given)) or any(isinstance(each, os.PathLike) for each in given)
        for each in given:
            yield from _texts(each) if are_files else [str(each)]
    elif isinstance(given, str | os.PathLike) and (documents := _documents(_existing(given))):
        for path in documents:
            if _is_named_arpa(path) or is_arpa(path):
                raise DataError(f"{path} is an n-gram model, and cannot be mixed with others. Give it alone.")
            if path.suffix.lower() in timed.SUFFIXES and (found := timed.read_timed(path, DataOptions())):
                yield from (cue.text for cue in found.cues)
            else:
                yield from (line for _, line in TextFile(path).lines())
    else:
        # As text, a table needs none of its recordings. Of one with splits, only the training rows are read.
        is_corpus = isinstance(given, str | os.PathLike) and expanded(given).is_dir()
        corpus = all_of(read(given, DataOptions(), modality=None if is_corpus else "text", need_target=False))
        if errors := [problem for problem in corpus.problems if problem.severity == "error"]:
            warn(f"{errors[0]}\nThe n-gram model is built without {len(errors):,} rows of {corpus.name}.")
        if column := corpus.columns.get("text"):
            note(f"The n-gram model's text is the column {column!r} of {corpus.name}.")
        yield from (example.text for example in corpus.examples)


def _is_file_name(text: PathLike) -> bool:
    """Also a mistyped one, which must not pass for a sentence."""
    return os.path.lexists(text) or bool(_FILE_NAME.fullmatch(str(text)))


def _documents(path: Path) -> list[Path]:
    """The file itself, or the plain text in a folder. Empty for a table or a corpus, which have their own readers."""
    if not path.is_dir():
        require_plain_text(path)
        names_language = len(table_suffix(path)) == 3  # as train.de does
        return [path] if _is_plain(path) or names_language else []
    inside = (each for each in sorted(path.rglob("*")) if each.is_file())
    files = [each for each in inside if not any(part[0] == "." for part in each.relative_to(path).parts)]
    documents, others = list(filter(_is_plain, files)), list(filterfalse(_is_plain, files))
    if any(is_audio_name(each.name) or table_suffix(each) in (*TABLE_SUFFIXES, ".scp") for each in others):
        return []
    if not documents:
        raise DataError(f"{path} holds no plain text. Save its documents as .txt files.")
    if others:
        warn(
            f"Only plain text goes into the n-gram model, so not {counted(len(others), 'file')}, such as {others[0]}."
        )
    return documents


def _is_plain(path: Path) -> bool:
    return table_suffix(path) in (*DOCUMENTS, *timed.SUFFIXES, ".arpa")
