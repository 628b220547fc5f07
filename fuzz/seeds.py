"""A small valid corpus in each layout: file name -> content, and what is given to the reader."""

import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = [
    {"audio": "a.wav", "start": 0.5, "end": 1.25, "text": 'Grüße, "du"', "speaker": "0036", "split": "train"},
    {"audio": "b.wav", "start": 0, "end": 2, "text": "two\nlines", "speaker": "ann", "split": "test"},
]
CSV = 'audio,start,end,text,speaker\na.wav,0.5,"1,25","Grüße, ""du""",0036\nb.wav,0,0:02,"two\nlines",ann\n'
VOICE = 'client_id\tpath\tsentence\tlocale\nc1\ta.mp3\t"Hallo\tde\nc2\tb.mp3\tja"\tde\n'
SRT = "1\n00:00:01,000 --> 00:00:02,500\n<i>Hello</i> &amp; bye\n\n2\n00:00:03,000 --> 00:00:04,000\n7\n"
VTT = "WEBVTT\n\nNOTE x\n\nid\n00:01.000 --> 00:02.000 line:0\n<v Ann>Hi<00:01.500>\n"
TEXTGRID = 'File type = "ooTextFile"\n"TextGrid"\n0 5 <exists> 1\n"IntervalTier" "A" 0 5 1\n0 5 "a ""b"""\n'
EAF = """<ANNOTATION_DOCUMENT><HEADER><MEDIA_DESCRIPTOR MEDIA_URL="a.wav" TIME_ORIGIN="5"/></HEADER><TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="t1" TIME_VALUE="500"/><TIME_SLOT TIME_SLOT_ID="t2" TIME_VALUE="900"/></TIME_ORDER>
<TIER TIER_ID="A"><ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="t1" TIME_SLOT_REF2="t2">
<ANNOTATION_VALUE>hi</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER><TIER TIER_ID="B" PARENT_REF="A">
<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="a2" ANNOTATION_REF="a1"/></ANNOTATION></TIER></ANNOTATION_DOCUMENT>"""
REGION = {"start": 0.5, "end": 2, "channel": 0, "labels": ["Speaker 1"]}
RESULT = {"id": "r", "from_name": "said", "type": "textarea", "value": REGION | {"text": ["hi"]}}
TASK = {"data": {"audio": "/data/upload/1/a.wav"}, "annotations": [{"result": [RESULT]}]}
FLAT_TASK = {
    "id": 1,
    "audio": "a.wav",
    "labels": [REGION],
    "transcription": "hi",
    "annotator": 1,
    "annotation_id": 1,
}
CUT = {
    "type": "MonoCut",
    "start": 1,
    "duration": 2,
    "channel": 1,
    "supervisions": [{"start": 0, "duration": 2, "text": "hi"}],
    "recording": {"sources": [{"type": "file", "channels": [0, 1], "source": "a.wav"}]},
}


def _workbook():
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for cells in [["Title"], list(ROWS[0]), *(list(row.values()) for row in ROWS)]:
        book.active.append(cells)
    book.save(buffer)
    return buffer.getvalue()


def _arrow(parquet):
    rows = [row | {"audio": {"bytes": b"RIFF", "path": "a.wav"}, "labels": [1, 2]} for row in ROWS]
    table, buffer = pa.Table.from_pylist(rows), io.BytesIO()
    if parquet:
        pq.write_table(table, buffer)
    else:
        with pa.ipc.new_stream(buffer, table.schema) as writer:
            writer.write_table(table)
    return buffer.getvalue()


