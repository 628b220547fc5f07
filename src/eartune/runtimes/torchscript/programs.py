"""What `model.pt` holds around the traced graphs. All of it is compiled, so it keeps to TorchScript's Python."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from eartune.decoding.ctc import best_path
from eartune.decoding.hypothesis import loop_start
from eartune.families.exportable import DETECT, Classify, EncodeAndStep, FramesToText
from eartune.families.predictor import Traits
from eartune.options import SAMPLING_RATE
from eartune.runtimes.torchscript.text import Speller

SECONDS_AT_ONCE = 360  # of audio with its padding; bounds the cached keys and values


class ClipCheck(nn.Module):
    def __init__(self, traits: Traits) -> None:
        super().__init__()
        self.rate = SAMPLING_RATE
        self.shortest = max(1, round(traits.min_seconds * SAMPLING_RATE))
        self.longest = round(traits.max_seconds * SAMPLING_RATE)

    def forward(self, samples: Tensor) -> Tensor | None:
        """The clip as (samples,) in float32, or None if there is nothing in it to hear."""
        if samples.dim() == 2 and samples.shape[0] == 1:
            samples = samples[0]
        if samples.dim() != 1:
            raise ValueError(
                f"The audio has the shape {samples.shape}, and must be one mono clip: (samples,). "
                + "Average its channels, or give a list of clips to `batch`."
            )
        if not samples.is_floating_point():
            raise ValueError("The audio must be floats from -1 to 1. Divide 16-bit samples by 32768.")
        if len(samples) > self.longest:
            raise ValueError(
                f"The audio is too long: it has {len(samples)} samples, and this model hears at most "
                + f"{self.longest}, which is {self.longest // self.rate} seconds at {self.rate} Hz. "
                + "Cut it at pauses, as `eartune transcribe` does."
            )
        if not bool(torch.isfinite(samples).all()):
            raise ValueError("The audio holds NaN or infinite samples.")
        if len(samples) < self.shortest or not bool((samples != 0).any()):
            return None
        return samples.detach().to("cpu", torch.float32)


class FramesProgram(nn.Module):
    def __init__(self, exportable: FramesToText, network: nn.Module) -> None:
        super().__init__()
        self.check, self.network, self.speller = (
            ClipCheck(exportable.traits),
            network,
            Speller(exportable.spelling),
        )
        self.blank = exportable.rules.blank

    def forward(self, samples: Tensor) -> list[int]:
        return self.decode(samples)[0]

    @torch.jit.export
    def batch(self, clips: list[Tensor]) -> list[list[int]]:
        return [self.decode(clip)[0] for clip in clips]

    @torch.jit.export
    def decode(self, samples: Tensor) -> tuple[list[int], Tensor | None]:
        """The text, and the (frames, vocabulary) logits."""
        clip = self.check(samples)
        tokens: list[int] = []
        logits: Tensor | None = None
        if clip is not None:
            with torch.no_grad():
                frames = self.network(clip[None])[0][0]
            best: list[int] = frames.argmax(-1).tolist()
            tokens, logits = [token for token, _, _ in best_path(best, self.blank)], frames
        return self.speller(tokens), logits


class DecodingProgram(nn.Module):
    """Greedy decoding with the windows and guards of `decoding/search.py` and the family's reader."""

    prefix: list[int]
    windows: list[tuple[int, int]]
    suppressed: Tensor
    suppressed_first: Tensor
    languages: Tensor
    limits: Tensor

    def __init__(self, exportable: EncodeAndStep, encoder: nn.Module, step: nn.Module) -> None:
        super().__init__()
        rules = exportable.rules
        self.check, self.speller = ClipCheck(exportable.traits), Speller(exportable.spelling)
        self.encoder, self.step = encoder, step
        self.prefix, self.end, self.windows = rules.prefix, rules.end, rules.windows
        self.cached_padding, self.scant_text = rules.cached_padding, rules.scant_text
        self.unsure_text = rules.unsure_text
        self.loop, self.detect = rules.loop, DETECT
        self.samples_at_once = SECONDS_AT_ONCE * SAMPLING_RATE
        for name in ("suppressed", "suppressed_first", "languages", "limits"):
            self.register_buffer(name, torch.tensor(getattr(rules, name), dtype=torch.long))

    def forward(self, samples: Tensor) -> list[int]:
        return self.batch([samples])[0]

    @torch.jit.export
    def batch(self, clips: list[Tensor]) -> list[list[int]]:
        return [row[0] for row in self.decode(clips, [self.prefix for _ in clips], True)]

    @torch.jit.export
    def decode(
        self, clips: list[Tensor], prefixes: list[list[int]], fitted: bool
    ) -> list[tuple[list[int], str, list[int], Tensor]]:
        """For each clip: its text, the guard that stopped it, its prefix as used, and its first logits."""
        nothing: list[int] = []
        results = [(nothing, "", prefix, torch.empty(0)) for prefix in prefixes]
        full = self.windows[-1][1] if len(self.windows) > 0 else 0
        heard: dict[int, Tensor] = {}
        windows: dict[int, int] = {}
        waiting: dict[int, list[int]] = {full: nothing.copy()}  # the longest window of a batch -> its rows
        for row, samples in enumerate(clips):
            clip = self.check(samples)
            if clip is not None:
                heard[row], windows[row] = clip, self._window(len(clip)) if fitted else full
        shared = max([0] + [window if window < full else 0 for window in windows.values()])
        for row, window in windows.items():
            group = shared if self.cached_padding and window < full else window
            waiting.setdefault(group, nothing.copy()).append(row)
        for window in sorted(waiting.keys()):
            most = self.samples_at_once // (window if window > 0 else self.check.longest)
            for first in range(0, len(waiting[window]), most):
                rows = waiting[window][first : first + most]
                with torch.no_grad():
                    found, scores = self._search(
                        [heard[row] for row in rows],
                        [prefixes[row] for row in rows],
                        [windows[row] for row in rows],
                    )
                for place, row in enumerate(rows):
                    results[row] = found[place]
                    scant = max(0, len(heard[row]) - self.scant_text[0]) // self.scant_text[1]
                    is_unsure = len(heard[row]) <= self.unsure_text[0] and scores[place] < self.unsure_text[1]
                    is_doubted = self.cached_padding and (len(found[place][0]) <= scant or is_unsure)
                    if (found[place][1] != "" or is_doubted) and window < full:
                        windows[row] = full
                        waiting[full].append(row)
        return results

    def _window(self, samples: int) -> int:
        for longest, window in self.windows:
            if samples <= longest:
                return window
        return 0

    def _encode(self, clips: list[Tensor], windows: list[int]) -> tuple[list[Tensor], Tensor]:
        alone = [
            self.encoder(functional.pad(clip, [0, max(0, windows[row] - len(clip))])[None])
            for row, clip in enumerate(clips)
        ]
        frames = [tensors[0].shape[2] for tensors in alone]
        memory: list[Tensor] = []
        for index in range(len(alone[0])):
            parts = [tensors[index] for tensors in alone]
            memory.append(
                torch.cat([functional.pad(part, [0, 0, 0, max(frames) - part.shape[2]]) for part in parts])
            )
        return memory, torch.tensor(frames)

    def _search(
        self, clips: list[Tensor], prefixes: list[list[int]], windows: list[int]
    ) -> tuple[list[tuple[list[int], str, list[int], Tensor]], list[float]]:
        """What `decode` gives, and the log-probability of each clip's tokens."""
        memory, frames = self._encode(clips, windows)
        past = [tensor[:, :, :0] for tensor in memory]
        prefix = torch.tensor(prefixes)
        if bool((prefix == self.detect).any()):
            chances = self.step(prefix[:, :1], past, memory, frames)[0].index_select(1, self.languages)
            prefix = torch.where(prefix == self.detect, self.languages[chances.argmax(1)][:, None], prefix)

        limits = [int((self.limits <= len(clip)).sum()) for clip in clips]
        written = [torch.jit.annotate(list[int], []) for _ in clips]
        stopped, scores = ["" for _ in clips], [0.0 for _ in clips]
        live = list(range(len(clips)))
        outputs = self.step(prefix, past, memory, frames)
        first_logits = outputs[0]
        logits = first_logits.index_fill(1, self.suppressed_first, float("-inf"))
        while len(live) > 0:
            best = logits.index_fill_(1, self.suppressed, float("-inf")).argmax(1)
            going: list[int] = []
            for place, row in enumerate(live):
                if int(best[place]) != self.end:
                    written[row].append(int(best[place]))
                    if len(clips[row]) <= self.unsure_text[0]:  # no other clip's is needed
                        scores[row] += float(logits[place].log_softmax(0).max())
                    cut = loop_start(written[row], self.loop[0], self.loop[1], self.loop[2])
                    if cut >= 0:
                        written[row], stopped[row] = written[row][:cut], "loop"
                    elif len(written[row]) >= limits[row]:
                        stopped[row] = "length"
                    else:
                        going.append(place)
            past = outputs[1:]
            if len(going) < len(live):
                kept = torch.tensor(going, dtype=torch.long)
                past, memory = [tensor[kept] for tensor in past], [tensor[kept] for tensor in memory]
                best, frames, live = best[kept], frames[kept], [live[place] for place in going]
            if len(live) > 0:
                outputs = self.step(best[:, None], past, memory, frames)
                logits = outputs[0]
        used: list[list[int]] = prefix.tolist()
        return [
            (self.speller(written[row]), stopped[row], used[row], first_logits[row])
            for row in range(len(clips))
        ], scores


