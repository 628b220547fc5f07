"""What the fork server of `support.runs` imports once for all its children."""

import gc
import os

os.environ["OMP_NUM_THREADS"] = "1"

import accelerate  # noqa: F401
import peft  # noqa: F401
import pydantic
import support.planted
import support.runs  # noqa: F401
import transformers

import eartune.cli.main
import eartune.cli.train
import eartune.hf
import eartune.jobs.train.run  # noqa: F401
from eartune.families.registry import FAMILIES

for entry in FAMILIES:
    __import__(entry.split(":")[0])
for name in ("WhisperForConditionalGeneration", "Wav2Vec2ForCTC", "BertModel", "SpeechEncoderDecoderModel"):
    getattr(transformers, name)
__import__("torch._dynamo")
pydantic.TypeAdapter(int)  # as typer makes for the first number that it parses
gc.set_threshold(100_000)  # as in conftest.py
gc.freeze()  # or each child's first collection would copy every page
