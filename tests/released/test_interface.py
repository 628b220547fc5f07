"""A program written against a release keeps working: all that it could name is still there."""

import json

import pytest
from released import interface, stored

every_release = pytest.mark.parametrize("release", stored.RELEASES)


def listed(release, part):
    return json.loads((stored.FOLDER / f"{release}.interface.json").read_text(encoding="utf-8"))[part]


@every_release
def test_functions_classes_and_parameters(release):
    assert interface.breaks(listed(release, "names"), interface.names()) == []


@every_release
def test_commands_and_flags(release, cli):
    assert interface.breaks(listed(release, "flags"), interface.flags(cli)) == []


@every_release
def test_attributes_of_results_and_json_keys(release, unpacked, cli):
    assert interface.breaks(listed(release, "results"), interface.results(cli)) == []


@pytest.mark.parametrize(
    ("later", "is_compatible"),
    [
        (lambda data, out=None, more=1, *, beams=1, other=None: None, True),
        (lambda data=None, out=None, beams=1: None, True),
        (lambda data, out=None: None, False),
        (lambda data, more=1, out=None, *, beams=1: None, False),
        (lambda data, *, out=None, beams=1: None, False),
        (lambda data, /, out=None, *, beams=1: None, False),
        (lambda rows, out=None, *, beams=1: None, False),
        (lambda data, out, *, beams=1: None, False),
        (lambda data, out=None, *, beams=2: None, False),
        (lambda data, out=None, *, beams=1, more: None, False),
    ],
)
def test_only_additions_count_as_compatible(later, is_compatible):
    old = dict(interface.described_callable("job", lambda data, out=None, *, beams=1: None))
    assert (interface.breaks(old, dict(interface.described_callable("job", later))) == []) == is_compatible
