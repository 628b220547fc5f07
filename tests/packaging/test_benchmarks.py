"""The benchmark's own arithmetic: what it counts as work, and what it calls a win."""

from importlib import import_module
from pathlib import Path

import pytest
import torch
import transformers
from torch.utils.flop_counter import FlopCounterMode

SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 48}


@pytest.fixture
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2])
    return lambda name: import_module(f"benchmarks.{name}")


def whisper():
    halves = {"layers": 2, "attention_heads": 2, "ffn_dim": 48}
    sizes = {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in halves.items()}
    config = transformers.WhisperConfig(d_model=32, max_source_positions=100, **sizes)
    inputs = {"input_features": torch.zeros(1, 80, 200), "decoder_input_ids": torch.ones(1, 9, dtype=int)}
    return transformers.WhisperForConditionalGeneration(config), inputs, 2.0


def ctc():
    config = transformers.Wav2Vec2Config(conv_dim=(16,) * 7, layerdrop=0.0, **SMALL)
    return transformers.Wav2Vec2ForCTC(config), {"input_values": torch.zeros(1, 32_000)}, 2.0


def encoder_decoder():
    encoder, inputs, seconds = ctc()
    config = transformers.SpeechEncoderDecoderConfig.from_encoder_decoder_configs(
        encoder.config, transformers.BertConfig(vocab_size=500, **SMALL)
    )
    inputs["decoder_input_ids"] = torch.ones(1, 8, dtype=int)
    return transformers.SpeechEncoderDecoderModel(config), inputs, seconds


def transducer():
    encoder = {**SMALL, "subsampling_conv_channels": 8, "num_mel_bins": 16}
    sizes = {"vocab_size": 50, "blank_token_id": 49, "decoder_hidden_size": 8, "num_decoder_layers": 1}
    model = transformers.ParakeetForTDT(transformers.ParakeetTDTConfig(encoder_config=encoder, **sizes))
    return (
        model,
        {"input_features": torch.zeros(1, 400, 16), "decoder_input_ids": torch.ones(1, 10, dtype=int)},
        4.0,
    )


def classifier():
    config = transformers.DistilBertConfig(dim=32, n_layers=6, n_heads=2, hidden_dim=48)
    return (
        transformers.DistilBertForSequenceClassification(config),
        {"input_ids": torch.ones(1, 9, dtype=int)},
        0,
    )


@pytest.mark.parametrize("build", [whisper, ctc, transducer, encoder_decoder, classifier])
def test_the_formulas_agree_with_torchs_own_count(benchmarks, build):
    model, inputs, seconds = build()
    model.set_attn_implementation("eager")  # the counter does not know the CPU's fused attention
    with FlopCounterMode(display=False) as counter:
        model.eval()(**inputs)

    def formula(seconds, tokens):
        return sum(benchmarks("flops").row_cost(model.config, seconds, tokens))

    assert formula(seconds, 9) == pytest.approx(counter.get_total_flops(), rel=0.01)
    assert formula(1.2 * seconds, 11) != pytest.approx(counter.get_total_flops(), rel=0.01)


def speed_row(benchmarks, **runs):
    peer = {
        "title": "peer",
        "target": 2,
        "memory_target": 0.5,
        "modes": [name for name in runs if name != "eartune"],
    }
    tables = benchmarks("tables")
    (pairing,) = tables.pairings([{"title": "case", "peers": [peer], "runs": runs}])
    return tables.speed_row(*pairing)[2:]


def rounds(*seconds, peak_bytes=1e9, updates=8, trainable=1000):
    same = {"peak_bytes": peak_bytes, "updates": updates, "trainable": trainable}
    return [{"seconds": value} | same for value in seconds]


def test_the_ratio_is_of_medians_against_the_peers_faster_mode(benchmarks):
    row = speed_row(
        benchmarks, eartune=rounds(1, 2, 9), slow=rounds(9, 9, 9), fast=rounds(3, 3, 4.5, peak_bytes=3e9)
    )
    assert row == [
        "2.0 / 3.0",
        "**1.50×** (0.50 to 3.00)",
        "1.00 / 3.00",
        "2×: **missed**; 50% of the memory: met",
    ]


@pytest.mark.parametrize("less", [{"updates": 7}, {"trainable": 900}])
def test_a_win_by_doing_less_is_not_a_win(benchmarks, less):
    assert speed_row(benchmarks, eartune=rounds(1), peer=rounds(9))[-1].startswith("2×: met")
    assert "not comparable" in speed_row(benchmarks, eartune=rounds(1, **less), peer=rounds(9))[-1]
