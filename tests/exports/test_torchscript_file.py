"""`model.pt` as someone with only torch meets it."""

from functools import cache

import pytest
import torch
from support.ctc import inputs
from support.exports import predictions, predictor
from support.speech import babble

from eartune.data.example import Example

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")
SPEECH = ["whisper", "ctc", "joined-bert"]


@cache
def program(shelf, name):
    return torch.jit.load(shelf.export(name, "torchscript") / "model.pt")


@pytest.mark.parametrize("name", SPEECH)
def test_one_clip_and_a_batch_give_the_sources_text_up_to_the_limit(shelf, name):
    model, given = program(shelf, name), inputs((1.0, 30.0, 0.4, 2.5))
    expected = [row.text for row in predictions(shelf.source(name), given)]
    clips = [torch.from_numpy(item.samples) for item in given]
    assert len(set(expected)) > 1
    assert [bytes(text).decode() for text in model.batch(clips)] == expected
    assert bytes(model(clips[0])).decode() == bytes(model(clips[0][None].double())).decode() == expected[0]


@pytest.mark.parametrize("name", SPEECH)
def test_silence_and_nothing_give_no_text(shelf, name):
    model, spoken = program(shelf, name), torch.from_numpy(babble(1))
    assert model.batch([torch.zeros(80_000), spoken, torch.zeros(0)]) == [[], model(spoken), []]
    assert model(spoken) and model.batch([]) == []


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (torch.ones(480_001), "too long.* 30 seconds"),
        (torch.ones(2, 16_000), r"shape \[2, 16000\]"),
        (torch.ones(16_000, dtype=torch.int16), "floats"),
        (torch.full((16_000,), torch.nan), "NaN"),
    ],
)
def test_unusable_audio_is_refused_with_its_reason(shelf, samples, message):
    with pytest.raises(torch.jit.Error) as refusal:
        program(shelf, "whisper")(samples)
    assert refusal.match(f"ValueError: .*{message}")


@pytest.mark.parametrize("name", ["distilbert", "xlnet", "bart"])
def test_a_classifier_needs_only_ids_and_a_mask(shelf, name):
    family = predictor(shelf.source(name))
    rows = [family.reader.texts.encode(Example(text=text)) for text in ("cat", "we see more rain today")]
    batch = family.reader.texts.pad(rows)
    logits = program(shelf, name)(batch["input_ids"], batch["attention_mask"])
    torch.testing.assert_close(logits, family.model(**batch).logits)
    assert program(shelf, name).labels == list(family.traits.labels)


def test_a_classifier_refuses_more_tokens_than_it_reads(shelf):
    ids = torch.ones(1, 65, dtype=torch.long)
    with pytest.raises(torch.jit.Error, match="65 tokens, and this model reads at most 64"):
        program(shelf, "distilbert")(ids, ids)
