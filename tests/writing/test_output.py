"""Results arrive whole or not at all, and replace only what eartune wrote and nobody has changed."""

import errno
import json
import os
from pathlib import Path

import pytest

import eartune
from eartune.writing.ledger import LEDGER
from eartune.writing.output import Output


def put(folder, files, **keywords):
    with Output(folder, "test").staged(**keywords) as stage:
        for name, text in files.items():
            (stage / name).write_text(text)


def held(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != LEDGER}


def test_its_own_files_are_replaced_and_all_others_kept(tmp_path, caplog):
    out = tmp_path / "new" / "out"
    put(out, {"same": "1", "edited": "1", "old": "1", "old and edited": "1"})
    for name in ("edited", "old and edited", "foreign", "edited.1.bak", "beside"):
        (out / name).write_text(f"my {name}")
    out = out.rename(tmp_path / "moved")
    put(out, {"same": "2", "edited": "2", "foreign": "2"}, outdated=["old", "old and edited"])
    assert held(out) == {
        **dict.fromkeys(["same", "edited", "foreign"], "2"),
        "edited.1.bak": "my edited.1.bak",
        "edited.2.bak": "my edited",
        "old and edited.1.bak": "my old and edited",
        "foreign.1.bak": "my foreign",
        "beside": "my beside",
    }
    assert len(caplog.records) == 3 and "edited.2.bak" in caplog.text


def test_output_from_before_ledgers_is_adopted_where_it_is_the_same(tmp_path):
    (tmp_path / "a").write_text("1")
    put(tmp_path, {"a": "1"})
    put(tmp_path, {"a": "2"})
    assert held(tmp_path) == {"a": "2"}


@pytest.mark.parametrize(
    "change", [lambda text: text[:-9], lambda text: text.replace(": 1,", ": 2,"), json.dumps]
)
def test_a_damaged_or_newer_ledger_vouches_for_nothing(tmp_path, change):
    put(tmp_path, {"a": "1"})
    (tmp_path / LEDGER).write_text(change((tmp_path / LEDGER).read_text()))
    for text in "23":
        put(tmp_path, {"a": text})
    assert held(tmp_path) == {"a": "3", "a.1.bak": "1"}


def test_nothing_is_written_through_a_link_and_a_private_file_stays_private(tmp_path):
    put(out := tmp_path / "out", {"private": "1"})
    (out / "private").chmod(0o600)
    (tmp_path / "mine").write_text("mine")
    (out / "link").symlink_to(tmp_path / "mine")
    put(out, {"link": "2", "private": "2"})
    assert (tmp_path / "mine").read_text() == "mine" and (out / "link.1.bak").is_symlink()
    assert (out / "private").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("failing", range(6))
def test_a_move_that_fails_undoes_the_others_and_no_moment_shows_a_mixture(tmp_path, monkeypatch, failing):
    put(tmp_path, dict.fromkeys("abc", "old"))
    (tmp_path / "c").write_text("old, mended")
    before, moments, replace = held(tmp_path), [], Path.replace

    def watched(source, target):
        moments.append({path.name: path.read_text()[:3] for path in tmp_path.glob("[abc]")})
        if len(moments) == failing + 1:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", watched)
    with pytest.raises(eartune.RunError, match="Permission denied"):
        put(tmp_path, dict.fromkeys("abc", "new"), marker="a")
    assert held(tmp_path) == before
    assert all(len({*files.values()}) <= 1 and ("a" not in files or len(files) == 3) for files in moments)
