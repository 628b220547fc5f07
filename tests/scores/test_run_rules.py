import json

import pytest
from support.ctc import save_ctc
from support.speech import write_manifest

import eartune


@pytest.fixture
def options(tiny, tmp_path):
    rows = write_manifest(tmp_path, rows=3)
    return {
        "data": rows,
        "eval": rows,
        "model": tiny(save_ctc),
        "out": tmp_path / "run",
        "blend": 0,
        "eval_every": 1,
    }


def validations(run):
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [line["wer"] for line in lines if "wer" in line]


def test_a_run_keeps_the_normaliser_and_replacements_that_it_began_with(options, tmp_path):
    (tmp_path / "same.csv").write_text("cat,dog\n")
    eartune.train(**options, max_steps=1, normalizer="spoken", replace=tmp_path / "same.csv")
    (tmp_path / "same.csv").unlink()
    result = eartune.train(**options, max_steps=2)
    assert (result.after.normalizer.name, result.after.replacements) == ("spoken", 1)
    assert json.loads((tmp_path / "run/run.json").read_text())["options"]["normalizer"] == "spoken"
    assert len(repr(result)) < 100 + len(str(tmp_path))
    with pytest.raises(eartune.OptionError, match=r"(?s)--normalizer was spoken.*--replace lists other"):
        eartune.train(**options, max_steps=2, normalizer="none", replace={"a": "b"})


def test_a_function_chooses_the_checkpoint_and_must_be_given_again(options):
    result = eartune.train(**options, max_steps=1, normalizer=lambda text: "all alike")
    assert validations(options["out"]) == [0]
    assert result.after.wer == 0 < result.after.raw.wer
    with pytest.raises(eartune.OptionError, match="must be given again"):
        eartune.train(**options, max_steps=2)


def test_a_run_from_before_the_second_version_keeps_the_first(options):
    marked = options["data"].with_name("marked.csv")
    header, *lines = options["data"].read_text().splitlines()
    marked.write_text("\n".join([header, *(line.replace(".wav,", ".wav,[noise] ") for line in lines)]))
    options |= {"eval": marked, "max_steps": 1}
    new = eartune.train(**options).after
    record = json.loads((options["out"] / "run.json").read_text())
    del record["scoring"]
    (options["out"] / "run.json").write_text(json.dumps(record))
    for _ in range(2):  # the first of these writes the record again
        options["max_steps"] += 1
        old = eartune.train(**options, normalizer="default").after
        assert (new.normalizer.version, old.normalizer.version, old.words) == (2, 1, new.words + 3)
