"""A batch's features, computed on its device, beside those that transformers makes of each clip alone."""

import pytest
import soxr
import torch
from support.accelerator import CPU, DEVICE, accelerator
from support.ctc import inputs, save_ctc
from support.parakeet import save_parakeet

from eartune.families.registry import load_family
from eartune.options import LoadOptions


@pytest.mark.parametrize(
    ("builder", "keywords"),
    [(save_ctc, {}), (save_ctc, {"architecture": "wav2vec2-bert"}), (save_parakeet, {})],
    ids=["samples", "filter banks", "mel"],
)
def test_features_are_those_of_transformers_whatever_the_batch(tiny, builder, keywords):
    features = load_family(tiny(builder, **keywords), LoadOptions()).network.features
    clips = [item.samples + 0.01 for item in inputs((1.3, 0.6, 0.8137, 0.09))]
    clips[1] = soxr.resample(soxr.resample(clips[1], 16_000, 8000), 8000, 16_000)  # as from a telephone
    expected = []
    for clip in clips:
        found = features.extractor(
            clip, sampling_rate=16_000, return_tensors="pt", return_attention_mask=True
        )
        expected.append(found[features.key][0, : found["attention_mask"].sum()])
    wanted = torch.nn.utils.rnn.pad_sequence(expected, batch_first=True)
    with accelerator():
        for device in (CPU, DEVICE):
            for given in (clips, [expected[0], *clips[1:]]):
                values, lengths = features.unpadded(features.collate(given, device))
                assert values.device == device and lengths == [len(row) for row in expected]
                assert (values.cpu() - wanted).abs().max() < 1e-3
            values, _ = features.unpadded(features.collate([clip[::-1] for clip in clips], device))
            assert (values.cpu() - wanted).abs().max() > 1
