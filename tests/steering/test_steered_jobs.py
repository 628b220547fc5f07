"""--hotwords, --prompt and --lm as users give them."""

import gzip
import json
import shutil
from string import ascii_lowercase

import pytest
import torch
from support.ctc import save_ctc
from support.exports import save_brief_whisper
from support.speech import babble, write_manifest

import eartune
from eartune.data.example import Example
from eartune.families.predictor import Input
from eartune.families.registry import load_family
from eartune.inference.ngram_source import fusion_of
from eartune.options import DecodeOptions, LoadOptions

SENTENCES = ["We left the harbour at dawn.", "The rain came, and we left.", "It's 'over' there"]
ARPA = (
    "\\data\\\nngram 1=26\n\n\\1-grams:\n"
    + "".join(f"-0.1\t{each}\n" for each in ascii_lowercase)
    + "\n\\end\\\n"
)


@pytest.fixture(scope="module")
def ctc(tiny):
    return eartune.load(tiny(save_ctc))


def heard(model, **keywords):
    return model.transcribe(babble(1.0), sampling_rate=16_000, **keywords)


def test_every_kind_of_text_gives_one_model(tmp_path):
    (tmp_path / "lines.txt").write_text("\r\n".join(SENTENCES).upper(), "utf-16")
    (tmp_path / "prose.txt.gz").write_bytes(gzip.compress(" ".join(SENTENCES).encode()))
    (tmp_path / "documents").mkdir()
    for number, sentence in enumerate(SENTENCES):
        (tmp_path / "documents" / f"{number}.md").write_text(sentence)
    (tmp_path / "documents" / ".git").mkdir()
    (tmp_path / "documents" / ".git" / "HEAD").write_text("ref: main")
    (tmp_path / "documents" / "logo.png").write_bytes(b"\x89PNG")
    (tmp_path / "train.en").write_text("\n".join(SENTENCES))
    cues = (f"00:00:0{at},000 --> 00:00:0{at},900\n{text}\n" for at, text in enumerate(SENTENCES))
    (tmp_path / "film.srt").write_text("\n".join(cues))
    rows = [f'gone-{number}.wav,"{text}",train' for number, text in enumerate(SENTENCES)]
    (tmp_path / "rows.csv").write_text("\n".join(["audio,sentence,split", *rows, "x.wav,held out,test"]))
    probe = [["we", "left", "the", "rain"], ["it's", "over"]]
    expected = fusion_of(SENTENCES).model.perplexity(probe)
    for source in tmp_path.iterdir():
        assert fusion_of(source).model.perplexity(probe) == expected, source
    assert fusion_of(SENTENCES[:2]).model.perplexity(probe) != expected


def test_an_arpa_file_or_a_mistyped_name_is_never_taken_for_sentences(tmp_path):
    (tmp_path / "lm.arpa").write_text(ARPA)
    assert fusion_of(tmp_path).model.order == 1
    (tmp_path / "cut.arpa").write_text(ARPA[20:])
    for given, cause in [
        (tmp_path / "cut.arpa", "not an ARPA file"),
        (tmp_path, "cannot be mixed"),
        (["absent.txt"], "no such file"),
    ]:
        with pytest.raises(eartune.DataError, match=cause):
            fusion_of(given)


def test_a_changed_file_is_read_again(tmp_path):
    (tmp_path / "a.txt").write_text("one")
    assert fusion_of(tmp_path / "a.txt") is fusion_of(tmp_path / "a.txt")
    (tmp_path / "a.txt").write_text("three")
    assert list(fusion_of(tmp_path / "a.txt").model.words) == ["three"]


def test_an_arpa_file_steers_a_model_of_another_case(ctc, tmp_path):
    (tmp_path / "lm.gz").write_bytes(gzip.compress(ARPA.encode()))
    found = heard(ctc, lm=tmp_path / "lm.gz", lm_weight=3, words=True)
    assert {len(word.word) for word in found.words} == {1} and max(map(len, heard(ctc).text.split())) > 1
    assert all(0 <= word.start < word.end <= 1 for word in found.words)


