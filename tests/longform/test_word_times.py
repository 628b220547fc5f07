from itertools import pairwise

import numpy as np
import pytest
import torch
import transformers
from support.speech import babble
from support.whisper import save_whisper
from transformers.models.whisper.generation_whisper import _dynamic_time_warping

import eartune
from eartune.families.whisper import timing
from eartune.families.whisper.network import Decoder
from eartune.families.whisper.padding import Encoded
from eartune.prediction import Word


@pytest.mark.parametrize(("rows", "frames"), [(1, 9), (7, 40), (30, 30), (12, 5), (3, 1)])
def test_warping_agrees_with_transformers(rows, frames):
    evidence = np.random.default_rng(rows).standard_normal((rows, frames))
    tokens, times = _dynamic_time_warping(-evidence)
    expected = [times[tokens == row].min() for row in range(rows)]
    assert timing.monotonic_starts(evidence).tolist() == expected
    if 1 < rows < frames:
        assert timing.monotonic_starts(-evidence).tolist() != expected


def test_attention_is_the_models_own(tiny):
    decoder = transformers.WhisperModel.from_pretrained(
        tiny(save_whisper), attn_implementation="eager"
    ).decoder
    encoded, ids = torch.randn(50, 32, generator=torch.Generator().manual_seed(0)), [5, 9, 2, 7]
    with torch.no_grad():
        own = decoder(torch.tensor([ids]), encoder_hidden_states=encoded[None], output_attentions=True)
        first, second = Decoder(decoder).cross_scores(torch.tensor([ids]), Encoded(encoded[None]))
        ours = torch.stack([second[0, 0], first[0, 1]]).softmax(-1)
    assert torch.allclose(ours[0], own.cross_attentions[1][0, 0], atol=1e-5)
    assert torch.allclose(ours[1], own.cross_attentions[0][0, 1], atol=1e-5)
    assert not torch.allclose(ours[1], own.cross_attentions[0][0, 0], atol=1e-5)


def test_a_word_runs_from_its_first_token_to_the_next_word():
    words = [(Word("one", 1), 2), (Word("two", 1), 1)]
    for starts, end in (([0.1, 0.3, 0.6], 2.0), ([0.1, 0.3, 0.6, 0.9], 0.9)):
        assert timing.timed_words(words, starts, 2.0) == (Word("one", 1, 0.1, 0.6), Word("two", 1, 0.6, end))
    assert timing.timed_words([(Word("one,", 1), 2)], [0.1, 0.3, 0.9], 2.0) == (Word("one,", 1, 0.1, 0.3),)


@pytest.mark.parametrize("heads", [[[1, 0]], None, [[7, 0]]])
def test_words_are_timed_in_order_whatever_heads_the_model_names(tiny, heads):
    model = eartune.load(tiny(save_whisper))
    model._predictor.model.generation_config.alignment_heads = heads
    transcript = model.transcribe((babble(1.5), 16_000), words=True, language="en")
    times = [0, *(time for word in transcript.words for time in (word.start, word.end)), 1.5]
    assert transcript.words
    assert all(earlier <= later for earlier, later in pairwise(times))
