"""Cached decoding, its guards, and the window that a clip is decoded in."""

import math

import numpy as np
import pytest
import torch
import transformers
from support.speech import babble, write_manifest
from support.whisper import save_whisper

import eartune
from eartune.data.example import Example
from eartune.decoding.hypothesis import loop_start
from eartune.decoding.search import search
from eartune.families.predictor import Input
from eartune.families.registry import load_family
from eartune.families.whisper.languages import language_code
from eartune.families.whisper.windows import decoding_window
from eartune.models.batch import padded_labels
from eartune.options import DecodeOptions, LoadOptions


class Table:
    """A decoder whose next-token probabilities depend on the last token. Token 0 ends the text."""

    def __init__(self, rows):
        self.logits = torch.tensor(rows).log()

    def step(self, tokens):
        return self.logits[tokens[:, -1]]

    def keep(self, rows):
        pass


def test_greedy_decoding_equals_generate(tiny):
    family = load_family(tiny(save_whisper), LoadOptions())
    clips = [babble(1.0, seed) for seed in range(3)]
    features = family.processor.feature_extractor(
        clips, sampling_rate=16_000, return_tensors="pt"
    ).input_features
    inputs = family.network.inputs_of({"input_features": features})
    found = family.predict(inputs, DecodeOptions(language="de", window="full", logits=True))
    ours = padded_labels([row.tokens for row in found])[:, 4:14]

    def stock(language):
        suppressed = family.prompts.suppression.always
        return family.model.generate(
            features, language=language, max_new_tokens=10, suppress_tokens=suppressed
        )

    kept = ours >= 0
    assert kept.sum() > 20 and torch.equal(ours[kept], stock("de")[kept])
    assert not torch.equal(ours[kept], stock("ja")[kept])


@pytest.mark.parametrize("beams", [1, 3])
def test_alone_equals_batched(tiny, beams):
    family = load_family(tiny(save_whisper), LoadOptions())
    family.prompts.fitted = (1.0, 4.0)
    inputs = [
        Input(Example(language=language), babble(seconds, seed))
        for seed, (seconds, language) in enumerate([(0.2, "de"), (0.4, None), (0.7, "fr"), (0.3, "de")])
    ]
    options = DecodeOptions(beams=beams)
    together = [prediction.text for prediction in family.predict(inputs, options)]
    assert together == [family.predict([one], options)[0].text for one in inputs]
    assert len(set(together)) > 1


def test_a_loop_and_the_length_limit_stop_decoding():
    cycle = Table([[1, 0, 0], [0.1, 0, 0.9], [0.1, 0.9, 0]])
    looped, cut = search(cycle, [[1], [1]], 0, [400, 5], DecodeOptions())
    assert (looped.tokens, looped.stopped) == ([2, 1], "loop")
    assert (cut.tokens, cut.stopped) == ([2, 1, 2, 1, 2], "length")
    assert loop_start([7] * 10) == loop_start([1, 2, 3] * 5) == -1  # "no, no, no" is speech


def test_beams_find_the_likelier_text_that_greedy_misses():
    table = Table([[1, 0, 0, 0], [0, 0, 0.55, 0.45], [0.4, 0.3, 0.15, 0.15], [1, 0, 0, 0]])
    (greedy,), (beamed,) = (search(table, [[1]], 0, [9], DecodeOptions(beams=beams)) for beams in (1, 2))
    assert (greedy.tokens, beamed.tokens) == ([2], [3])
    assert math.exp(sum(beamed.log_probabilities)) == pytest.approx(0.45)


def test_fitted_windows_are_used_only_within_what_was_trained(tiny):
    assert decoding_window(3.0, "cached", None) == 3.5
    assert [decoding_window(seconds, "fitted", (3.1, 8.2)) for seconds in (0.5, 3.4, 3.6, 8.4, 12)] == [
        3,
        4,
        5,
        9,
        30,
    ]
    assert decoding_window(3.0, "full", (3.1, 8.2)) == 30
    with pytest.raises(eartune.OptionError, match="trained on fitted windows"):
        eartune.transcribe(tiny(save_whisper), (babble(1.0), 16_000), window="fitted")


@pytest.mark.parametrize("name", ["German", "de", "de-DE", "de_AT", "DE", "deu", "<|de|>"])
def test_a_language_is_understood_as_people_write_it(name):
    assert language_code(name) == "de"


@pytest.fixture
def train(tiny, tmp_path):
    def call(language, english_only=False, **options):
        model = tiny(save_whisper, english_only=english_only)
        data = write_manifest(tmp_path, 4)
        return eartune.train(
            data, tmp_path / "run", model=model, language=language, no_eval=True, **options
        ).model

    return call


def test_language_task_and_windows_travel_with_a_stock_model(train):
    folder = train("German", task="translate", max_steps=20, window="fitted")
    stock = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    assert (stock.generation_config.language, stock.generation_config.task) == ("de", "translate")
    assert stock.model.encoder.embed_positions.weight.shape[0] == 1500
    assert (folder / "preprocessor_config.json").is_file() and (folder / "tokenizer.json").is_file()
    reloaded = load_family(folder, LoadOptions())
    assert (reloaded.traits.language, reloaded.traits.task) == ("de", "translate")
    assert reloaded.prompts.fitted


def test_a_language_that_whisper_lacks_gets_a_recorded_stand_in(train, tiny, caplog):
    reloaded = load_family(train("Luganda", max_steps=1, window="fitted"), LoadOptions())
    stand_in = reloaded.prompts.stand_ins["lg"]
    assert "stands in" in caplog.text and reloaded.model.generation_config.language == stand_in
    assert reloaded.prompts.prefix_of(Example(language="Luganda")) == reloaded.prompts.prefix(
        stand_in, "transcribe"
    )
    assert len(reloaded.processor.tokenizer) == len(
        load_family(tiny(save_whisper), LoadOptions()).processor.tokenizer
    )
    assert reloaded.prompts.fitted is None  # one step teaches no new window


def test_impossible_languages_are_refused(train):
    with pytest.raises(eartune.OptionError, match="Did you mean German"):
        train("Germann")
    with pytest.raises(eartune.OptionError, match="only English"):
        train("de", english_only=True)


def test_silence_and_noise_give_no_text(tiny):
    model = eartune.load(tiny(save_whisper))
    noise = np.random.default_rng(0).normal(0, 0.05, 80_000)
    assert [model.transcribe(clip, sampling_rate=16_000).text for clip in (np.zeros(80_000), noise)] == [
        "",
        "",
    ]
    assert model.transcribe(babble(0.5), sampling_rate=16_000).text
