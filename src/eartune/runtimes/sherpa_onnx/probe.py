"""sherpa-onnx gives no logits and makes features of its own, so onnxruntime runs its graphs on the source's."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from eartune.families.exportable import SpectrogramToText, Transduce, WhisperCheckpoint
from eartune.families.predictor import Input
from eartune.options import LoadOptions
from eartune.runtimes.onnx.load import Graph
from eartune.runtimes.probing import Logits, padded_to_window, steps_along, tokens_of
from eartune.runtimes.sherpa_onnx.whisper import cache_shape

TOLERANCE = 0.002  # of the logits' spread, in float32

Run = Callable[..., list[Tensor]]  # a graph, with its inputs and outputs in order


def logits(
    exportable: WhisperCheckpoint | SpectrogramToText | Transduce, folder: Path, inputs: Sequence[Input]
) -> Iterator[Logits]:
    graphs = {path.stem: partial(_run, Graph(path, LoadOptions())) for path in folder.glob("*.onnx")}
    for item in inputs:
        if isinstance(exportable, WhisperCheckpoint):
            expected, found = _whisper(exportable, item, **graphs)
        elif isinstance(exportable, Transduce):
            expected, found = _transducer(exportable, torch.tensor(item.samples)[None], **graphs)
        else:
            clip = torch.tensor(item.samples)[None]
            expected, found = exportable.network(clip)[0], _encoded(exportable, clip, graphs["model"])
        yield expected.numpy(), found.numpy()


def _run(graph: Graph, *given: Tensor) -> list[Tensor]:
    return list(graph(dict(zip(graph.inputs, given, strict=True))).values())


def _whisper(exportable: WhisperCheckpoint, item: Input, encoder: Run, decoder: Run) -> tuple[Tensor, Tensor]:
    rules, window = exportable.rules, padded_to_window(exportable, item)
    # As sherpa-onnx gives them: the clip's own features, then zeros.
    hop = rules.frame_samples // 2
    mel = exportable.spectrogram(window)
    steps = next(longest for longest, own in rules.windows if own == window.shape[1]) // hop
    memory = encoder(functional.pad(mel[:, :, :steps], (0, 1)))
    mel[:, :, steps:] = mel[:, :, -1:]  # the last step is silence

    tokens = torch.tensor([tokens_of(exportable, item)])
    given = tokens.split([len(rules.prefix)] + [1] * (tokens.shape[1] - len(rules.prefix)), 1)
    caches, seen, found = [torch.zeros(cache_shape(exportable))] * 2, 0, []
    for new in given:
        step, *caches = decoder(new, *caches, *memory, torch.tensor([seen]))
        found.append(step[0])
        seen += new.shape[1]
    free = sorted(set(range(rules.end)) - {*rules.suppressed, *rules.suppressed_first})
    return steps_along(exportable, mel, given)[:, free], torch.cat(found)[:, free]


def _encoded(exportable: SpectrogramToText | Transduce, clip: Tensor, encoder: Run) -> Tensor:
    features = exportable.spectrogram(clip)
    return encoder(features.mT.contiguous(), torch.tensor([features.shape[1]]))[0]


def _transducer(
    exportable: Transduce, clip: Tensor, encoder: Run, decoder: Run, joiner: Run
) -> tuple[Tensor, Tensor]:
    """Each frame's logits after a blank and one token, which the first step's state has a part in."""
    rules, frames = exportable.rules, exportable.encoder(clip)[0]
    state = torch.zeros(1, rules.state_width)
    halves = [half.contiguous() for half in state[None].chunk(2, 2)]
    for token in torch.tensor([[rules.blank], [rules.blank // 2]]):
        expected, state = exportable.predictor(token, state)
        found, _, *halves = decoder(token[None].int(), torch.ones(1).int(), *halves)
    heard = _encoded(exportable, clip, encoder).permute(2, 1, 0).contiguous()
    return (
        exportable.joint(frames, expected.repeat(len(frames), 1)),
        joiner(heard, found.repeat(len(heard), 1, 1))[0][:, 0, 0],
    )
