import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from support.speech import babble, write_manifest
from support.whisper import save_whisper, whisper_tokenizer

import eartune
from eartune.data.example import Example
from eartune.data.plan import Unit
from eartune.families.registry import load_family
from eartune.families.whisper.languages import language_code
from eartune.families.whisper.targets import target_tokens
from eartune.options import LoadOptions

AUDIO = (babble(1.0), 16_000)


def edit(path, **values):
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


def forced(language, task):
    names = [f"<|{name}|>" for name in (language, task, "notimestamps")]
    return list(enumerate(whisper_tokenizer().convert_tokens_to_ids(names), 1))


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny(save_whisper), tmp_path / "model")


def own_prompts(folder):
    return load_family(folder, LoadOptions()).prompts


def test_forced_decoder_ids_give_the_prefix_that_transformers_uses(folder):
    def stock_prefix():
        model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
        output = model.generate(torch.zeros(1, 80, 3000), max_new_tokens=1, return_dict_in_generate=True)
        return output.sequences[0, :4].tolist()

    edit(folder / "generation_config.json", forced_decoder_ids=forced("hi", "translate"))
    prompts = own_prompts(folder)
    assert prompts.prefix_of(Example()) == stock_prefix() == prompts.prefix("hi", "translate")
    edit(folder / "generation_config.json", language="de")
    assert own_prompts(folder).prefix_of(Example()) == stock_prefix() == prompts.prefix("de", "transcribe")


@pytest.mark.parametrize("has_generation_config", [True, False])
def test_forced_decoder_ids_in_an_old_config_count_unless_they_are_the_stock_ones(
    folder, has_generation_config, monkeypatch
):
    monkeypatch.setattr("eartune.families.whisper.prompts.MULTILINGUAL_VOCABULARY", 0)
    if not has_generation_config:
        (folder / "generation_config.json").unlink()
    edit(folder / "config.json", forced_decoder_ids=forced("hi", "translate"))
    prompts = own_prompts(folder)
    assert (prompts.language, prompts.task) == ("hi", "translate")
    edit(folder / "config.json", forced_decoder_ids=forced("en", "transcribe"))
    assert own_prompts(folder).language is None


def test_a_model_for_twi_says_so_and_takes_any_of_its_names(tiny, tmp_path):
    data = write_manifest(tmp_path, 2)
    options = {"no_eval": True, "max_steps": 1, "window": "fitted", "style": "learn"}
    folder = eartune.train(data, tmp_path / "run", model=tiny(save_whisper), language="tw", **options).model
    stand_in = json.loads((folder / "generation_config.json").read_text())["language"]
    model = eartune.load(folder)
    said = [model.transcribe(AUDIO, language=name).language for name in (None, "tw", "Twi", "tw-GH")]
    assert said == ["tw"] * 4 != [stand_in] * 4
    # Earlier releases recorded the name as it was typed.
    record = json.loads((folder / "config.json").read_text())["eartune"]
    edit(folder / "config.json", eartune=record | {"stand_ins": {"twi": stand_in}})
    assert own_prompts(folder).language == "tw"
    again = eartune.train(data, tmp_path / "again", model=folder, language=stand_in, **options).model
    assert own_prompts(again).language == stand_in


def test_names_of_languages_that_whisper_lacks():
    names = ["Kinyarwanda", "kin", "rw-RW", "Luganda", "Ganda", "Swiss German", "Ewe", "русский", "My Own"]
    assert list(map(language_code, names)) == ["rw", "rw", "rw", "lg", "lg", "gsw", "ee", "ru", "my own"]


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize(
    ("texts", "separator"),
    [
        (["We left.", "It rained."], " "),
        (["Բարեւ ձեզ։", "Ինչպես եք"], " "),
        (["আমি ভাত খাই।", "তুমি যাও"], " "),
        (["నేను వచ్చాను", "నువ్వు రా"], " "),
        (["วันนี้ฝนตก", "ฉันอยู่บ้าน"], " "),
        (["비가 와요.", "집에 가요"], " "),
        (["今天下雨。", "我们在家"], ""),
        (["他说“好”", "“走吧”"], ""),
        (["雨です。", "3時に帰る"], ""),
        (["答案是3", "4个人"], " "),
    ],
)
def test_packed_sentences_get_their_scripts_separator(tiny, texts, separator, timed):
    prompts = own_prompts(tiny(save_whisper))
    rows = tuple(Example(text, seconds=1.0, language="en") for text in [texts[0], "", texts[1]])
    unit = Unit(rows, 3.0, starts=tuple(np.arange(3.0)) if timed else None)
    decoded = whisper_tokenizer().decode(target_tokens(unit, prompts), skip_special_tokens=True)
    assert decoded.strip() == separator.join(texts)
