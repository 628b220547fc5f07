"""A list of hotwords as people type it."""

import numpy as np
import openpyxl
import pytest

from eartune import DataError
from eartune.inference.hotword_list import MOST_HOTWORDS, read_hotwords

CLEAN = (("ramipril", 1.0), ("São Paulo", 2.0), ("10:30", 1.0))


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.txt", "ramipril\nSão Paulo: 2\n10:30\n", "utf-8"),
        ("a.txt", "# drugs\r\n\r\n ramipril \r\nSa\u0303o\u00a0Paulo\t2,0\r\nRamipril\r\n10:30", "utf-8-sig"),
        ("a.txt", "ramipril,\nSão  Paulo :2.0\n10:30\n", "utf-16"),
        ("a.csv", 'term;weight\nramipril;\n"São Paulo";2\n10:30;1\n', "utf-8"),
        ("a.csv", 'word,boost\n"ramipril",1\nSão Paulo,2\n10:30,\n', "utf-8"),
        ("a.csv", 'term,meaning,weight\nramipril,"a drug,\nfor hearts"\nSão Paulo,city,2\n10:30', "utf-8"),
        ("a.md", "## Terms\n- ramipril\n* São Paulo: 2\n• 10:30\n", "utf-8"),
        ("a.txt", "1. ramipril\n2. São Paulo: 2\n3) 10:30\n", "utf-8"),
        ("a.json", '["ramipril", ["São Paulo", 2], "10:30"]', "utf-8"),
    ],
)
def test_files_as_they_are_saved(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert read_hotwords(tmp_path / name) == CLEAN


def test_python_objects():
    assert read_hotwords(["ramipril", ("São Paulo", np.float32(2)), "10:30", ""]) == CLEAN
    assert read_hotwords(dict(CLEAN)) == CLEAN
    assert read_hotwords([]) == ()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n \n", "lists no hotwords"),
        ("one\nred, green, blue\n", ":2 .*several entries"),
        ("red, green\n", ":1 .*several entries"),
        ("one: -1\n", ":1 .*weight of 'one' is -1"),
        ("Boeing, 747\n", "part of the entry"),
        ("word " * 30, "over 100 characters"),
        ("".join(f"w{number}\n" for number in range(MOST_HOTWORDS + 1)), "over 20,000"),
    ],
    ids=range(7),
)
def test_faults_are_named(tmp_path, text, cause):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(DataError, match=cause):
        read_hotwords(tmp_path / "a.txt")


def test_a_word_given_for_a_file_is_explained():
    with pytest.raises(DataError, match=r"no such file.*also a list"):
        read_hotwords("ramipril")


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ("Notes", "Term", "Weight"),
        ("a drug", "ramipril"),
        (None, "São Paulo", 2),
        ("", "10:30", 1),
    ]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_hotwords(tmp_path / "a.xlsx") == CLEAN


def test_a_weight_follows_a_digit_in_a_table(tmp_path):
    (tmp_path / "a.csv").write_text('B12,2\n"Boeing, 747"\n')
    assert read_hotwords(tmp_path / "a.csv") == (("B12", 2.0), ("Boeing, 747", 1.0))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "ramipril,an ACE inhibitor\n", ':1 .*Head the column of entries "term"'),
        ("a.csv", "term\nAcme, Inc.\n", ":2 .*quotes"),
        ("a.rtf", "{\\rtf1 ramipril}", "Save it as plain text"),
        ("a.json", "[ramipril]", "not valid JSON"),
    ],
)
def test_other_kinds_of_file_are_not_taken_for_lines(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(DataError, match=cause):
        read_hotwords(tmp_path / name)
