"""Making a Whisper's cached padding from the packaged sample, and checking it against the 30 s window."""

import csv
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from eartune import sample
from eartune.audio.clip import FileClip, Samples
from eartune.audio.decode import load
from eartune.families.whisper.layers import scores, split_heads
from eartune.families.whisper.network import WhisperNetwork
from eartune.families.whisper.padding import POSITIONS, Encoded, Padding
from eartune.families.whisper.prompts import Prompts
from eartune.families.whisper.windows import FULL_WINDOW, fitted_window, frames_in
from eartune.models.transfer import to_device
from eartune.options import SAMPLING_RATE, Seconds

# (kept, live) positions, the cheapest first. Small models do worse with live ones, and large ones need them.
SETTINGS = ((64, 0), (128, 0), (128, 48), (192, 96), (256, 256))
ATTENTION_POWER = 0.7  # a position's chance of being kept grows with its attention to this power
# The same disturbance moves a model's probabilities more where it is unsure, as it is of the sample's drug names.
# So the KL divergence that is allowed is a share of the entropy, which counts within these bounds, in nats a token.
ALLOWED_SHARE = 0.02
ENTROPY_BOUNDS = (0.25, 1.5)
PROBE_NOISE = 10 ** (-25 / 20)  # makes synthetic speech more like a recording


class Speech(NamedTuple):
    samples: Samples
    text: str

    @classmethod
    def of_sample(cls, table: str, *rows: int) -> "Speech":
        with (sample.FOLDER / table).open(encoding="utf-8", newline="") as file:
            listed = list(csv.DictReader(file))
        clips = [load(FileClip(str(sample.FOLDER / listed[row]["audio"]))) for row in rows]
        return cls(np.concatenate(clips), " ".join(listed[row]["text"] for row in rows))

    @property
    def window(self) -> Seconds:
        return fitted_window(len(self.samples) / SAMPLING_RATE)


@cache
def probes() -> list[Speech]:
    """A sentence, and two words for the padding that only a shorter clip has. Padding follows a clip's level."""
    sentence, other = Speech.of_sample("train.csv", 0), Speech.of_sample("train.csv", 1)
    words = Speech(other.samples[: round(0.7 * SAMPLING_RATE)], " ".join(other.text.split()[:2]))
    noisy = []
    for (samples, text), gain in ((sentence, 0.3), (words, 0.5)):
        noise = np.random.default_rng(0).standard_normal(len(samples)) * samples.std() * PROBE_NOISE
        noisy.append(Speech((gain * (samples + noise)).astype(np.float32), text))
    return noisy


@cache
def check_speech() -> list[Speech]:
    """Other sentences than the probes', in another voice."""
    return [Speech.of_sample("test.csv", *rows) for rows in ([4], [5], [2, 3])]


def calibrate(network: WhisperNetwork, prompts: Prompts) -> Padding | None:
    """The cheapest padding with which the model says what it says in 30 s, if there is one."""
    states = attention = torch.zeros((), device=network.device)
    for probe, share in zip(probes(), _shares(network.device), strict=True):
        own = torch.cat(list(_states(network, probe)))
        attention = attention + share * _attention(network, prompts, probe, own)
        states = states + share[:, None] * own
    references = [Reference.of(network, prompts, each) for each in check_speech()]
    for kept, live in SETTINGS:
        positions, log_weights = _sample_positions(attention.cpu(), kept)
        padding = Padding(positions, log_weights, states[:, positions[: kept - live]]).to(network.device)
        if agrees(network, padding, references):
            return padding
    return None


def with_new_states(network: WhisperNetwork, padding: Padding) -> Padding:
    """The same positions, under the weights as they are now."""
    cached = padding.positions[: padding.states.shape[1]]
    each = torch.stack(
        [torch.cat([part[:, cached] for part in _states(network, probe)]) for probe in probes()]
    )
    return padding._replace(states=(_shares(network.device)[:, None, cached, None] * each).sum(0))


