"""Whisper through CTranslate2's converter, with all that faster-whisper looks for beside it."""

import copy
from pathlib import Path

from ctranslate2.converters.transformers import WhisperLoader
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from eartune.families.exportable import WhisperCheckpoint
from eartune.runtimes.tracing import tracing

UNUSED_TOKEN = "<|startoflm|>"


def write(exportable: WhisperCheckpoint, folder: Path, int8: bool) -> None:
    model, (tokenizer, extractor) = exportable.model, exportable.processor
    assert extractor is not None
    with tracing():
        # A copy, because the converter quantises weights where they lie, which would ruin the source.
        spec = _Loader()(copy.deepcopy(model), tokenizer)
        config = spec.config
        config.suppress_ids = config.suppress_ids or []
        config.suppress_ids_begin = exportable.rules.suppressed_first
        config.alignment_heads = exportable.alignment_heads
        spec.validate()
        spec.optimize(quantization="int8" if int8 else "float32")
        spec.save(str(folder))
        extractor.save_pretrained(folder)


class _Loader(WhisperLoader):
    def get_vocabulary(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> list[str]:
        tokens = super().get_vocabulary(model, tokenizer)
        # CTranslate2 knows a multilingual model by the empty token that OpenAI's vocabulary happens to have.
        if model.generation_config.is_multilingual and "" not in tokens:
            return ["" if token == UNUSED_TOKEN else token for token in tokens]
        return tokens
