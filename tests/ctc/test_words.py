"""Words, their times and their confidences."""

import csv
import math

import numpy as np
import pytest
import torch
from support.ctc import inputs, items, save_ctc

from eartune.audio.clip import FileClip
from eartune.audio.decode import load
from eartune.data.example import Example
from eartune.decoding.ctc import best_path
from eartune.decoding.words import Emission, words_of
from eartune.families.predictor import Input
from eartune.families.registry import load_family
from eartune.options import DecodeOptions, LoadOptions
from eartune.prediction import Word


def test_a_word_is_as_sure_as_its_letters_surest_frames():
    best, scores = [0, 2, 2, 0, 2, 1, 1, 3], np.log([0.9, 0.2, 0.8, 0.9, 0.5, 0.9, 0.9, 0.3]).tolist()
    emissions = [Emission(*span, max(scores[span[1] : span[2]])) for span in best_path(best, 0)]
    assert words_of(emissions, ["", " ", "o", "k"], 0.02) == (
        Word("oo", pytest.approx(math.sqrt(0.8 * 0.5)), 0.02, 0.1),
        Word("k", pytest.approx(0.3), 0.14, 0.16),
    )


def test_times_come_on_request_and_are_the_tokenizers_offsets(tiny):
    family = load_family(tiny(save_ctc), LoadOptions(device="cpu"))
    family.model.lm_head.bias.data[1:5] = torch.tensor([-100, -100, -100, 1.0])  # no markers, more spaces
    plain = family.predict(inputs(), DecodeOptions())[1]
    assert all(word.start is None and 0 < word.confidence <= 1 for word in plain.words)
    timed = family.predict(inputs(), DecodeOptions(words=True, logits=True))[1]
    expected = family.learner.tokenizer.decode(timed.logits.argmax(1), output_word_offsets=True).word_offsets
    assert len(expected) > 1
    assert [(word.word, round(word.start * 50), round(word.end * 50)) for word in timed.words] == [
        (word["word"], word["start_offset"], word["end_offset"]) for word in expected
    ]


def test_audio_without_a_frame_gives_no_text_and_disturbs_nothing(tiny):
    family = load_family(tiny(save_ctc), LoadOptions(device="cpu"))
    rows = inputs([0.01, 1.0])
    short, long = family.predict(rows, DecodeOptions())
    assert short.text == ""
    assert long.text == family.predict(rows[1:], DecodeOptions())[0].text != ""


@pytest.mark.real
def test_real_weights_match_transformers_on_telephone_audio_and_have_a_finite_loss(corpora):
    family = load_family("facebook/wav2vec2-base-960h", LoadOptions(device="cpu"))
    with (corpora / "digits" / "train.csv").open() as file:
        clips = [
            load(FileClip(str(corpora / "digits" / row["audio"])))
            for row in list(csv.DictReader(file))[::100]
        ]
    found = family.predict([Input(Example(), clip) for clip in clips], DecodeOptions(logits=True))
    with torch.no_grad():
        for clip, row in zip(clips, found, strict=True):
            values = family.network.encoder.features.extractor(
                clip, sampling_rate=16_000, return_tensors="pt"
            )
            np.testing.assert_allclose(row.logits, family.model(**values).logits[0], atol=0.02)
        batch = family.learner.collate(items([0.6]), family.device)
        batch["mask_time_indices"] = torch.arange(29)[None] < 5
        assert family.learner.loss(batch).total.isfinite()
