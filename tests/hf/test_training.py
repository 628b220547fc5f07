"""The bridge's updates, and what it saves."""

import datasets
import numpy as np
import peft
import pytest
import soundfile
import torch
import transformers
from support.bridge import FAMILIES, arguments, script, weights
from support.classifier import labelled_texts, save_classifier

import eartune
from eartune import DataError
from eartune.hf import Collator, Trainer


def update(tiny, folder, family, kind=Trainer, keywords=None, **changes):
    user = script(tiny, family)
    before = weights(user.model)
    trainer = kind(
        user.model,
        arguments(folder, **changes),
        data_collator=Collator(user.model, user.processor),
        train_dataset=user.processed(2),
        **keywords or {},
    )
    trainer.train()
    return weights(user.model) - before


def distance(found, expected):
    return float((found - expected).norm() / expected.norm())


@pytest.mark.parametrize(
    ("family", "changes"),
    [*((family, {}) for family in FAMILIES), ("xlnet", {"label_smoothing_factor": 0.2})],
)
def test_accumulation_gives_the_stock_trainers_update_on_one_large_batch(tiny, tmp_path, family, changes):
    whole = update(tiny, tmp_path, family, transformers.Trainer, **changes)
    parts = {"per_device_train_batch_size": 1, "gradient_accumulation_steps": 2, **changes}
    stock_window = {"window": "full"} if family == "whisper" else {}
    found = update(
        tiny, tmp_path, family, keywords=stock_window, gradient_checkpointing=family != "xlnet", **parts
    )
    if family == "ctc":  # the stock loss is a sum, here over the 16 letters of the two rows
        whole /= 16
    assert distance(found, whole) < 1e-3
    if family == "joined":
        assert distance(update(tiny, tmp_path, family, transformers.Trainer, **parts), whole) > 0.05


@pytest.mark.parametrize(
    "noise",
    [
        {"apply_spec_augment": True, "mask_time_prob": 0.5, "mask_feature_prob": 0.3},
        {"attention_dropout": 0.3},
        {"dropout": 0.2, "activation_dropout": 0.3},
        {"encoder_layerdrop": 0.5, "decoder_layerdrop": 0.5},
    ],
)
def test_whispers_augmentation_and_dropout_are_the_stock_models(tiny, tmp_path, noise):
    user = script(tiny, "whisper")
    model = type(user.model).from_pretrained(user.model.name_or_path, **noise)
    model.model.encoder.dropout = 0.0  # the stock model draws this one in another memory layout
    trainer = Trainer(model, arguments(tmp_path), processing_class=user.processor, window="full")
    batch = trainer.data_collator(user.processed(2))

    def losses(seed):
        transformers.set_seed(seed)
        ours = trainer.compute_loss(model, batch).item()
        transformers.set_seed(seed)
        return ours, model(**{name: value.clone() for name, value in batch.items()}).loss.item()

    plain, _ = losses(0)
    model.train()
    noisy = [losses(seed) for seed in range(3)]
    assert all(ours == pytest.approx(stock, rel=1e-4) for ours, stock in noisy)
    assert any(ours != pytest.approx(plain, rel=1e-3) for ours, _ in noisy)


def test_whisper_computes_only_its_clips_and_resumes_to_the_same_weights(tiny, tmp_path):
    def trained(name, checkpoint=None, **keywords):
        user, frames = script(tiny, "whisper"), []
        user.model.model.encoder.conv1.register_forward_hook(
            lambda layer, inputs, output: frames.append(output.shape[2]) if layer.training else None
        )
        settings = {"max_steps": 12, "learning_rate": 0.01, "save_strategy": "steps", "save_steps": 10}
        trainer = Trainer(
            user.model,
            arguments(tmp_path / name, **settings),
            train_dataset=user.processed(2),
            processing_class=user.processor,
            **keywords,
        )
        trainer.train(checkpoint)
        return weights(user.model), set(frames)

    whole, frames = trained("whole")
    assert frames == {150}  # the longer clip lasts 0.97 s
    checkpoint = tmp_path / "whole" / "checkpoint-10"
    assert torch.equal(trained("resumed", str(checkpoint))[0], whole)
    (checkpoint / "eartune_state.safetensors").unlink()  # as in a checkpoint of 30 s windows
    stock, frames = trained("stock", str(checkpoint))
    assert frames == {3000} and not torch.equal(stock, whole)


def test_a_users_own_loss_is_used(tiny, tmp_path):
    def doubled(outputs, labels, num_items_in_batch):
        return (
            2
            * torch.nn.functional.cross_entropy(outputs.logits, labels, reduction="sum")
            / num_items_in_batch
        )

    parts = {"per_device_train_batch_size": 1, "gradient_accumulation_steps": 2}
    own = update(tiny, tmp_path, "xlnet", keywords={"compute_loss_func": doubled}, **parts)
    assert distance(own, 2 * update(tiny, tmp_path, "xlnet", **parts)) < 1e-3


