"""Joining an encoder to a text model, and adopting a user's own joined model."""

import json
import logging

import pytest
import torch
import transformers
from support.ctc import inputs, items, save_ctc
from support.encoder_decoder import save_encoder_decoder, save_text_model

from eartune.errors import ModelError
from eartune.families.encoder_decoder.family import EncoderDecoderFamily
from eartune.families.registry import load_family
from eartune.models.frames import Frames
from eartune.models.source import Processor
from eartune.options import DecodeOptions, LoadOptions, TrainSettings
from eartune.training.trainable import Trainable

CPU = torch.device("cpu")
every_decoder = pytest.mark.parametrize("decoder", ["bert", "roberta", "gpt2", "bart"])


def joined(tiny, decoder="bert", architecture="wav2vec2", **options):
    options = LoadOptions(device="cpu", decoder=str(tiny(save_text_model, decoder=decoder)), **options)
    return load_family(tiny(save_ctc, architecture=architecture), options)


def training(family, **keywords):
    settings = TrainSettings(**keywords)
    family.learner.prepare([item.unit.example for item in items()], settings, 10)
    trainable = Trainable(family, settings)
    family.network.train()
    return trainable


@every_decoder
def test_both_halves_keep_their_pretrained_weights(tiny, decoder):
    family = joined(tiny, decoder)
    speech = transformers.AutoModel.from_pretrained(tiny(save_ctc, architecture="wav2vec2"))
    torch.testing.assert_close(family.model.encoder.state_dict(), speech.state_dict(), rtol=0, atol=0)
    text, own = (
        transformers.AutoModel.from_pretrained(tiny(save_text_model, decoder=decoder)),
        family.model.decoder,
    )
    weights = text.state_dict()
    for name, value in own.base_model.state_dict().items():
        assert torch.equal(value, weights[name]) if name in weights else "cross" in name
    assert own.get_output_embeddings().weight is own.get_input_embeddings().weight


@every_decoder
def test_the_saved_folder_works_in_plain_transformers(tiny, tmp_path, decoder, caplog):
    caplog.set_level(logging.INFO, "eartune")
    family = joined(tiny, decoder, length_adapter=decoder == "bert")
    assert not family.learner.can_score([])
    training(family)
    assert "cross-attention starts untrained" in caplog.text
    family.network.eval()
    family.save(tmp_path)

    tokenizer = transformers.AutoProcessor.from_pretrained(tmp_path).tokenizer
    start, end = tokenizer("").input_ids or [tokenizer.eos_token_id] * 2
    for name in ("config.json", "generation_config.json"):
        saved = json.loads((tmp_path / name).read_text())
        ids = saved["decoder_start_token_id"], saved["eos_token_id"], saved["pad_token_id"]
        assert ids == (start, end, tokenizer.pad_token_id)

    family.tokens.room = 8
    (row,) = inputs([1.0])
    text = family.predict([row], DecodeOptions())[0].text
    assert text
    plain = transformers.pipeline("automatic-speech-recognition", str(tmp_path), device="cpu")
    found = plain(row.samples, generate_kwargs={"num_beams": 1, "max_new_tokens": 8})
    assert found["text"].split() == text.split()


@every_decoder
@pytest.mark.parametrize("lora", [False, True])
def test_a_frozen_encoder_leaves_adapter_and_cross_attention_to_train(tiny, decoder, lora):
    family = joined(tiny, decoder, length_adapter=True)
    weights = training(family, freeze="encoder", lora=lora, lora_rank=2, dropout=0.0).parameters
    family.network.enable_gradient_checkpointing()
    batch = family.learner.collate(items(), CPU)
    with torch.no_grad():
        encoded = family.network.encode_frozen(batch)
    total = family.learner.loss(batch, encoded).total
    total.backward()
    assert family.learner.loss(batch).total.item() == pytest.approx(
        total.item(), rel=1e-6
    )  # so nothing drops out
    assert [name for name, weight in weights.items() if weight.grad is None] == []
    assert {name.split(".")[1] for name in weights if name.startswith("encoder.")} == {"adapter"}
    assert any("crossattention" in name or "encoder_attn" in name for name in weights)
    assert ("enc_to_dec_proj.weight" in weights) == (decoder == "gpt2")
    assert family.model.get_input_embeddings().weight.requires_grad != lora


def test_a_new_length_adapter_starts_as_an_average(tiny):
    encoder = joined(tiny, length_adapter=True).network.encoder
    steady = torch.randn(32).expand(1, 80, 32)
    shortened = encoder.shorten(Frames(steady, [80]))
    assert shortened.lengths == [10]
    torch.testing.assert_close(shortened.hidden[:, 1:], steady[:, :9])


@pytest.mark.parametrize("architecture", ["wavlm", "wav2vec2-bert"])
def test_other_encoders_take_a_length_adapter(tiny, architecture):
    family = joined(tiny, architecture=architecture, length_adapter=True)
    assert family.learner.loss(family.learner.collate(items(), CPU)).total.isfinite()
    assert family.network.encoder.frames(1.0) <= 25


def test_what_cannot_be_joined_is_refused(tiny, tmp_path):
    with pytest.raises(ModelError, match="no length adapter for a hubert"):
        joined(tiny, architecture="hubert", length_adapter=True)
    transformers.DistilBertConfig().save_pretrained(tmp_path)
    with pytest.raises(ModelError, match=r"distilbert model.*GPT-2"):
        load_family(tiny(save_ctc), LoadOptions(decoder=str(tmp_path)))
    with pytest.raises(ModelError, match="has a decoder of its own"):
        load_family(tiny(save_encoder_decoder), LoadOptions(decoder=str(tmp_path)))


@every_decoder
def test_joining_needs_no_weights_to_check_data(tiny, decoder):
    family = joined(tiny, decoder, weights=False, length_adapter=True)
    assert all(weight.is_meta for weight in family.model.parameters() if weight.ndim > 1)
    assert list(family.learner.faults(items()[0].unit.example, TrainSettings())) == []


def test_wrap_mends_the_ids_and_refuses_the_encoders_tokenizer(tiny):
    speech, text = tiny(save_ctc), tiny(save_text_model)
    model = transformers.SpeechEncoderDecoderModel.from_encoder_decoder_pretrained(str(speech), str(text))
    with pytest.raises(ModelError, match="decoder's own tokenizer"):
        EncoderDecoderFamily.wrap(model, Processor(transformers.AutoTokenizer.from_pretrained(speech)))
    tokenizer = transformers.AutoTokenizer.from_pretrained(text)
    family = EncoderDecoderFamily.wrap(model, Processor(tokenizer))
    for holder in (model.config, model.generation_config):
        ids = [holder.decoder_start_token_id, holder.eos_token_id, holder.pad_token_id]
        assert tokenizer.convert_ids_to_tokens(ids) == ["[CLS]", "[SEP]", "[PAD]"]

    # A user's own collator leaves the start token in the labels, and the model must not learn it twice.
    batch = family.learner.collate(items(), CPU)
    own = tokenizer([item.unit.example.text for item in items()], padding=True, return_tensors="pt")
    theirs = family.learner.loss(batch | {"labels": own.input_ids.masked_fill(own.attention_mask == 0, -100)})
    assert theirs.total.item() == pytest.approx(family.learner.loss(batch).total.item())
