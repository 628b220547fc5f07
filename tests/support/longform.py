"""Stand-ins whose right answer is known exactly: a listener that knows every word, and ideal CTC frames."""

import string

import numpy as np

from eartune.audio.clip import ArrayClip, FileClip
from eartune.audio.decode import load
from eartune.data.example import Example
from eartune.families.predictor import Traits
from eartune.longform.alignment.frames import frames_of
from eartune.longform.joining import Part
from eartune.longform.voice import runs_of
from eartune.prediction import Prediction, Word
from eartune.sample import FOLDER

RATE = 16_000


def sentence(number):
    """One of the packaged sample's clips of synthetic speech."""
    return load(
        FileClip(str(FOLDER / (FOLDER / "test.csv").read_text().splitlines()[1 + number].split(",")[0]))
    )


# Told apart by their lengths. The offset leaves no sample at exactly zero.
SOUNDS = [sentence(number)[RATE // 2 :][: 8000 + 160 * number] + 1e-6 for number in range(12)]


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def noise(seconds, slope=0.0, level=0.05, seed=0):
    """White for a slope of 0, pink for 0.5 and brown for 1."""
    size = round(seconds * RATE)
    spectrum = np.fft.rfft(np.random.default_rng(seed).standard_normal(size))
    shaped = np.fft.irfft(spectrum / np.maximum(np.fft.rfftfreq(size, 1 / RATE), 20) ** slope, size)
    return (level * shaped / shaped.std()).astype(np.float32)


def talk(seconds, seed=0):
    """Samples with digital silence between words, and the words that `Listener` should hear in them."""
    rng, parts, words, size = np.random.default_rng(seed), [], [], 0
    while size < seconds * RATE:
        number = rng.integers(len(SOUNDS))
        parts += [SOUNDS[number], silence(rng.choice([0.05, 0.1, 0.5, 0.8]))]
        words.append(f"w{number}")
        size += len(parts[-2]) + len(parts[-1])
    return np.concatenate(parts), words


def example(samples):
    return Example(audio=ArrayClip(samples, RATE), seconds=len(samples) / RATE)


class Listener:
    """Names each of SOUNDS that it is given whole, and calls any other sound `broken`."""

    def __init__(self, most_rows=None, loops_after=None, **traits):
        self.on_gpu = False
        self.traits = Traits("listener", "speech", **{"times_words": True} | traits)
        self.most_rows, self.loops_after, self.batches = most_rows, loops_after, []

    def input_faults(self, example, options):
        return iter(())

    def predict(self, inputs, options):
        if self.most_rows is not None and len(inputs) > self.most_rows:
            raise RuntimeError("CUDA out of memory")
        self.batches.append([len(given.samples) / RATE for given in inputs])
        return [self._hear(given.samples, options) for given in inputs]

    def _hear(self, samples, options):
        names = {len(sound): f"w{number}" for number, sound in enumerate(SOUNDS)}
        loops = self.loops_after is not None and len(samples) > self.loops_after * RATE
        words = tuple(
            Word(
                names.get(end - start, "broken"), 0.9, *((start / RATE, end / RATE) if options.words else ())
            )
            for start, end in runs_of(samples != 0)[: 1 if loops else None]
        )
        return Prediction(" ".join(word.word for word in words), words, stopped="loop" if loops else None)


class Alphabet:
    blank_id, delimiter_id, frame_seconds = 0, 1, 0.02

    def __init__(self, letters=string.ascii_uppercase):
        self.symbols = "_ " + letters

    wildcard_id = None

    def letter_logits(self, prediction, offset):
        return prediction.logits

    def spell(self, text, language=None):
        return [self.symbols.index(letter) for letter in text.upper() if letter in self.symbols[1:]]


def read_aloud(text, errors=0.0, alphabet=None):
    """The frames of a model that mishears this share of letters, each word's true times, and the length."""
    alphabet, rng, best, times = alphabet or Alphabet(), np.random.default_rng(0), [0] * 20, []
    for word in text.split():
        start = len(best)
        for letter in alphabet.spell(word):
            best += [rng.integers(2, len(alphabet.symbols)) if rng.random() < errors else letter, 0, 0]
        times.append((start * 0.02, (len(best) - 2) * 0.02))
        best += [1, 0] + [0] * 30 * word.endswith((".", ","))
    logits = 10 * np.eye(len(alphabet.symbols), dtype=np.float32)[best]
    seconds = len(best) * 0.02
    return frames_of([Part(0, 0, seconds, Prediction(logits=logits))], alphabet), times, seconds


def prose(words, seed=0):
    """Sentences of made-up words, with capitals and full stops."""
    rng = np.random.default_rng(seed)
    made = ["".join(rng.choice(list("etaoinshrdlucm"), rng.integers(2, 8))) for _ in range(words)]
    return " ".join(" ".join(made[at : at + 10]).capitalize() + "." for at in range(0, words, 10))
