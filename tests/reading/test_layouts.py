import openpyxl
import pytest
from support.reading import faults, files, load, spans, texts, touch, write

from eartune import DataError

VOICE = "client_id\tpath\tsentence_id\tsentence\tup_votes\tdown_votes\tage\tlocale\tsegment\n"


def common_voice(folder, **rows):
    for name, sentences in rows.items():
        touch(folder, *(f"clips/{sentence}.mp3" for sentence in sentences))
        write(
            folder / f"{name}.tsv",
            VOICE + "".join(f"c1\t{s}.mp3\t9f\t{s}\t2\t0\t\tde\t\n" for s in sentences),
        )


def test_common_voice_keeps_its_own_splits(tmp_path):
    common_voice(tmp_path / "de", train=["a"], dev=["b"], test=["c"], validated=["a", "b", "c"], other=["d"])
    corpus = load(tmp_path)
    assert (corpus.layout, corpus.splits) == ("Common Voice", ("train", "validation", "test"))
    assert (files(corpus, tmp_path), corpus.examples[0].language) == (["de/clips/a.mp3"], "de")
    assert [texts(load(tmp_path, role=role)) for role in ("validation", "test")] == [["b"], ["c"]]
    assert texts(load(tmp_path, split="validated")) == ["a", "b", "c"]
    with pytest.raises(DataError, match="one of: dev, other, test, train, validated"):
        load(tmp_path, split="trian")


def test_common_voice_s_delta_and_first_releases(tmp_path):
    common_voice(tmp_path / "delta", train=[], validated=["a"], other=["b"])
    assert texts(load(tmp_path / "delta")) == ["a"]
    for name in ("valid-train", "valid-dev", "valid-test", "other-train", "invalid"):
        write(tmp_path / f"v1/cv-{name}.csv", f"filename,text,up_votes,duration\ncv-{name}/0.mp3,{name},1,\n")
    roles = ("train", "validation", "test")
    assert [texts(load(tmp_path / "v1", role=r)) for r in roles] == [
        ["valid-train"],
        ["valid-dev"],
        ["valid-test"],
    ]


def test_kaldi_with_segments(tmp_path):
    folder = tmp_path / "data/train"
    touch(tmp_path, "sound/r1.wav")
    write(folder / "wav.scp", "r1 sound/r1.wav\n")
    write(folder / "segments", "u1 r1 0.5 2\nu2 r1 2 -1\nu3 r9 0 1\nu5 r1 3 4\n")
    write(folder / "text", "u1 hello  there\nu2\nu3 lost\nu4 unheard\n")
    write(folder / "utt2spk", "u1 0036\n")
    corpus = load(tmp_path / "data")
    assert (texts(corpus), spans(corpus)) == (["hello  there", ""], [(0.5, 2), (2, None)])
    assert (files(corpus, tmp_path), corpus.examples[0].speaker) == (["sound/r1.wav"] * 2, "0036")
    assert faults(corpus) == [("missing_audio", 3), ("missing_audio", 4), ("missing_text", 4)]


@pytest.mark.parametrize(
    ("command", "is_plain"),
    [
        ("flac -c -d -s a.flac |", True),
        ("/opt/kaldi/tools/sph2pipe -f wav -p a.flac |", True),
        ("sox 'a.flac' -t wav -r 16000 -c 1 - |", True),
        ("ffmpeg -loglevel error -i a.flac -f wav -ar 16000 -ac 1 - |", True),
        ("sph2pipe -f wav -p -c 2 a.flac |", True),
        ("sph2pipe -f wav -p -c 2 -t 1:3 a.flac |", False),
        ("sox a.flac -t wav - speed 0.9 |", False),
        ("ffmpeg -ss 3 -i a.flac -f wav - |", False),
        ("flac -cd a.flac | sox - -t wav - |", False),
        ("touch was-run; cat a.flac |", False),
        ("cat $(touch was-run) |", False),
    ],
)
def test_kaldi_commands_are_never_run(tmp_path, monkeypatch, command, is_plain):
    monkeypatch.chdir(tmp_path)
    touch(tmp_path, "a.flac")
    write(tmp_path / "text", "u1 hello\n")
    corpus = load(write(tmp_path / "wav.scp", f"u1 {command}\n"))
    assert (files(corpus, tmp_path), faults(corpus)) == (
        (["a.flac"], []) if is_plain else ([], [("shell_command", 1)])
    )
    assert not (tmp_path / "was-run").exists()


def test_librispeech(tmp_path):
    for subset, speaker in (("train-clean-100", 19), ("train-other-500", 20), ("dev-clean", 84)):
        chapter = tmp_path / f"LibriSpeech/{subset}/{speaker}/7"
        touch(chapter, f"{speaker}-7-0000.flac")
        write(chapter / f"{speaker}-7.trans.txt", f"{speaker}-7-0000 IT IS {speaker}\n")
    touch(tmp_path / "LibriSpeech", "README.TXT", "SPEAKERS.TXT", "CHAPTERS.TXT")
    corpus = load(tmp_path)
    assert (corpus.layout, corpus.splits) == ("LibriSpeech", ("train", "validation"))
    assert [(e.text, e.speaker) for e in corpus.examples] == [("IT IS 19", "19"), ("IT IS 20", "20")]
    assert files(load(tmp_path, split="dev-clean"), tmp_path) == ["LibriSpeech/dev-clean/84/7/84-7-0000.flac"]