class ClassifierProgram(nn.Module):
    labels: list[str]
    single_types: list[int]

    def __init__(self, exportable: Classify, network: nn.Module) -> None:
        """`network` takes token ids, a mask and token types, whether or not the model reads the types."""
        super().__init__()
        self.network, self.pads, self.limit = network, exportable.rules.pads, exportable.rules.limit or 0
        self.labels = [str(label) for label in exportable.traits.labels]
        types = exportable.example.get("token_type_ids", torch.zeros(1, 3, dtype=torch.long))[0]
        self.single_types = types[[0, 1, -1]].tolist()  # a single text's first, inner and last token

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None
    ) -> Tensor:
        """(rows, tokens) each -> (rows, classes) logits. Only pairs of texts need `token_type_ids`."""
        if input_ids.dim() != 2 or input_ids.shape != attention_mask.shape:
            raise ValueError(
                f"The token ids have the shape {input_ids.shape} and the mask {attention_mask.shape}. "
                + "Both must be (rows, tokens)."
            )
        if self.limit > 0 and input_ids.shape[1] > self.limit:
            raise ValueError(
                f"The text is too long: it has {input_ids.shape[1]} tokens, and this model reads at most "
                + f"{self.limit}."
            )
        ids, mask = input_ids.long(), attention_mask.long()
        if token_type_ids is None:
            counted = mask.cumsum(1)
            types = torch.where(counted == 1, self.single_types[0], self.single_types[1])
            token_type_ids = torch.where(counted == counted[:, -1:], self.single_types[2], types) * mask
        with torch.no_grad():
            if self.pads:
                logits = self.network(ids, mask, token_type_ids.long())
            else:
                rows = torch.stack([ids, mask, token_type_ids.long()], 1).unbind()
                alone = [row[:, row[1] != 0] for row in rows]
                logits = torch.cat([self.network(row[:1], row[1:2], row[2:]) for row in alone])
        return logits
