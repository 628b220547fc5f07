import pytest
from released import stored


@pytest.fixture
def unpacked(release, tmp_path, monkeypatch):
    """Work in a fresh copy of all that the release stored, its cache of audio measures included."""
    stored.unpack(release, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EARTUNE_CACHE", str(tmp_path / "cache"))
    return stored.answers(release)
