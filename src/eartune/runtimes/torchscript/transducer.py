"""What a transducer's `model.pt` holds around its traced graphs. It keeps to TorchScript's Python."""

import torch
from torch import Tensor, nn

from eartune.families.exportable import Transduce
from eartune.runtimes.torchscript.programs import ClipCheck
from eartune.runtimes.torchscript.text import Speller


class TransducerProgram(nn.Module):
    """The greedy search of `decoding/transducer.py`."""

    durations: list[int]

    def __init__(
        self, exportable: Transduce, encoder: nn.Module, predictor: nn.Module, joint: nn.Module
    ) -> None:
        super().__init__()
        rules = exportable.rules
        self.check, self.speller = ClipCheck(exportable.traits), Speller(exportable.spelling)
        self.encoder, self.predictor, self.joint = encoder, predictor, joint
        self.blank, self.durations, self.size = rules.blank, rules.durations, len(exportable.spelling.pieces)
        self.most_symbols, self.state_width = rules.most_symbols, rules.state_width

    def forward(self, samples: Tensor) -> list[int]:
        return self.decode(samples)[0]

    @torch.jit.export
    def batch(self, clips: list[Tensor]) -> list[list[int]]:
        return [self.decode(clip)[0] for clip in clips]

    @torch.jit.export
    def decode(self, samples: Tensor) -> tuple[list[int], Tensor | None]:
        """The text, and the encoder's (frames, width)."""
        clip = self.check(samples)
        tokens: list[int] = []
        heard: Tensor | None = None
        if clip is not None:
            with torch.no_grad():
                frames = self.encoder(clip[None])[0]
                tokens, heard = self._search(frames), frames
        return self.speller(tokens), heard

    def _search(self, frames: Tensor) -> list[int]:
        prediction, state = self.predictor(torch.tensor([self.blank]), torch.zeros(1, self.state_width))
        tokens: list[int] = []
        frame, symbols = 0, 0
        while frame < len(frames):
            logits = self.joint(frames[frame : frame + 1], prediction)[0]
            token = int(logits[: self.size].argmax())
            wait = self.durations[int(logits[self.size :].argmax())] if len(self.durations) > 0 else 0
            if token != self.blank:
                tokens.append(token)
                prediction, state = self.predictor(torch.tensor([token]), state)
                symbols += 1
            if wait > 0 or token == self.blank or symbols == self.most_symbols:
                frame, symbols = frame + max(1, wait), 0
        return tokens
