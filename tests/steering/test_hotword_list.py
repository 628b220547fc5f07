"""A list of hotwords as people type it."""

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
    ],
)
def test_files_as_they_are_saved(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert read_hotwords(tmp_path / name) == CLEAN


def test_python_objects():
    assert read_hotwords(["ramipril", ("São Paulo", 2), "10:30", ""]) == CLEAN
    assert read_hotwords(dict(CLEAN)) == CLEAN
    assert read_hotwords([]) == ()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n \n", "lists no hotwords"),
        ("one\nred, green, blue\n", ":2 .*several entries"),
        ("one: -1\n", ":1 .*weight of 'one' is -1"),
        ("Boeing, 747\n", "part of the entry"),
        ("word " * 30, "over 100 characters"),
        ("".join(f"w{number}\n" for number in range(MOST_HOTWORDS + 1)), "over 20,000"),
    ],
    ids=range(6),
)
def test_faults_are_named(tmp_path, text, cause):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(DataError, match=cause):
        read_hotwords(tmp_path / "a.txt")


def test_a_word_given_for_a_file_is_explained():
    with pytest.raises(DataError, match=r"no such file.*also a list"):
        read_hotwords("ramipril")
