"""What the fork server of `support.runs` imports once for all its children."""

import os

os.environ["OMP_NUM_THREADS"] = "1"

import accelerate  # noqa: F401
import support.runs  # noqa: F401
import transformers

import eartune.jobs.train.run  # noqa: F401
from eartune.families.registry import FAMILIES

for entry in FAMILIES:
    __import__(entry.split(":")[0])
for name in ("WhisperForConditionalGeneration", "Wav2Vec2ForCTC", "BertModel", "SpeechEncoderDecoderModel"):
    getattr(transformers, name)
__import__("torch._dynamo")
