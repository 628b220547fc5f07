"""What a file or a pipe gets, whatever the text and the locale."""

import io
import json
import sys

import pytest

from eartune.cli.main import main


def test_redirected_output_is_utf8_with_its_controls_escaped(tmp_path, monkeypatch):
    text = "Привет \u009b2J\u007f мир"
    (table := tmp_path / "rows.csv").write_text(f"text,label\n{text},a\nother,b\n", encoding="utf-8")

    def printed(*flags):
        monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), "cp1252"))
        monkeypatch.setattr(sys, "argv", ["eartune", "check", str(table), *flags])
        with pytest.raises(SystemExit):
            main()
        stream.flush()
        return stream.buffer.getvalue().decode("utf-8")

    plain, rows = printed(), printed("--rows")
    assert all("Привет" in each and not {"\u009b", "\u007f"} & set(each) for each in (plain, rows))
    assert json.loads(rows.splitlines()[0])["text"] == text
