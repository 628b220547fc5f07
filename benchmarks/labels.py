"""Are the rows that `label` keeps better than the rest, and do they teach? python -m benchmarks.labels

The teacher labels training clips of `accented` without their text. The student is then trained for one epoch on the
kept rows, on all its rows, and on the clips with their true transcripts. It is scored on the test clips.
A second launch decodes only what the teacher has not heard yet.
"""

import argparse
import shutil
from pathlib import Path

import eartune
from benchmarks.job import corpora_folder, read_rows
from eartune.data.read import read
from eartune.options import DataOptions
from eartune.scoring.counting import Transcribed
from eartune.scoring.speech import score_speech

RECIPE = {"language": "en", "epochs": 1, "batch_size": 8, "style": "learn", "no_eval": True}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--teacher", default="nvidia/parakeet-tdt-0.6b-v3")
    parser.add_argument("--student", default="openai/whisper-tiny", help="none, to stop after labelling")
    parser.add_argument("--rows", type=int, default=320, help="how many of the first clips are labelled")
    parser.add_argument("--out", type=Path, default=Path("runs/bench/labels"))
    options = parser.parse_args()
    corpus = corpora_folder() / "accented"
    true_rows = [
        {**row, "text": row["text"].lower()} for row in read_rows(corpus / "train.csv")[: options.rows]
    ]
    truth = {Path(row["audio"]).resolve(): row["text"] for row in true_rows}

    out = options.out / Path(options.teacher).name
    result = eartune.label(options.teacher, list(truth), out=out, language="en")
    kept, doubted = (read(path, DataOptions()).examples for path in (result.manifest, result.review))
    print("| rows | number | minutes | WER % |\n|---|---|---|---|")
    for name, rows in (("all", kept + doubted), ("kept", kept)):
        # A clip that was cut in two would count its transcript twice.
        assert len({row.audio.path for row in rows}) == len(rows)
        scores, _ = score_speech(
            [Transcribed(truth[Path(row.audio.path).resolve()], row.text) for row in rows]
        )
        minutes = sum(row.audio.end - (row.audio.start or 0) for row in rows) / 60
        print(f"| {name} | {len(rows)} | {minutes:.1f} | {100 * scores.wer:.1f} |", flush=True)
    if options.student == "none":
        return

    kept_table = shutil.copy(result.manifest, out / "kept.csv")
    print("\n| student trained on | WER % |\n|---|---|")
    every = eartune.label(options.teacher, list(truth), out=out, language="en", min_confidence=0).manifest
    sources = {"nothing": None, "kept rows": kept_table, "all rows": every, "true transcripts": true_rows}
    for name, data in sources.items():
        model, run = options.student, options.out / name.replace(" ", "-")
        if data is not None:
            model = eartune.train(data, run, model=model, **RECIPE).model
        wer = eartune.evaluate(model, corpus / "test.csv", language="en").wer
        print(f"| {name} | {100 * wer:.1f} |", flush=True)


if __name__ == "__main__":
    main()
