"""Transcribe audio files with the model beside this script: python run.py AUDIO..."""

import bisect
import itertools
import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import soundfile
import soxr

RATE = 16_000
DETECT = -1  # in the prefix, the place of a language that is to be detected
GRAPHS = {
    "frames-to-text": ["model"],
    "transduce": ["encoder", "predictor", "joint"],
    "encode-and-step": ["encoder", "decoder"],
}


class Model:
    def __init__(self, folder: Path) -> None:
        export = json.loads((folder / "export.json").read_text(encoding="utf-8"))
        self.traits, self.rules = export["traits"], export["rules"]
        self.vocabulary = json.loads((folder / "vocabulary.json").read_text(encoding="utf-8"))
        names = GRAPHS[export["kind"]]
        self.graphs = {name: onnxruntime.InferenceSession(folder / f"{name}.onnx") for name in names}

    def transcribe(self, samples: np.ndarray) -> str:
        """From one clip of float32 samples at 16 kHz."""
        if len(samples) > self.traits["max_seconds"] * RATE:
            raise ValueError(
                f"The audio is too long: this model hears {self.traits['max_seconds']:g} s at a time."
            )
        if len(samples) < round(self.traits["min_seconds"] * RATE) or not samples.any():
            return ""
        if "model" in self.graphs:
            path = self.hear("model", samples)["logits"][0].argmax(axis=1)
            return self.spell([token for token, _ in itertools.groupby(path) if token != self.rules["blank"]])
        if "joint" in self.graphs:
            return self.spell(self.transduce(self.hear("encoder", samples)["encoded"][0]))
        limit = bisect.bisect_right(self.rules["limits"], len(samples))
        windows = [size for longest, size in self.rules["windows"] if len(samples) <= longest] or [
            len(samples)
        ]
        start, step = self.rules["scant_text"]
        scant = max(0, len(samples) - start) // step
        longest, least = self.rules["unsure_text"]
        # A clip whose text loops, is next to nothing or is a doubtful lone word is heard again in the longest window.
        for window in sorted({windows[0], windows[-1]}):
            tokens, ended, score = self.decode(
                self.hear("encoder", np.pad(samples, (0, window - len(samples)))), limit
            )
            doubted = len(self.spell(tokens).encode()) <= scant or (len(samples) <= longest and score < least)
            if ended and not (doubted and self.rules["cached_padding"]):
                break
        return self.spell(tokens)

    def run(self, name: str, given: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        graph = self.graphs[name]
        found = graph.run(None, {entry.name: given[entry.name] for entry in graph.get_inputs()})
        return {entry.name: array for entry, array in zip(graph.get_outputs(), found, strict=True)}

    def hear(self, name: str, samples: np.ndarray) -> dict[str, np.ndarray]:
        return self.run(name, {"samples": samples[None], "lengths": np.array([len(samples)], np.int64)})

    def transduce(self, frames: np.ndarray) -> list[int]:
        """The most probable token at each step. A TDT also says how many frames to move on."""
        blank, durations = self.rules["blank"], self.rules["durations"]
        states = np.zeros((1, self.rules["state_width"]), np.float32)
        said = self.run("predictor", {"tokens": np.array([blank], np.int64), "states": states})
        tokens: list[int] = []
        frame = symbols = 0
        while frame < len(frames):
            logits = self.run("joint", {"encoded": frames[frame : frame + 1], **said})["logits"][0]
            size = len(logits) - len(durations)
            token, wait = int(logits[:size].argmax()), durations[logits[size:].argmax()] if durations else 0
            if token != blank:
                tokens.append(token)
                given = {"tokens": np.array([token], np.int64), "states": said["next_states"]}
                said, symbols = self.run("predictor", given), symbols + 1
            if wait or token == blank or symbols == self.rules["most_symbols"]:
                frame, symbols = frame + max(1, wait), 0
        return tokens

    def decode(self, encoded: dict[str, np.ndarray], limit: int) -> tuple[list[int], bool, float]:
        """The most probable token at each step, whether the text ended by itself, and its log-probability."""
        rules = self.rules
        past = {
            name.replace("memory", "past"): array[:, :, :0] for name, array in encoded.items() if "." in name
        }

        def step(tokens: list[int]) -> dict[str, np.ndarray]:
            return self.run("decoder", {"tokens": np.array([tokens], np.int64), **past, **encoded})

        new = list(rules["prefix"])
        if DETECT in new:
            chances = step(new[:1])["logits"][0, rules["languages"]]
            new[new.index(DETECT)] = rules["languages"][chances.argmax()]
        tokens: list[int] = []
        score = 0.0
        while len(tokens) < limit:
            found = step(new)
            past = {name: found[name.replace("past", "present")] for name in past}
            logits = found["logits"][0]
            logits[rules["suppressed"] + ([] if tokens else rules["suppressed_first"])] = -np.inf
            new = [int(logits.argmax())]
            if new == [rules["end"]]:
                return tokens, True, score
            tokens += new
            score -= float(np.log(np.exp(logits - logits.max()).sum()))
            longest_phrase, repeats, least = rules["loop"]
            for period in range(1, longest_phrase + 1):
                span = max(least, period * repeats)
                if len(tokens) >= span and tokens[-span:-period] == tokens[period - span :]:
                    return tokens[: len(tokens) - span + period], False, score
        return tokens, False, score

    def spell(self, tokens: list[int]) -> str:
        data = b""
        for token in tokens:
            piece = self.vocabulary["pieces"][token]
            piece = piece if data else self.vocabulary["openings"].get(str(token), piece)
            data += piece.encode() if isinstance(piece, str) else bytes(piece)  # part of a character
        text = data.decode(errors="replace")
        for old, new in self.vocabulary["replacements"]:
            text = text.replace(old, new)
        return " ".join(text.split()) if self.vocabulary["single_spaces"] else text.strip()


def read(path: str) -> np.ndarray:
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    mono = samples.mean(axis=1)
    return mono if rate == RATE else soxr.resample(mono, rate, RATE)


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(__doc__)
    model = Model(Path(__file__).parent)
    for path in sys.argv[1:]:
        try:
            text = model.transcribe(read(path))
        except (ValueError, soundfile.SoundFileError) as error:
            sys.exit(f"{path}: {error}")
        sys.stdout.buffer.write(f"{' '.join(text.splitlines())}\n".encode())
