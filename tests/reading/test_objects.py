import gc
import pickle
import weakref
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import datasets
import huggingface_hub
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from support.reading import faults, labelled, load, texts, wav_bytes, write
from support.speech import babble

from eartune import DataError
from eartune.audio import decode
from eartune.audio.clip import DeferredClip
from eartune.data.objects import undecoded
from eartune.data.objects.converter import RowConverter
from eartune.data.stream import BUFFER_ROWS
from eartune.data.tables import parquet
from eartune.options import DataOptions

SAMPLES = babble(0.5)
ROWS = [("a fine film", 1), ("dull", 0), ("what a waste", 0)]
COLUMNS = {"text": [text for text, _ in ROWS], "label": [label for _, label in ROWS]}


def heard(corpus):
    return [decode.load(example.audio) for example in corpus.examples]


def embedded(rows=5):
    audio = [{"bytes": wav_bytes(0.2, seed), "path": f"{seed}.wav"} for seed in range(rows)]
    return pa.table(
        {"path": [f"/gone/{n}.wav" for n in range(rows)], "audio": audio, "sentence": list("abcde")}
    )


def is_embedded(corpus):
    return np.array_equal(heard(corpus), [babble(0.2, seed) for seed in range(5)])


@pytest.mark.parametrize(
    "make",
    [
        lambda: ROWS,
        lambda: [list(row) for row in ROWS],
        lambda: [(label, text) for text, label in ROWS],
        lambda: [(text, torch.tensor(label)) for text, label in ROWS],
        lambda: [namedtuple("Row", "text label")(*row) for row in ROWS],
        lambda: COLUMNS,
        lambda: zip(COLUMNS["text"], np.array(COLUMNS["label"]), strict=True),
        lambda: pd.DataFrame(ROWS),
        lambda: pd.DataFrame(ROWS, columns=["Beitrag", "Urteil"], index=[7, 3, 5]),
        lambda: pd.DataFrame(COLUMNS).astype({"label": "category"}),
        lambda: pl.DataFrame(COLUMNS),
        lambda: pl.LazyFrame(COLUMNS),
        lambda: datasets.Dataset.from_dict(COLUMNS).with_format("torch"),
        lambda: datasets.Dataset.from_dict(COLUMNS).to_iterable_dataset(),
        lambda: {"train": ROWS, "test": ROWS[:1]},
    ],
)
def test_every_container_gives_the_same_rows_and_integer_labels(make):
    corpus = load(make())
    assert labelled(corpus) == ROWS
    assert {type(example.label) for example in corpus.examples} == {int}


def test_a_tuple_s_text_comes_first_where_content_cannot_tell():
    rows = [("hi", "greeting"), ("bye", "farewell")]
    assert labelled(load(rows)) == rows


def test_class_labels_come_back_as_their_names(tmp_path):
    dataset = datasets.Dataset.from_dict(COLUMNS).cast_column(
        "label", datasets.ClassLabel(names=["bad", "good"])
    )
    dataset.to_parquet(tmp_path / "rows.parquet")
    datasets.DatasetDict(train=dataset, test=dataset.select([1])).save_to_disk(tmp_path / "saved")
    for data in (dataset, dataset.to_iterable_dataset(), tmp_path / "rows.parquet", tmp_path / "saved"):
        assert [example.label for example in load(data).examples] == ["good", "bad", "bad"]
    assert texts(load(dataset.select([2, 0]))) == ["what a waste", "a fine film"]


def test_a_value_that_pandas_lost_is_named_with_the_remedy():
    corpus = load(pd.DataFrame({"audio": ["a.wav", "b.wav"], "text": ["hi", None]}))
    assert faults(corpus) == [("missing_text", 2)]
    assert "keep_default_na" in corpus.problems[0].fix


@pytest.mark.parametrize(
    "row",
    [
        (SAMPLES, 16_000, "hi"),
        (torch.tensor(SAMPLES)[None], 16_000, "hi", 19, 198),
        ("hi", SAMPLES.tolist(), 16_000),
        ((SAMPLES, 16_000), "hi"),
        (wav_bytes(0.5), "hi", "ann"),
        ({"array": SAMPLES, "sampling_rate": 16_000}, "hi"),
        {"speech": np.stack([SAMPLES] * 2), "sampling_rate": 16_000, "target_text": "hi"},
        {"audio": {"path": "gone.wav", "array": SAMPLES, "sampling_rate": 16_000}, "sentence": "hi"},
        {"path": "gone.wav", "input_values": SAMPLES, "text": "hi", "labels": [1, 2]},
        {"audio": wav_bytes(0.5), "input_values": SAMPLES * 9, "text": "hi", "labels": [1, 2]},
    ],
    ids=range(10),
)
def test_speech_rows(row):
    corpus = load([row])
    assert (texts(corpus), corpus.examples[0].label_ids) == (["hi"], None)
    assert np.array_equal(heard(corpus)[0], SAMPLES)


def test_an_array_without_a_rate_is_refused():
    (problem,) = load([(SAMPLES, "hi")]).problems
    assert "sampling rate" in problem.message