@pytest.mark.parametrize("family", FAMILIES)
def test_a_stream_trains_in_bf16_and_the_saved_model_reloads_in_plain_transformers(tiny, tmp_path, family):
    user = script(tiny, family)

    class Rows(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(user.raw(2))

    changes = {"learning_rate": 0.01, "bf16": family != "whisper"}  # a CPU takes seconds for 30 s in bf16
    args = arguments(tmp_path, transformers.Seq2SeqTrainingArguments, eval_strategy="epoch", **changes)
    before = weights(user.model)
    trainer = Trainer(
        user.model, args, train_dataset=Rows(), eval_dataset=Rows(), processing_class=user.tokenizer
    )
    trainer.train()
    assert any({"eval_wer", "eval_macro_f1"} & entry.keys() for entry in trainer.state.log_history)
    trainer.save_model(tmp_path / "saved")

    reloaded = type(user.model).from_pretrained(tmp_path / "saved")
    assert torch.equal(weights(reloaded), weights(user.model))
    assert not torch.equal(weights(reloaded), before)
    assert (
        transformers.AutoTokenizer.from_pretrained(tmp_path / "saved").get_vocab()
        == user.tokenizer.get_vocab()
    )
    if family != "xlnet":
        assert transformers.AutoFeatureExtractor.from_pretrained(tmp_path / "saved").sampling_rate == 16_000
    if family == "whisper":
        assert reloaded.generation_config.language == "de"


@pytest.mark.parametrize("family", ["ctc", "xlnet"])
def test_a_peft_model_trains_resumes_and_is_saved_merged(tiny, tmp_path, family):
    def trained(folder, **resuming):
        user = script(tiny, family)
        torch.manual_seed(0)
        targets, whole = (["q_proj"], ["lm_head"]) if family == "ctc" else (["layer_1"], ["logits_proj"])
        model = peft.get_peft_model(
            user.model, peft.LoraConfig(target_modules=targets, modules_to_save=whole)
        )
        args = arguments(
            folder, max_steps=2, per_device_train_batch_size=2, save_strategy="steps", save_steps=1
        )
        trainer = Trainer(model, args, train_dataset=user.raw(4), processing_class=user.processor)
        trainer.train(**resuming)
        return user, trainer

    user, trainer = trained(tmp_path / "first")
    _, resumed = trained(tmp_path / "second", resume_from_checkpoint=str(tmp_path / "first" / "checkpoint-1"))
    assert torch.allclose(weights(resumed.model), weights(trainer.model), atol=1e-6)

    trainer.save_model(tmp_path / "saved")
    batch = trainer.data_collator(user.raw(2))
    expected = trainer.model.eval()(**batch).logits
    assert torch.allclose(
        type(user.model).from_pretrained(tmp_path / "saved")(**batch).logits, expected, atol=1e-3
    )
    assert not torch.allclose(script(tiny, family).model(**batch).logits, expected, atol=1e-2)
    assert (tmp_path / "saved" / "adapter" / "adapter_config.json").is_file()


def test_lora_with_a_new_ctc_vocabulary_is_saved_and_its_checkpoint_loads(tiny, tmp_path):
    user = script(tiny, "ctc")
    user.tokenizer.add_tokens(["Ä", "Ö"])
    torch.manual_seed(0)
    model = type(user.model).from_pretrained(
        user.model.name_or_path, vocab_size=len(user.tokenizer), ignore_mismatched_sizes=True
    )
    model = peft.get_peft_model(
        model, peft.LoraConfig(target_modules=["q_proj"], modules_to_save=["lm_head"])
    )
    args = arguments(tmp_path, learning_rate=1e-3, save_strategy="steps", save_steps=1)
    trainer = Trainer(model, args, Collator(model, user.processor), user.raw(2))
    trainer.train()
    trainer.save_model(tmp_path / "saved")
    rows = user.raw(1)
    (expected,) = user.tokenizer.batch_decode(trainer.predict(rows).predictions)
    for folder in ("checkpoint-1", "saved", "saved/adapter"):
        assert (
            eartune.load(tmp_path / folder).transcribe(rows[0]["audio"]).text.split()
            == expected.split()
            != []
        )


def test_a_datasets_audio_column_needs_no_decoder_and_is_grouped_by_length(tiny, tmp_path):
    user = script(tiny, "ctc")
    rows = user.raw(6)
    for number, row in enumerate(rows):
        soundfile.write(tmp_path / f"{number}.wav", row["audio"]["array"], 16_000)
        row["audio"] = str(tmp_path / f"{number}.wav")
    data = datasets.Dataset.from_list(rows).cast_column("audio", datasets.Audio(sampling_rate=16_000))
    args = arguments(tmp_path, train_sampling_strategy="group_by_length", per_device_train_batch_size=1)
    trainer = Trainer(user.model, args, train_dataset=data, processing_class=user.processor)
    first = next(iter(trainer.get_train_dataloader()))
    assert first["input_values"].shape[1] == max(len(row["audio"]["array"]) for row in user.raw(6))
    assert len(trainer.predict(data).predictions) == 6


@pytest.mark.parametrize("names", [("sad", "glad", "calm"), (3, 1, 2)])
def test_a_model_loaded_with_num_labels_learns_the_rows_own_names(tiny, tmp_path, names):
    base = tiny(save_classifier)
    rows = [(text, names[row % 3]) for row, (text, _) in enumerate(labelled_texts(6))]

    def trainer(classes):
        return Trainer(
            model_init=lambda: transformers.AutoModelForSequenceClassification.from_pretrained(
                base, num_labels=classes
            ),
            args=arguments(tmp_path, learning_rate=0.01),
            train_dataset=rows,
            tokenizer=transformers.AutoTokenizer.from_pretrained(base),
        )

    fitting = trainer(3)
    fitting.train()
    fitting.save_model()
    id2label = transformers.AutoConfig.from_pretrained(tmp_path).id2label
    assert [id2label[number] for number in fitting.predict(rows).label_ids] == [
        str(label) for _, label in rows
    ]
    with pytest.raises(DataError, match="num_labels=3"):
        trainer(2)


def test_float16_weights_train_as_float32(tiny, tmp_path):
    user = script(tiny, "whisper")
    trainer = Trainer(
        user.model.half(), arguments(tmp_path), train_dataset=user.raw(1), processing_class=user.processor
    )
    assert np.isfinite(trainer.train().training_loss)
    assert user.model.dtype == torch.float32
