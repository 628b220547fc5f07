"""Whisper's two graphs. sherpa-onnx only takes each step's best token, so they hold the rest of the rules."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from eartune.decoding.hypothesis import TOKENS_PER_SECOND
from eartune.families.exportable import WhisperCheckpoint
from eartune.runtimes import tracing
from eartune.runtimes.sherpa_onnx.graphs import write_graph

QUIETEST, RANGE = -1.5, 2.0  # of Whisper's features: their least value, and how far below the loudest they go
RULED_OUT = -1e4  # added to a logit
CACHES = ("n_layer_self_k_cache", "n_layer_self_v_cache")
MEMORY = ("n_layer_cross_k", "n_layer_cross_v")


def write(exportable: WhisperCheckpoint, folder: Path, int8: bool) -> dict[str, Any]:
    config, generation = exportable.model.config, exportable.model.generation_config
    encoder, mel = _Encoder(exportable), exportable.spectrogram(tracing.clips())
    memory = {name: {3: "frames"} for name in MEMORY}
    inputs = {"mel": {2: "steps"}}
    write_graph(folder / "encoder.onnx", encoder, [mel], inputs, memory, int8, _metadata(exportable))

    cache = torch.zeros(cache_shape(exportable))
    tokens = torch.tensor([exportable.rules.prefix[-2:]]).clamp(min=0)
    heard = encoder(exportable.spectrogram(tracing.clips(1, 2 * tracing.SAMPLES)))
    example = [tokens, cache, cache.clone(), *heard, torch.tensor([tracing.SEEN])]
    inputs = {"tokens": {1: "new"}, **{f"in_{name}": {2: "seen"} for name in CACHES}, **memory, "offset": {}}
    outputs = {"logits": {}, **{f"out_{name}": {2: "seen_and_new"} for name in CACHES}}
    decoder = _Decoder(exportable, config.decoder_attention_heads)
    write_graph(folder / "decoder.onnx", decoder, example, inputs, outputs, int8)

    language, task = "en", "transcribe"
    if generation.is_multilingual:
        language, task = generation.language or "", generation.task
    return {
        "factory": "from_whisper",
        "files": {"encoder": "encoder.onnx", "decoder": "decoder.onnx"},
        "keywords": {"language": language, "task": task},
        "stream": {"max_tokens_per_second": TOKENS_PER_SECOND, "max_context_tokens": -1},
    }


def cache_shape(exportable: WhisperCheckpoint) -> tuple[int, int, int, int]:
    """The layer that the model lacks holds the tokens so far, of which sherpa-onnx passes only the last."""
    config = exportable.model.config
    return config.decoder_layers + 1, 1, config.max_target_positions, config.d_model


def _metadata(exportable: WhisperCheckpoint) -> dict[str, object]:
    config, rules = exportable.model.config, exportable.rules
    tokenizer, is_multilingual = exportable.processor.tokenizer, len(rules.prefix) > 2
    translate, transcribe = tokenizer.convert_tokens_to_ids(["<|translate|>", "<|transcribe|>"])
    layers, _, positions, width = cache_shape(exportable)
    return {
        "model_type": "whisper",
        "n_mels": config.num_mel_bins,
        "n_text_layer": layers,
        "n_text_ctx": positions,
        "n_text_state": width,
        "n_vocab": config.vocab_size,
        "sot": rules.prefix[0],
        "eot": rules.end,
        "blank_id": exportable.spelling.pieces.index(b" "),
        "translate": translate,
        "transcribe": transcribe,
        "no_timestamps": rules.prefix[-1],
        "no_speech": rules.prefix[-1] - 1,
        "is_multilingual": int(is_multilingual),
        "sot_sequence": rules.prefix[:1] + [rules.languages[0], transcribe] * is_multilingual,
        "all_language_tokens": rules.languages,
        "all_language_codes": [token[2:-2] for token in tokenizer.convert_ids_to_tokens(rules.languages)],
    }


class _Encoder(nn.Module):
    """sherpa-onnx adds 10 s of zeros to the features, which is a loud noise, in a window that no model knows.

    They become silence here, as long as the model's own window for the clip.
    """

    def __init__(self, exportable: WhisperCheckpoint) -> None:
        super().__init__()
        self.encoder = exportable.after_spectrogram
        table = torch.tensor(exportable.rules.windows) // (exportable.rules.frame_samples // 2)
        self.longest, self.windows, self.most = table[:-1, 0], table[:, 1], int(table[-1, 1])

    def forward(self, mel: Tensor) -> tuple[Tensor, Tensor]:
        is_heard = mel.abs().amax(1, keepdim=True) > 0
        silence = (torch.where(is_heard, mel, QUIETEST).max() - RANGE).clamp(min=QUIETEST)
        steps = is_heard.long().sum()
        places = torch.arange(self.windows[(self.longest < steps).long().sum()])  # type: ignore[call-overload]
        window = functional.pad(mel, (0, self.most)).index_select(2, places)
        memory = self.encoder(torch.where(places < steps, window, silence))
        return torch.stack(memory[::2]), torch.stack(memory[1::2])


class _Decoder(nn.Module):
    """Its caches grow, as eartune's do: sherpa-onnx only hands them back."""

    def __init__(self, exportable: WhisperCheckpoint, heads: int) -> None:
        super().__init__()
        rules, size = exportable.rules, exportable.model.config.vocab_size
        self.step, self.no_timestamps = exportable.step, rules.prefix[-1]
        self.layers, _, _, self.width = cache_shape(exportable)
        self.heads = heads, self.width // heads

        def ruling_out(tokens: list[int]) -> Tensor:
            return torch.zeros(size).index_fill(0, torch.tensor(tokens, dtype=torch.long), RULED_OUT)

        self.signs = ruling_out([token for token in rules.suppressed if token < rules.end])
        self.controls = ruling_out([token for token in rules.suppressed if token > rules.end])
        self.first, self.ending = ruling_out(rules.suppressed_first), -2 * ruling_out([rules.end])

        # For each period, the tokens, counted from the last, that a loop has again one period before.
        most, repeats, least = rules.loop
        periods = torch.arange(1, most + 1)[:, None]
        spans = (periods * repeats).clamp(min=least)
        self.later = -1 - torch.arange(int(spans.max())).minimum(spans - periods - 1)
        self.earlier = self.later - periods
        self.no_tokens = -1.0 - torch.arange(int(spans.max()))

    def forward(
        self,
        tokens: Tensor,
        keys: Tensor,
        values: Tensor,
        heard_keys: Tensor,
        heard_values: Tensor,
        seen: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        caches = [cache.index_select(2, torch.arange(seen[0])) for cache in (keys, values)]  # type: ignore[call-overload]
        layers = range(self.layers - 1)
        past = [self._by_head(cache[layer]) for layer in layers for cache in caches]
        memory = [heard[layer] for layer in layers for heard in (heard_keys, heard_values)]
        logits, *grown = self.step(tokens, past, memory, seen)

        written = torch.cat([caches[0][-1, 0, :, 0], tokens[0].float()])
        record = written[None, :, None].expand(1, -1, self.width)
        keys, values = (
            torch.stack([*(tensor.transpose(1, 2).flatten(2) for tensor in grown[part::2]), record])
            for part in (0, 1)
        )
        return (logits + self._rules(written))[None], keys, values

    def _by_head(self, cache: Tensor) -> Tensor:
        return cache.reshape(1, cache.shape[1], *self.heads).transpose(1, 2)

    def _rules(self, written: Tensor) -> Tensor:
        # Until this token is given, sherpa-onnx may be detecting the language or writing timestamps.
        is_plain = (written == self.no_timestamps).float()
        recent = torch.cat([self.no_tokens, written])
        loops = (recent[self.later] == recent[self.earlier]).float().amin(1).max()
        return self.signs + is_plain.max() * self.controls + is_plain[-1] * self.first + loops * self.ending