@pytest.mark.parametrize(
    "shaped", [np.asarray, lambda x: torch.tensor(x)[None], lambda x: [np.asarray(x).tolist()]]
)
def test_processed_rows_lose_their_padding(shaped):
    values, labels = shaped(np.pad(SAMPLES, (0, 100))), shaped([5, 5, 0, -100])
    mask = shaped(np.pad(np.ones(len(SAMPLES), int), (0, 100)))
    as_dict = {"input_values": values, "attention_mask": mask, "labels": labels}
    for corpus in (load([as_dict]), load([(values, mask, labels)])):
        assert (corpus.examples[0].label_ids, corpus.examples[0].seconds) == ((5, 5, 0), 0.5)
        assert np.array_equal(heard(corpus)[0], SAMPLES)


def test_a_batch_in_a_row_is_refused_by_its_shape():
    (problem,) = load([{"input_values": torch.zeros(4, 800), "labels": torch.ones(4, 3, dtype=int)}]).problems
    assert "(4, " in problem.message


def test_a_torch_dataset_keeps_its_audio_and_its_failures_are_rows():
    made = []

    class Clips(torch.utils.data.Dataset):
        def __len__(self):
            return 50

        def __getitem__(self, index):
            if index == 40:
                raise FileNotFoundError("40.wav")
            samples = babble(0.1, index)
            made.append(weakref.ref(samples))
            return {"audio": samples, "sampling_rate": 16_000, "text": str(index)}

    corpus = load(Clips())
    gc.collect()
    assert not any(samples() is not None for samples in made)
    assert (faults(corpus), corpus.examples[7].seconds) == ([("unreadable_row", 41)], 0.1)
    assert np.array_equal(decode.load(corpus.examples[7].audio), babble(0.1, 7))
    with pytest.raises(DataError, match=r"loader\.dataset"):
        load(torch.utils.data.DataLoader(Clips()))


@pytest.mark.parametrize("large_group", [1, 1 << 30])
def test_parquet_keeps_embedded_audio_in_place(tmp_path, monkeypatch, large_group):
    monkeypatch.setattr(parquet, "LARGE_GROUP_BYTES", large_group)
    pq.write_table(embedded(), tmp_path / "rows.parquet", row_group_size=2)
    corpus = load(tmp_path / "rows.parquet")
    clips = [example.audio for example in corpus.examples]
    assert all(isinstance(clip, DeferredClip) for clip in clips)
    with ThreadPoolExecutor(3) as pool:
        assert np.array_equal(list(pool.map(decode.load, clips[::-1])), heard(corpus)[::-1])
    assert is_embedded(corpus)


def test_datasets_audio_needs_no_torchcodec():
    stored = embedded()  # a WAV of floats holds the time at which it was written
    dataset = datasets.Dataset(stored).cast_column("audio", datasets.Audio(sampling_rate=8000))
    assert is_embedded(load(dataset))
    assert is_embedded(load(dataset.to_iterable_dataset()))
    assert not is_embedded(load(dataset.shuffle(seed=0)))
    assert undecoded(dataset)[1]["audio"]["bytes"] == stored["audio"][1]["bytes"].as_py()


def test_a_data_set_may_have_more_bad_rows_than_a_stream_s_buffer():
    class Mostly:
        def __len__(self):
            return BUFFER_ROWS + 3

        def __getitem__(self, index):
            return {0: ("a fine film", 1)}[index]

    corpus = load(Mostly())
    assert (len(corpus.examples), len(corpus.problems)) == (1, BUFFER_ROWS + 2)


def test_a_converter_keeps_its_columns_through_pickling():
    convert = pickle.loads(pickle.dumps(RowConverter([(1, "a fine film")], DataOptions(), "text")))
    assert (convert((12345, "no")).text, convert((12345, "no")).label) == ("no", 12345)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A folder in the hub's layout stands in for the hub: `datasets` loads both in the same way."""
    asked = []

    def dataset_info(self, name, **_):
        asked.append(name)
        if name != "someone/speech":
            raise ConnectionError

    def local(function):
        return lambda name, *rest, **more: function(
            str(tmp_path / "hub"), *rest, cache_dir=tmp_path / "c", **more
        )

    write(tmp_path / "hub/data/.keep")
    pq.write_table(embedded(), tmp_path / "hub/data/train-00000-of-00001.parquet")
    pq.write_table(embedded().slice(4), tmp_path / "hub/data/test-00000-of-00001.parquet")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(huggingface_hub, "is_offline_mode", lambda: False)
    monkeypatch.setattr(huggingface_hub.HfApi, "dataset_info", dataset_info)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    for name in ("load_dataset", "load_dataset_builder"):
        monkeypatch.setattr(datasets, name, local(getattr(datasets, name)))
    return asked


def test_a_hub_data_set_by_name(hub):
    corpus = load("someone/speech")
    assert (corpus.layout, corpus.splits, is_embedded(corpus)) == ("hub", ("train", "test"), True)
    assert texts(load("someone/speech", role="test")) == ["e"]
    with pytest.raises(DataError, match="no such file or folder, and the hub did not answer"):
        load("someone/else")


@pytest.mark.parametrize(
    "name", ["trian.csv", "corpus", "dta/train.csv", "hub/dta", "a/b/c", "./x/y", "/x/y"]
)
def test_a_mistyped_path_never_asks_the_hub(hub, name):
    with pytest.raises(DataError, match="no such file"):
        load(name)
    assert hub == []
