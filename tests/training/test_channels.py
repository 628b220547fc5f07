"""A job on one channel of stereo files gives what it gives on that channel saved alone."""

import numpy as np
import pytest
import soundfile
from support.ctc import save_ctc
from support.runs import distance
from support.speech import SENTENCES, babble

import eartune


@pytest.fixture
def tables(tmp_path):
    lines = {"alone": ["audio,text"], "stereo": ["audio,text"], "column": ["audio,channel,text"]}
    for row, text in enumerate(SENTENCES[:6]):
        said = babble(1, row)
        soundfile.write(tmp_path / f"alone{row}.wav", said, 16_000)
        soundfile.write(tmp_path / f"call{row}.wav", np.c_[babble(1, 10 + row), said], 16_000)
        lines["alone"].append(f"alone{row}.wav,{text}")
        lines["stereo"].append(f"call{row}.wav,{text}")
        lines["column"].append(f"call{row}.wav,B,{text}")
    for name, table in lines.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(table))
    return [tmp_path / f"{name}.csv" for name in lines]


def test_train(tiny, tables, tmp_path):
    alone, stereo, column = tables

    def trained(name, data, **options):
        options |= {"max_steps": 1, "batch_size": 4, "lr": 1e-3, "blend": 0, "eval": data}
        eartune.train(data, model=tiny(save_ctc), out=tmp_path / name, **options)
        return tmp_path / name

    expected = trained("alone", alone)
    assert distance(trained("option", stereo, channel=1), expected) == 0
    assert distance(trained("column", column), expected) == 0
    assert distance(trained("mixed", stereo), expected) > 0


def test_evaluate(tiny, tables):
    (alone, stereo, column), model = tables, eartune.load(tiny(save_ctc))

    def heard(data, **options):
        return [row["hypothesis"] for row in eartune.evaluate(model, data, **options).each_row()]

    assert heard(alone) == heard(stereo, channel=1) == heard(column) != heard(stereo)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_an_export_is_verified_on_the_channel(tiny, tables, tmp_path, monkeypatch):
    monkeypatch.setattr("eartune.jobs.export.long_recording.SECONDS", 2.0)
    model = eartune.load(tiny(save_ctc))
    # The model's own transcripts of that channel, so that any other sound gives errors.
    rows = [
        {"audio": tmp_path / f"call{n}.wav", "text": model.transcribe(tmp_path / f"alone{n}.wav").text}
        for n in range(2)
    ]
    export = eartune.export(model, format="torchscript", out=tmp_path / "out", verify=rows, channel=1)
    assert export.verified.source_error == 0 < eartune.evaluate(model, rows).scores.wer
