"""Estimated and read models against Kneser-Ney as the papers define it, and against kenlm."""

import bz2
import gzip
import json
import lzma
import math
import random
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from eartune.decoding.ngrams.arpa import is_arpa, read_arpa
from eartune.decoding.ngrams.smoothing import estimate
from eartune.errors import DataError

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
SMALL = """
\\data\\
ngram 1=5
ngram 2=3

\\1-grams:
-1.0\t<unk>
-99\t<s>\t-0.3
-0.7\t</s>
-0.5\tcafé\t-0.2
-0.4\topen\t-0.1

\\2-grams:
-0.2\t<s> café
-0.1\tcafé open
-0.3\topen </s>

\\end\\
"""


def sentences_of(count, seed):
    rng = random.Random(seed)
    words, weights = [f"w{rank}" for rank in range(400)], [(rank + 1) ** -1.3 for rank in range(400)]
    return [rng.choices(words, weights, k=rng.randint(1, 9)) for _ in range(count)]


TRAIN, HELD_OUT = sentences_of(1500, 0), [*sentences_of(60, 1), ["w1", "unseen", "w0", "w0"]]


def kneser_ney(sentences, order):
    """Each n-gram's log10 probability and back-off weight, by the book and with dictionaries."""
    raw = Counter(
        tuple(padded[at : at + n])
        for padded in (["<s>", *sentence, "</s>"] for sentence in sentences)
        for n in range(1, order + 1)
        for at in range(len(padded) - n + 1)
    )
    before = Counter(gram[1:] for gram in raw)
    counts = {gram: raw[gram] if len(gram) == order or gram[0] == "<s>" else before[gram] for gram in raw}
    counts[("<s>",)] = counts[("<unk>",)] = 0
    p, weight = {(): 1 / (sum(len(gram) == 1 for gram in counts) - 1)}, {}
    for n in range(1, order + 1):
        own = {gram: count for gram, count in counts.items() if len(gram) == n}
        t = Counter(own.values())
        discount = [0, *(k - (k + 1) * t[1] / (t[1] + 2 * t[2]) * t[k + 1] / t[k] for k in (1, 2, 3))]
        total, taken = defaultdict(int), defaultdict(float)
        for gram, count in own.items():
            total[gram[:-1]] += count
            taken[gram[:-1]] += discount[min(count, 3)]
        weight |= {context: taken[context] / total[context] for context in total}
        for gram, count in own.items():
            p[gram] = (count - discount[min(count, 3)]) / total[gram[:-1]] + weight[gram[:-1]] * p[gram[1:]]
    return {gram: (math.log10(p[gram]), math.log10(weight.get(gram, 1))) for gram in counts}


def write_arpa(path, table):
    orders = [[gram for gram in table if len(gram) == n] for n in range(1, max(map(len, table)) + 1)]
    lines = ["\\data\\", *(f"ngram {n}={len(grams)}" for n, grams in enumerate(orders, 1))]
    for n, grams in enumerate(orders, 1):
        lines += ["", f"\\{n}-grams:"]
        lines += [f"{table[g][0]}\t{' '.join(g)}" + f"\t{table[g][1]}" * (n < len(orders)) for g in grams]
    path.write_text("\n".join([*lines, "", "\\end\\", ""]), encoding="utf-8")
    return path


def backed_off(table, gram):
    return table[gram][0] if gram in table else table.get(gram[:-1], (0, 0))[1] + backed_off(table, gram[1:])


def perplexity_by(table, sentences):
    padded = [["<s>", *(w if (w,) in table else "<unk>" for w in each), "</s>"] for each in sentences]
    order = max(map(len, table))
    scores = [backed_off(table, tuple(s[: at + 1][-order:])) for s in padded for at in range(1, len(s))]
    return 10 ** (-sum(scores) / len(scores))


def after(model, words):
    state = model.start
    for word in words:
        state = model.score(state, word)[1]
    return state