def test_ljspeech_uses_its_normalised_column(tmp_path):
    touch(tmp_path, "wavs/LJ001-0001.wav", "wavs/LJ001-0002.wav")
    write(
        tmp_path / "metadata.csv",
        'LJ001-0001|"In 1450, then|"In fourteen fifty, then\nLJ001-0002|"Yes"|"Yes"\n',
    )
    for data in (tmp_path, tmp_path / "metadata.csv"):
        assert texts(load(data)) == ['"In fourteen fifty, then', '"Yes"']
    assert files(load(tmp_path), tmp_path) == ["wavs/LJ001-0001.wav", "wavs/LJ001-0002.wav"]
    assert texts(load(tmp_path, text_column="2"))[0] == '"In 1450, then'


def test_voxforge(tmp_path):
    for name, clip in (("ralf-20080101-abc", "flac/de1.flac"), ("anonymous-20090202-xyz", "wav/de1.wav")):
        touch(tmp_path / name, clip)
        write(tmp_path / name / "etc/PROMPTS", f"{name}/mfc/de1 GUTEN TAG\n")
    corpus = load(tmp_path)
    assert files(corpus, tmp_path) == [
        "anonymous-20090202-xyz/wav/de1.wav",
        "ralf-20080101-abc/flac/de1.flac",
    ]
    assert [e.speaker for e in corpus.examples] == ["anonymous-20090202-xyz", "ralf"]
    assert texts(load(tmp_path / "ralf-20080101-abc/etc/PROMPTS")) == ["GUTEN TAG"]


def test_audiofolder_with_a_manifest_in_each_split_or_one_above_them(tmp_path):
    for split in ("train", "test"):
        touch(tmp_path, f"each/{split}/a.wav", f"one/{split}/a.wav")
        write(
            tmp_path / f"each/{split}/metadata.jsonl", f'{{"file_name": "a.wav", "transcription": "{split}"}}'
        )
    write(tmp_path / "one/metadata.csv", "file_name,text\ntrain/a.wav,train\ntest/a.wav,test\n")
    for folder in (tmp_path / "each", tmp_path / "one"):
        assert (texts(load(folder)), files(load(folder, role="test"), folder)) == (["train"], ["test/a.wav"])
        assert load(folder).layout == "audiofolder"
        with pytest.raises(DataError, match="no validation split"):
            load(folder, role="validation")


def test_splits_in_a_column_in_file_names_and_in_sheets(tmp_path):
    write(tmp_path / "all.csv", "text,label,split\na,x,train\nb,y,dev\nc,x,train\n")
    for name, text in (("train-00000-of-00002", "a"), ("train-00001-of-00002", "c"), ("valid", "b")):
        write(tmp_path / f"shards/data/{name}.csv", f"text,label\n{text},x\n")
    book = openpyxl.Workbook()
    for name, rows in (("Train", "ac"), ("Validation", "b")):
        sheet = book.create_sheet(name)
        for cells in [["text", "label"], *([text, 1] for text in rows)]:
            sheet.append(cells)
    book.save(tmp_path / "book.xlsx")
    for name in ("all.csv", "shards", "book.xlsx"):
        corpus = load(tmp_path / name)
        assert (texts(corpus), corpus.splits) == (["a", "c"], ("train", "validation"))
        assert texts(load(tmp_path / name, role="test")) == texts(load(tmp_path / name, split="val")) == ["b"]
    assert corpus.examples[0].label == 1


def test_a_stray_cell_far_from_the_table_is_refused_before_memory_runs_out(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "text", "stray"
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(DataError, match="stray cells"):
        load(tmp_path / "book.xlsx")


def test_audio_beside_text(tmp_path):
    touch(tmp_path, "a.wav", "a.mp3", "._a.wav", "deep/b.flac", "c.mp3", "wav/d.wav", "mute.wav", "test.wav")
    write(tmp_path / "a.txt", "first line\r\nsecond line\r\n", "utf-16")
    write(tmp_path / "deep/b.lab", "0 100 good\n100 250 day\n")
    write(tmp_path / "c.en.srt", "1\n00:00:01,000 --> 00:00:02,500\n<i>Hello</i>\nthere\n")
    write(tmp_path / "txt/d.txt", "twin folder")
    write(tmp_path / "test.txt", "not a split")
    touch(tmp_path, "README.txt", "orphan.txt")
    corpus = load(tmp_path)
    assert dict(zip(files(corpus, tmp_path), texts(corpus), strict=True)) == {
        "a.wav": "first line second line",
        "c.mp3": "Hello there",
        "test.wav": "not a split",
        "deep/b.flac": "good day",
        "wav/d.wav": "twin folder",
    }
    assert faults(corpus) == [("missing_text", 0), ("unused_transcript", 0)]
    assert spans(load(tmp_path / "c.en.srt")) == [(1, 2.5)]
    assert len(load(tmp_path, need_target=False).examples) == 6


def test_several_sources_are_combined_but_not_speech_with_text(tmp_path):
    speech, text = write(tmp_path / "a.csv", "audio,text\na.wav,a\n"), [("fine film", 1)]
    assert texts(load([speech, [{"audio": "b.wav", "text": "b"}]])) == ["a", "b"]
    with pytest.raises(DataError, match="Use them apart"):
        load([speech, text])


def test_a_folder_of_unrelated_tables_lists_them(tmp_path):
    touch(tmp_path, "monday.csv", "tuesday.csv")
    with pytest.raises(DataError, match=r"monday\.csv, tuesday\.csv"):
        load(tmp_path)


def test_a_lone_test_split_does_not_hide_the_rest_of_a_folder(tmp_path):
    write(tmp_path / "metadata.csv", "text,label\nrest,x\n")
    write(tmp_path / "test.csv", "text,label\nheld out,x\n")
    assert (texts(load(tmp_path)), texts(load(tmp_path, role="test"))) == (["rest"], ["held out"])
