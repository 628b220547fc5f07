"""An n-gram model from whatever --lm names: an ARPA file, documents, a table or sentences."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from eartune.data.read import all_of, read
from eartune.data.textfile import TextFile
from eartune.decoding.fusion import Fusion, words_in
from eartune.decoding.ngrams.arpa import is_arpa, read_arpa
from eartune.decoding.ngrams.smoothing import estimate
from eartune.errors import DataError
from eartune.options import DataOptions
from eartune.paths import expanded
from eartune.progress import note, task, warn

DOCUMENTS = ("", ".txt", ".text", ".md", ".lm", ".arpa")
# One of these costs about 100 bytes while the model is built. kenlm builds larger ones on disk.
MOST_WORDS = 50_000_000
_SENTENCE_END = re.compile(r"(?<=[^\W\d_]{3}[.!?])[\"')\]]*\s+|(?<=[。！？।؟])")


def fusion_of(given: object) -> Fusion:
    if not isinstance(given, str | os.PathLike):
        return _estimated("lm", _texts(given))
    if not os.path.lexists(path := expanded(given)):
        raise DataError(
            f"{given}: no such file. --lm takes a file of sentences, a table, a folder of documents or an ARPA file; "
            "in Python, also a list of sentences."
        )
    if path.is_dir():
        return _estimated(os.fspath(given), _texts(given))
    status = path.stat() if path.exists() else path.lstat()
    return _of_file(os.fspath(given), (path.resolve(), status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=2)  # for a program that transcribes one recording after another
def _of_file(name: str, version: object) -> Fusion:
    if is_arpa(name):
        return Fusion.of(
            name, read_arpa(name, lambda word: " ".join(words_in(word, by_character=False)) or word)
        )
    return _estimated(name, _texts(name))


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
        are_files = all(map(os.path.exists, given)) or any(isinstance(each, os.PathLike) for each in given)
        for each in given:
            yield from _texts(each) if are_files else [str(each)]
    elif isinstance(given, str | os.PathLike) and (documents := _documents(expanded(given))):
        for path in documents:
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


def _documents(path: Path) -> list[Path]:
    """The file itself, or those in a folder that holds nothing but documents."""
    inside = sorted(each for each in path.rglob("*") if each.is_file()) if path.is_dir() else [path]
    files = [each for each in inside if each == path or not each.name.startswith(".")]
    is_plain = all(Path(each.name.lower().removesuffix(".gz")).suffix in DOCUMENTS for each in files)
    return files if is_plain else []
