"""An export obeys hotwords, a prompt and an n-gram model as its source does, or refuses them."""

import pytest
from support.ctc import inputs
from support.exports import predictions

from eartune import OptionError
from eartune.inference.ngram_source import fusion_of
from eartune.options import Hotword

CLIPS = inputs((1.45, 0.52, 0.9))
# An entry wins only where a model nearly writes it, so the last ones are like the tiny decoders' nonsense.
ENTRIES = ("SeE", "tHe bOOk", "hoMe", "gO", "A", "We", "hhh", "xL", "x x", "it m", "m it")
HOTWORDS = {"hotwords": tuple(Hotword(text, 3.0) for text in ENTRIES)}


def texts(folder, clips=CLIPS, **options):
    return [each.text for each in predictions(folder, clips, **options)]


@pytest.mark.parametrize(
    ("name", "format", "steering"),
    [
        *((name, "onnx", HOTWORDS) for name in ("whisper", "ctc", "parakeet-tdt", "joined-bert")),
        *((name, "torchscript", HOTWORDS) for name in ("ctc", "parakeet-rnnt")),
        ("ctc", "onnx", {"lm": ["see the book", "we go home"]}),
        ("whisper", "onnx", {"prompt": "we go"}),
        ("whisper", "ctranslate2", {"prompt": "we go"}),
    ],
)
def test_an_export_is_steered_as_its_source_is(shelf, name, format, steering):
    steering = {key: fusion_of(value) if key == "lm" else value for key, value in steering.items()}
    source = shelf.source(name)
    assert texts(shelf.export(name, format), **steering) == texts(source, **steering) != texts(source)
    assert texts(source, **steering) == [texts(source, [clip], **steering)[0] for clip in CLIPS]


@pytest.mark.parametrize(
    ("format", "steering"),
    [("ctranslate2", HOTWORDS), ("torchscript", HOTWORDS), ("torchscript", {"prompt": "a"})],
)
def test_a_runtime_with_its_own_search_refuses(shelf, format, steering):
    with pytest.raises(OptionError, match=r"does not apply to .* export"):
        texts(shelf.export("whisper", format), **steering)