class Reference(NamedTuple):
    """What the 30 s window makes of a clip, with its text given."""

    samples: Samples
    tokens: Tensor  # (1, prefix + text)
    log_probabilities: Tensor  # (text + 1, vocabulary)

    @classmethod
    def of(cls, network: WhisperNetwork, prompts: Prompts, speech: Speech) -> "Reference":
        samples, (prefix, text) = speech.samples, _tokens(prompts, speech)
        tokens = torch.tensor([prefix + text], device=network.device)
        encoded = network.encoder(network.features([samples], FULL_WINDOW))
        return cls(samples, tokens, _log_probabilities(network, tokens, encoded, len(text) + 1))

    def divergence(self, network: WhisperNetwork, padding: Padding) -> float:
        """KL divergence from it with `padding`, summed over the tokens."""
        window = fitted_window(len(self.samples) / SAMPLING_RATE)
        frames = torch.tensor([frames_in(window)], device=network.device)
        encoded = network.encoder(network.features([self.samples], window), padding, frames)
        expected = self.log_probabilities
        found = _log_probabilities(network, self.tokens, encoded, len(expected))
        return float(torch.nn.functional.kl_div(found, expected, reduction="sum", log_target=True))


def agrees(network: WhisperNetwork, padding: Padding, references: Sequence[Reference]) -> bool:
    entropy = torch.cat([torch.special.entr(each.log_probabilities.exp()).sum(1) for each in references])
    allowed = ALLOWED_SHARE * float(entropy.mean().clamp(*ENTROPY_BOUNDS)) * len(entropy)
    for reference in references:
        allowed -= reference.divergence(network, padding)
        if not allowed >= 0:  # or is not a number
            return False
    return True


def _tokens(prompts: Prompts, speech: Speech) -> tuple[list[int], list[int]]:
    """The prefix and the text, whatever language and case the model is being taught."""
    text = prompts.tokenizer.encode(" " + speech.text, add_special_tokens=False).ids
    return prompts.prefix("en", "transcribe"), text


def _log_probabilities(network: WhisperNetwork, tokens: Tensor, encoded: Encoded, last: int) -> Tensor:
    states = network.decoder(network.decoder.embed(tokens), encoded)
    return network.project(states[0, -last:]).float().log_softmax(-1)


def _shares(device: torch.device) -> Tensor:
    """(probes, positions): each position is the mean over the probes in which it is padding."""
    ends = to_device(torch.tensor([frames_in(probe.window) for probe in probes()]), device)
    is_padding = torch.arange(POSITIONS, device=device) >= ends[:, None]
    return is_padding / is_padding.sum(0).clamp(min=1)


def _states(network: WhisperNetwork, probe: Speech) -> Iterator[Tensor]:
    """Each (1, positions, width): every layer's input after its norm, then the encoder's output."""
    encoder = network.encoder
    states = encoder.embed(network.features([probe.samples], FULL_WINDOW))
    for layer in encoder.layers:
        yield layer.stock.self_attn_layer_norm(states).float()
        states = layer(states)
    yield encoder.stock.layer_norm(states).float()


def _attention(network: WhisperNetwork, prompts: Prompts, probe: Speech, states: Tensor) -> Tensor:
    """What each position gets from the clip's frames and from the text, which count alike."""
    own, (prefix, text) = frames_in(probe.window), _tokens(prompts, probe)
    attentions = (layer.self_attn for layer in network.encoder.stock.layers)
    from_clip = (
        scores(attention, normed[:, :own], split_heads(attention, attention.k_proj(normed)))
        for attention, normed in zip(attentions, states[:-1, None], strict=True)
    )
    tokens = torch.tensor([prefix + text], device=network.device)
    from_text = network.decoder.cross_scores(tokens, Encoded(states[-1:]))
    encoder, decoder = (
        torch.stack([each.softmax(-1).mean((0, 1, 2)) for each in layers]).mean(0)
        for layers in (from_clip, from_text)
    )
    return encoder + decoder + 1e-12  # so that there are always enough to choose from


def _sample_positions(attention: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Systematic sampling: the positions, the most attended last, and the log of 1 / chance for each."""
    size = attention.double().nan_to_num(1.0) ** ATTENTION_POWER
    certain = torch.zeros_like(size, dtype=torch.bool)
    while True:
        chances = torch.where(certain, 1.0, size / size[~certain].sum() * (count - certain.sum()))
        if not (chances > 1).any():
            break
        certain |= chances > 1
    positions = torch.searchsorted(chances.cumsum(0), torch.arange(count) + 0.5)
    positions = positions[attention[positions].argsort(stable=True)]
    return positions, -chances[positions].log().float()