def total_probability(model, state):
    return math.exp(model.end(state)) + sum(math.exp(model.score(state, w)[0]) for w in [*model.words, "?"])


@pytest.fixture(scope="module")
def table():
    return kneser_ney(TRAIN, 4)


@pytest.mark.parametrize("order", [1, 2, 4])
def test_estimates_are_modified_kneser_ney(order):
    expected = perplexity_by(kneser_ney(TRAIN, order), HELD_OUT)
    assert estimate(iter(TRAIN), order).perplexity(HELD_OUT) == pytest.approx(expected, rel=1e-5)
    assert estimate(TRAIN, order + 1).perplexity(HELD_OUT) != pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    "text",
    [
        TRAIN,
        TRAIN[:30],
        TRAIN[:30] * 50,
        [[digit] for digit in DIGITS] * 24,
        [["w0"]],
        [["a", "<unk>", "<s>"]],
    ],
    ids=["large", "small", "repeated", "digits", "one word", "marks"],
)
def test_probabilities_add_up_to_one_and_none_is_zero(text):
    model = estimate(text)
    for words in ([], text[0][:1], text[0], text[-1][:3], ["unseen"]):
        assert total_probability(model, after(model, words)) == pytest.approx(1, abs=1e-5)
        assert model.score(after(model, words), "unseen")[0] > -25


def test_a_model_of_single_digits_expects_one_digit():
    model = estimate([[digit] for digit in DIGITS] * 24)
    assert set(model.words) == set(DIGITS) and "six" in model and "</s>" not in model
    assert math.exp(model.score(model.start, "six")[0]) == pytest.approx(0.1, abs=0.005)
    assert math.exp(model.score(model.start, "sex")[0]) < 0.005
    assert math.exp(model.end(after(model, ["six"]))) > 0.9


def test_a_model_holds_the_ngrams_of_its_text_and_no_others(table):
    model = estimate(TRAIN)
    grams = [tuple(sentence[:n]) for sentence in HELD_OUT + TRAIN[:50] for n in (2, 4, 5)]
    assert [model.holds(gram) for gram in grams] == [gram in table for gram in grams]
    assert model.unigram("w3") == pytest.approx(table[("w3",)][0] * math.log(10), rel=1e-5)


def test_a_text_without_words_is_refused():
    with pytest.raises(DataError, match="no words"):
        estimate([[], ["<s>"]])


@pytest.mark.parametrize("with_unknown", [True, False])
def test_perplexity_is_kenlms(tmp_path, table, with_unknown):
    kenlm = pytest.importorskip("kenlm")
    path = write_arpa(
        tmp_path / "lm.arpa", {g: v for g, v in table.items() if with_unknown or g != ("<unk>",)}
    )
    ours, theirs = read_arpa(path), kenlm.Model(str(path))
    for sentence in HELD_OUT:
        assert ours.perplexity([sentence]) == pytest.approx(theirs.perplexity(" ".join(sentence)), rel=1e-4)
    assert ours.perplexity([["w0", "w5"]]) != pytest.approx(theirs.perplexity("w5 w0"), rel=1e-4)


def test_perplexity_is_what_kenlm_recorded():
    """kenlm needs a compiler, so these are `Model.perplexity` of its version 0.3.0."""
    model = read_arpa(Path(__file__).with_name("pruned.arpa"))
    recorded = json.loads(Path(__file__).with_name("pruned.kenlm.json").read_text())
    assert {text: model.perplexity([text.split()]) for text in recorded} == pytest.approx(recorded, rel=1e-5)


