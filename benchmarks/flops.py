"""The matrix arithmetic that training needs for real audio and tokens. Padding counts for nothing.

A multiply-add is two operations, and a backward pass costs twice the forward pass. A frozen part
that is cached counts once, however many epochs there are.
"""

from typing import Any

from transformers import AutoConfig, AutoTokenizer

from benchmarks.job import RATE, Job, read_rows, seconds_of

WHISPER_FRAME_RATE = 50  # Hz, after the strided convolution


def layer(length: float, width: int, inner: int, *, causal: bool = False) -> float:
    attention = (2 if causal else 4) * length * width
    return length * (8 * width**2 + 4 * width * inner + attention)


def decoder(tokens: int, frames: float, layers: int, width: int, inner: int, vocabulary: int) -> float:
    cross_attention = 4 * (tokens + frames) * width**2 + 4 * tokens * frames * width
    head = 2 * tokens * width * vocabulary
    return layers * (layer(tokens, width, inner, causal=True) + cross_attention) + head


def whisper(config: Any, seconds: float, tokens: int) -> float:
    frames, width = seconds * WHISPER_FRAME_RATE, config.d_model
    convolutions = 2 * 3 * width * frames * (2 * config.num_mel_bins + width)
    encoder = config.encoder_layers * layer(frames, width, config.encoder_ffn_dim)
    text = decoder(tokens, frames, config.decoder_layers, width, config.decoder_ffn_dim, config.vocab_size)
    return convolutions + encoder + text


def front_end(config: Any, seconds: float) -> tuple[float, float]:
    """wav2vec2's convolutions: their operations, and the frames that they give."""
    total, frames, channels = 0.0, seconds * RATE, 1
    for width, kernel, stride in zip(config.conv_dim, config.conv_kernel, config.conv_stride, strict=True):
        frames = (frames - kernel) // stride + 1
        total += 2 * frames * kernel * channels * width
        channels = width
    return total, frames


def wav2vec2_transformer(config: Any, frames: float, layers: float) -> float:
    width = config.hidden_size
    positions = config.num_conv_pos_embeddings * width / config.num_conv_pos_embedding_groups
    entry = 2 * frames * width * (config.conv_dim[-1] + positions)
    return entry + layers * layer(frames, width, config.intermediate_size)


def transducer(config: Any, seconds: float, tokens: int) -> tuple[float, float]:
    """The encoder, and the rest with its joint network at every cell."""
    encoder, steps = config.encoder_config, seconds * 100
    frames, width, channels = steps / 8, encoder.hidden_size, encoder.subsampling_conv_channels
    cells = steps * encoder.num_mel_bins
    entry = 2 * channels * (9 * cells / 4 + (9 + channels) * (cells / 16 + cells / 64) + cells / 64 * width)
    # Than a transformer has: a second feed-forward block, the convolutions, and attention by distance.
    more = width * (4 * encoder.intermediate_size + 10 * width + 2 * encoder.conv_kernel_size + 4 * frames)
    layers = encoder.num_hidden_layers * (layer(frames, width, encoder.intermediate_size) + frames * more)
    inner, outputs = config.decoder_hidden_size, config.vocab_size + len(config.durations)
    predictor = (16 * config.num_decoder_layers + 2) * inner**2
    return entry + layers, 2 * frames * inner * width + (tokens + 1) * (
        predictor + 2 * frames * inner * outputs
    )


def row_cost(config: Any, seconds: float, tokens: int) -> tuple[float, float, float]:
    """One row's forward operations in three parts: never trained, frozen by `freeze`, always trained."""
    if config.model_type == "whisper":
        return 0, 0, whisper(config, seconds, tokens)
    if config.model_type == "parakeet_tdt":
        return 0, *transducer(config, seconds, tokens)
    if config.model_type == "speech-encoder-decoder":
        convolutions, frames = front_end(config.encoder, seconds)
        text = config.decoder
        sizes = text.num_hidden_layers, text.hidden_size, text.intermediate_size, text.vocab_size
        encoder = wav2vec2_transformer(config.encoder, frames, config.encoder.num_hidden_layers)
        return convolutions, encoder, decoder(tokens - 1, frames, *sizes)
    if seconds:
        convolutions, frames = front_end(config, seconds)
        encoder = wav2vec2_transformer(config, frames, config.num_hidden_layers * (1 - config.layerdrop))
        return convolutions, encoder, 2 * frames * config.hidden_size * config.vocab_size
    inner = getattr(config, "intermediate_size", None) or config.hidden_dim
    base = config.num_hidden_layers * layer(tokens, config.hidden_size, inner)
    return 0, base, 2 * config.hidden_size * config.num_labels


def training_flops(job: Job, trained_model: str) -> float:
    config, tokenizer = (
        AutoConfig.from_pretrained(trained_model),
        AutoTokenizer.from_pretrained(trained_model),
    )
    total = 0.0
    for row in read_rows(job.table):
        seconds = seconds_of(row) if "audio" in row else 0.0
        fixed, base, head = row_cost(config, seconds, len(tokenizer(" " + row["text"].lower()).input_ids))
        total += (
            fixed + base + 3 * head * job.epochs if job.frozen else (fixed + 3 * (base + head)) * job.epochs
        )
        if job.frozen and job.decoder:
            # Cross-attention projects frozen frames, which take no gradient: two passes instead of three.
            text, frames = config.decoder, front_end(config.encoder, seconds)[1]
            total -= job.epochs * text.num_hidden_layers * 4 * frames * text.hidden_size**2
    return total
