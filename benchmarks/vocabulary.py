"""What do hotwords and an n-gram model gain, and cost? Each untuned model on test rows, without and with them."""

import argparse
import random
import time
import tomllib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import eartune
from benchmarks.job import Row, corpora_folder, read_rows
from benchmarks.tables import markdown
from eartune.scoring.hotwords import score_hotwords
from eartune.scoring.normalize import normalize

ROOT = Path(__file__).parent.parent
WHISPER, CTC, TDT = "openai/whisper-tiny", "facebook/wav2vec2-base-960h", "nvidia/parakeet-tdt-0.6b-v3"
LEAST_LETTERS = 7  # of a rare word


def rows_of(corpus: str, split: str) -> list[Row]:
    folder = ROOT / "src" / "eartune" / "sample" if corpus == "demo" else corpora_folder() / corpus
    return read_rows(folder / f"{split}.csv")


def long_words(rows: Sequence[Row]) -> set[str]:
    """Of Chinese, which marks no words, three characters from the middle of each sentence."""
    found = set()
    for row in rows:
        text = normalize(row["text"], row.get("language"))
        if row.get("language", "").startswith("zh"):
            found.add(text.replace(" ", "")[len(text) // 2 - 1 :][:3])
        else:
            found |= {word for word in text.split() if len(word) >= LEAST_LETTERS and word.isalpha()}
    return found


def some(words: set[str], count: int) -> list[str]:
    return random.Random(0).sample(sorted(words), min(count, len(words)))


def rare_words(corpus: str) -> dict[str, Any]:
    said, others = (long_words(rows_of(corpus, split)) for split in ("test", "train"))
    return {"hotwords": sorted(said - others) + some(others - said, len(said - others))}


def unrelated(corpus: str, count: int = 1000) -> dict[str, Any]:
    words = long_words(
        [row for name in ("verses", "intents", "audiobooks") for row in rows_of(name, "train")]
    )
    return {"hotwords": some(words - long_words(rows_of(corpus, "test")), count)}


def drugs(corpus: str) -> dict[str, Any]:
    terms = tomllib.loads((ROOT / "scripts" / "sample_sentences.toml").read_text(encoding="utf-8"))["terms"]
    return {"hotwords": terms + unrelated(corpus, 100)["hotwords"]}


def ngrams(corpus: str) -> dict[str, Any]:
    return {"lm": [row["text"] for row in rows_of(corpus, "train")]}


class Case(NamedTuple):
    model: str
    corpus: str
    keywords: Callable[[str], dict[str, Any]]


CASES = {
    "whisper-drugs": Case(WHISPER, "demo", drugs),
    "whisper-languages": Case(WHISPER, "languages", rare_words),
    "whisper-audiobooks": Case(WHISPER, "audiobooks", rare_words),
    "whisper-unrelated": Case(WHISPER, "accented", unrelated),
    "ctc-accented": Case(CTC, "accented", rare_words),
    "ctc-audiobooks": Case(CTC, "audiobooks", rare_words),
    "ctc-unrelated": Case(CTC, "accented", unrelated),
    "tdt-drugs": Case(TDT, "demo", drugs),
    "tdt-accented": Case(TDT, "accented", rare_words),
    "tdt-unrelated": Case(TDT, "accented", unrelated),
    "lm-accented": Case(CTC, "accented", ngrams),
    "lm-digits": Case(CTC, "digits", ngrams),
}


@cache
def warm(name: str) -> Any:
    model = eartune.load(name, device="cpu")
    eartune.evaluate(model, rows_of("demo", "validation"), language="en")
    return model


def decoded(name: str, corpus: str, **keywords: Any) -> tuple[Any, float]:
    """The scores, and the CPU seconds that they took."""
    rows, model = [{"language": "en"} | row for row in rows_of(corpus, "test")], warm(name)
    started = time.process_time()
    return eartune.evaluate(model, rows, **keywords), time.process_time() - started


plain = cache(decoded)


def line(name: str) -> list[str]:
    model, corpus, keywords_for = CASES[name]
    keywords = keywords_for(corpus)
    (before, plain_seconds), (after, seconds) = plain(model, corpus), decoded(model, corpus, **keywords)
    cells = [name, f"{100 * before.error:.1f} → {100 * after.error:.1f}", f"{seconds / plain_seconds:.2f}"]
    if "hotwords" not in keywords:
        return [*cells, "", "", ""]
    texts = ((row["text"], row["hypothesis"], row.get("language")) for row in before.each_row())
    found = (score_hotwords(keywords["hotwords"], texts), after.hotwords)
    misses = " → ".join(str(round(each.occurrences * (1 - (each.recall or 0)))) for each in found)
    alarms = " → ".join(str(each.false_alarms) for each in found)
    return [*cells, str(len(keywords["hotwords"])), f"{misses} of {after.hotwords.occurrences}", alarms]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.vocabulary", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)} (default: all)")
    names = parser.parse_args().cases or list(CASES)
    if unknown := set(names) - set(CASES):
        parser.error(f"no case is named {', '.join(sorted(unknown))}")
    header = ["case", "error %", "CPU time, times", "entries", "missed", "false alarms"]
    print(markdown(header, [line(name) for name in names]))


if __name__ == "__main__":
    main()