@pytest.mark.parametrize("pruned", [0, 0.4])
def test_a_file_is_scored_by_backing_off_whatever_was_pruned(tmp_path, table, pruned):
    rng = random.Random(0)
    left = {gram: entry for gram, entry in table.items() if len(gram) == 1 or rng.random() >= pruned}
    model = read_arpa(write_arpa(tmp_path / "lm.arpa", left))
    for sentences in (HELD_OUT, TRAIN[:200]):
        assert model.perplexity(sentences) == pytest.approx(perplexity_by(left, sentences), rel=1e-5)
    assert model.order == 4


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(SMALL.encode()),
        SMALL.lstrip().replace("\n", "\r\n").encode("utf-8-sig"),
        SMALL.lstrip().encode("utf-16"),
        SMALL.replace("\t", " ").replace("ngram 1=", "ngram  1=    ").encode(),
        ("Made by a toolkit.\nBeginning of data mark: \\data\\\nngram 1=nr\n" + SMALL).encode(),
        SMALL.replace("<unk>", "<UNK>").replace("-99", "-inf").encode(),
    ],
    ids=["gzip", "windows", "utf-16", "spaces", "preamble", "capital unknown"],
)
def test_files_as_tools_write_them(tmp_path, content):
    (path := tmp_path / "model").write_bytes(content)
    assert is_arpa(path)
    model = read_arpa(path, str.upper)
    assert set(model.words) == {"CAFÉ", "OPEN"}
    assert model.perplexity([["CAFÉ", "OPEN"]]) == pytest.approx(10 ** (0.6 / 3))
    assert model.perplexity([["café"]]) == pytest.approx(10 ** ((0.3 + 1.0 + 0.7) / 2))


def test_words_that_are_respelt_alike_share_their_probability(tmp_path):
    rng = random.Random(0)
    mixed = [[word.upper() if rng.random() < 0.2 else word for word in sentence] for sentence in TRAIN]
    path = write_arpa(tmp_path / "lm.arpa", kneser_ney(mixed, 3))
    apart, merged = read_arpa(path), read_arpa(path, str.lower)
    both = sum(math.exp(apart.score(apart.start, word)[0]) for word in ("w0", "W0"))
    assert math.exp(merged.score(merged.start, "w0")[0]) == pytest.approx(both, rel=1e-5)
    assert merged.perplexity(HELD_OUT) == pytest.approx(estimate(TRAIN, 3).perplexity(HELD_OUT), rel=0.1)
    assert total_probability(merged, after(merged, ["w0", "w1"])) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SMALL[: SMALL.index("-0.1\tcafé")].encode(), r":14  .*cut off"),
        (gzip.compress(SMALL.encode())[:-30], "cannot be read"),
        (SMALL.replace("2=3", "2=4").encode(), r":13  The header promises 4 2-grams, and there are 3"),
        (SMALL.replace("café open", "café shut").encode(), r":15  The word 'shut' is not among"),
        (SMALL.replace("-0.5", "0.5").encode(), r":10  A 1-gram is a log probability"),
        (SMALL.replace("-0.5", "nan").encode(), r":10  A 1-gram is a log probability"),
        (SMALL.replace("café open", "café").encode(), r":15  A 2-gram is"),
        (SMALL.replace("ngram 1=5\n", "").encode(), r":3  The line should be ngram 1="),
        (b"iARPA\n" + SMALL.encode(), "compile-lm"),
        (b"mmap lm http://kheafield.com/code format version 5\n\0", "kenlm's binary format"),
        (b"Trie Language Model\x03", "Sphinx's binary format"),
        (lzma.compress(SMALL.encode()), "Unpack it"),
        (bz2.compress(SMALL.encode()), "Unpack it"),
        (b"the cat sat\n", "not an ARPA file"),
    ],
)
def test_a_damaged_file_is_named_with_its_line(tmp_path, content, message):
    (path := tmp_path / "lm.arpa").write_bytes(content)
    with pytest.raises(DataError, match=rf"lm\.arpa.*{message}"):
        read_arpa(path)


def test_sentences_and_folders_are_not_arpa(tmp_path):
    (path := tmp_path / "text.arpa").write_text("copy it to C:\\data\\\nand go on\n")
    assert not is_arpa(path) and not is_arpa(tmp_path) and not is_arpa(tmp_path / "missing")
