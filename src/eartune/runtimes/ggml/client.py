"""Stock whisper.cpp on an export's folder, through the folder's script, to find settings that suit it."""

from collections.abc import Iterator
from pathlib import Path

import torch
from tokenizers import Tokenizer

from eartune.data.example import Example
from eartune.families.exportable import NamesLanguage
from eartune.families.predictor import Predictor
from eartune.options import DecodeOptions, Seconds
from eartune.runtimes.manifest import Manifest
from eartune.runtimes.running import Scripted

SETTINGS_FILE = "whisper_cpp.json"
MOST_TOKENS = 220  # that whisper.cpp writes for one window
ADVICE = (
    "It hears a long recording 30 s at a time: run this export with eartune, or train again with "
    "--window full or with --keep on long recordings."
)
TOKEN_ADVICE = "Leave its timestamps on, with which it goes on from where it stopped."
# Its `suppress_nst` rules out all of these or none, alone and after a space, and the last two only after one.
NON_SPEECH = [
    *'"#()*+/:;<=>@[\\]^_`{|}~「」『』♩♪♫♬♭♮♯',
    *["<<", ">>", "<<<", ">>>", "--", "---", "-(", "-[", "('", '("', "((", "))", "(((", ")))"],
    *["[[", "]]", "{{", "}}", "♪♪", "♪♪♪", " -", " '"],
]


def most_tokens(seconds: Seconds) -> int:
    return MOST_TOKENS


def search_settings(folder: Path, manifest: Manifest) -> dict[str, object]:
    """Those that bring whisper.cpp's search closest to the source's."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    spelt = tokenizer.encode_batch(
        [space + sign for sign in NON_SPEECH for space in ("", " ")], add_special_tokens=False
    )
    signs = {each.ids[0] for each in spelt if len(each.ids) == 1}
    return {
        "suppress_nst": signs <= set(manifest.rules["suppressed"]),  # or it was taught one of them
        "suppress_blank": manifest.rules["end"] in manifest.rules["suppressed_first"],
        "temperature_inc": 0.0,
        "no_speech_thold": 1.0,
    }


def candidate_settings(folder: Path, manifest: Manifest) -> list[dict[str, object]]:
    """Fields of `whisper_full_params`, the likeliest to suit a recording of any length first."""
    reader = manifest.reader(folder)
    assert isinstance(reader, NamesLanguage)
    named = reader.language_and_task(Example(), DecodeOptions())
    common = {
        "language": named["language"] or "",  # which is detected
        "translate": named["task"] == "translate",
        **search_settings(folder, manifest),
        "n_max_text_ctx": 0,  # a mistake in one window is not carried into the next
    }
    return [{**common, "no_timestamps": each} for each in (False, True)]


def candidates(folder: Path, manifest: Manifest) -> Iterator[tuple[dict[str, object], Predictor]]:
    from eartune.runtimes.scripts.ggml_speech import Model

    for settings in candidate_settings(folder, manifest):
        model = Model(folder, {**settings, "n_threads": torch.get_num_threads()})
        yield settings, Scripted(manifest.traits, manifest.reader(folder), model)