def test_a_checkpoint_brings_its_own_model(ctc, tiny, tmp_path, caplog):
    caplog.set_level("INFO")
    own = shutil.copytree(tiny(save_ctc), tmp_path / "model") / "language_model"
    own.mkdir()
    (own / "5gram.arpa").write_text(ARPA)
    (own / "attrs.json").write_text(json.dumps({"alpha": 3, "beta": 1.5, "score_boundary": True}))
    model = eartune.load(own.parent)
    assert heard(model).text == heard(ctc, lm=own / "5gram.arpa", lm_weight=3, word_bonus=1.5).text
    assert heard(model, lm="none").text == heard(ctc).text != heard(model).text
    assert "own n-gram model, 5gram.arpa" in caplog.text


def test_scoring_the_models_own_text_brings_a_warning(tiny, tmp_path, cli):
    data = write_manifest(tmp_path, rows=3)
    (tmp_path / "other.txt").write_text("\n".join(SENTENCES))
    own = cli("evaluate", tiny(save_ctc), data, "--lm", data, "--beams", 2)
    other = cli("evaluate", tiny(save_ctc), data, "--lm", tmp_path / "other.txt", "--beams", 2)
    assert (own.code, other.code) == (0, 0)
    assert "3 of the 3 transcripts" in " ".join(own.err.split()) and "transcripts are in" not in other.err


def test_tuning_finds_the_weight_that_the_validation_rows_want(ctc, tmp_path, caplog):
    caplog.set_level("INFO")
    (tmp_path / "lm.arpa").write_text(ARPA)
    asked = {"lm": tmp_path / "lm.arpa", "word_bonus": 0, "beams": 4}
    wanted = heard(ctc, lm_weight=0, **asked).text
    rows = [{"audio": {"array": babble(1.0), "sampling_rate": 16_000}, "text": wanted}]
    assert heard(ctc, lm_tune=rows, **asked).text == wanted != heard(ctc, **asked).text
    assert "--lm-weight 0 --word-bonus 0 does best" in caplog.text


def test_an_entry_that_cannot_be_spelt_is_named_once(ctc, caplog):
    for _ in range(2):
        heard(ctc, hotwords=["Zoë", "B12", "東京"])
    assert caplog.text.count("'B12', '東京'") == 1 and "Zoë" not in caplog.text


def test_options_that_cannot_work_are_refused(ctc, tiny):
    whisper = eartune.load(tiny(save_brief_whisper))
    for model, keywords, cause in [
        (ctc, {"prompt": "hello"}, "--prompt does not apply to this CTC model"),
        (whisper, {"lm": "absent.txt"}, "--lm does not apply to this Whisper model"),
        (ctc, {"lm_weight": 1}, "Give one with --lm"),
        (ctc, {"lm": "absent.txt"}, "no such file"),
        (ctc, {"lm": ["?", ""]}, "holds no words"),
        (whisper, {"prompt": ["one", "two"]}, "Give one text"),
        (whisper, {"prompt": "caf\udce9"}, "not valid Unicode"),
        (whisper, {"prompt": "word " * 500}, "tokens, and Whisper takes"),
    ]:
        with pytest.raises(eartune.EartuneError, match=cause):
            heard(model, **keywords)


def test_a_prompt_gives_the_scores_that_transformers_gives(tiny):
    family = load_family(tiny(save_brief_whisper), LoadOptions())
    clip, tokenizer = babble(1.0), family.processor.tokenizer
    features = family.processor.feature_extractor(clip, sampling_rate=16_000, return_tensors="pt")

    def ours(prompt):
        options = DecodeOptions(language="de", window="full", logits=True, prompt=prompt)
        return torch.tensor(family.predict([Input(Example(), clip)], options)[0].logits)

    ids = [*tokenizer.get_prompt_ids("the harbour"), *family.prompts.prefix("de", "transcribe")]
    stock = family.model(features.input_features, decoder_input_ids=torch.tensor([ids])).logits[0, -1]
    assert torch.allclose(ours("the harbour"), stock, atol=1e-3)
    assert not torch.allclose(ours(None), stock, atol=1e-3)