def seeds():
    """Each is (the path to read, its files)."""
    columns = {name: [row[name] for row in ROWS] for name in ROWS[0]}
    tables = {
        "m.csv": CSV,
        "title.csv": "sep=;\nWeek 3\n\n;Datei;Start (ms);duration;Satz\n0;a;1,5;2;ja\n1;b;2;3;nein\n",
        "bare.txt": "a.wav|7|0.5|2.5|the cat sat\nb.wav|7|3|4.5|a dog\n",
        "legacy.csv": CSV.encode("cp1252"),
        "wide.csv": CSV.encode("utf-16"),
        "pairs.tsv": "a man walks\tsomeone is out\t1\nit rains\tit is dry\t0\nyes it is\tno not\t0\n",
        "scored.csv": "text,hypothesis,label\na b,a c,x\n,uh,y\n",
        "m.jsonl": "\n".join(map(json.dumps, ROWS)),
        "processed.jsonl": '{"input_values": [[0.1, 0.2]], "attention_mask": [1, 0], "labels": [1, -100]}\n'
        * 2,
        "arrays.jsonl": '{"audio": {"array": [0.1, 0.2], "sampling_rate": 8000}, "text": 1.50, "task": "asr"}',
        "list.json": json.dumps(ROWS, indent=1),
        "splits.json": json.dumps({"train": ROWS, "test": [["a.wav", "hi"]]}),
        "columns.json": json.dumps(columns),
        "frame.json": json.dumps({"columns": ["text", "label"], "data": [["a b", 1], ["c", 0]]}),
        "keyed.json": json.dumps({"a.wav": "hi", "u2": ROWS[1]}),
        "m.xlsx": _workbook(),
        "m.parquet": _arrow(parquet=True),
        "m.arrow": _arrow(parquet=False),
    }
    folders = [
        {"train.tsv": VOICE, "dev.tsv": VOICE, "validated.tsv": VOICE},
        {"metadata.csv": "LJ001-0001|In 1450|In fourteen fifty\nLJ001-0002|Yes|Yes\n"},
        {
            "metadata.csv": "file_name,text\ntrain/a.wav,x\ntest/b.wav,y\n",
            "train/a.wav": "",
            "test/b.wav": "",
        },
        {
            "wav.scp": "r1 a.wav\nr2 sox 'b.wav' -t wav -r 16000 - |\n",
            "segments": "u1 r1 0.5 2\nu2 r2 2 -1\n",
            "text": "u1 hello\nu2 there\n",
            "utt2dur": "u2 1.5\n",
        },
        {"19/7/19-7.trans.txt": "19-7-0 IT IS\n19-7-1 SO\n"},
        {"etc/PROMPTS": "ralf-2008-a/mfc/a GUTEN TAG\nb JA\n"},
        {"a.wav": "", "a.srt": SRT},
        {"a.wav": "", "a.vtt": VTT},
        {"a.wav": "", "a.srt": SRT.replace("<i>", "- ANN (off): [thud] ♪ la ♪\n>> (sighs) ")},
        {"a.wav": "", "a.TextGrid": TEXTGRID},
        {"a.wav": "", "a.eaf": EAF},
        {"a.wav": "", "a.txt": "0.5\t3.25\twe left\n\\\t1\t2\n4\t7.5\train\n"},
        {"a.wav": "", "a.txt": "A\t\t00:00:00.500\t500\t00:00:03.250\t3250\twe left\n"},
        {"a.wav": "", "a.txt": "Begin Time - msec\tEnd Time - msec\tA\n500\t3250\twe left\n"},
        {"a.wav": "", "a.stm": ";; x\na A s 0.5 3.2 <o,f0> we { a / @ } (uh)\na 2 s 4 5 rain\n"},
        {"cuts.jsonl": f"{json.dumps(CUT)}\n" * 2},
        {"export.json": json.dumps([TASK, TASK])},
        {"export.json": json.dumps([FLAT_TASK])},
        {"m.csv": "ID,duration,wav,start,stop,wrd,channel\nu,0.5,a.wav,2000,6000,a.txt,B\n", "a.txt": "hi"},
        {"m.json": json.dumps([{"path": "a.wav", "segments": [REGION | {"text": "hi"}]}])},
        {
            "ss-corpus-x.tsv": "client_id\taudio_file\tprompt\ttranscription\tsplit\nc\ta.mp3\tWhy?\tSo.\ttrain\n"
        },
        {"a.wav": "", "a.lab": "0 100 good\n100 250 day\n"},
    ]
    cases = [(name, {name: content, "a.wav": ""}) for name, content in tables.items()]
    return [
        (target, {name: c if isinstance(c, bytes) else c.encode() for name, c in files.items()})
        for target, files in [*cases, *((".", files) for files in folders)]
    ]
