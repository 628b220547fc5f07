"""A tiny model of each family as a Trainer script holds it, with rows for it, raw or processed."""

import json
import os
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from support.classifier import TOPICS, labelled_texts, save_classifier
from support.ctc import save_ctc
from support.encoder_decoder import save_encoder_decoder
from support.speech import SENTENCES, babble
from support.whisper import save_whisper

from eartune.hf import Trainer

FAMILIES = ("whisper", "ctc", "joined", "xlnet")
QUIET = {"mask_time_prob": 0.0, "layerdrop": 0.0, "attention_dropout": 0.0}


@dataclass
class Script:
    family: str
    model: Any
    processor: Any

    @property
    def tokenizer(self):
        return getattr(self.processor, "tokenizer", self.processor)

    def raw(self, rows=5):
        if self.family == "xlnet":
            return [{"text": text, "label": label} for text, label in labelled_texts(rows)]
        texts = [text.upper() if self.family == "ctc" else text for text in SENTENCES]
        clips = [babble(0.6 + row * 0.37 % 0.6, row) for row in range(rows)]
        return [
            {"audio": {"array": clip, "sampling_rate": 16_000}, "text": texts[row % len(texts)]}
            for row, clip in enumerate(clips)
        ]

    def processed(self, rows=5):
        """Each tensor has a leading axis of one."""
        made = []
        for row in self.raw(rows):
            if self.family == "xlnet":
                label = torch.tensor([list(TOPICS).index(row["label"])])
                made.append({**self.tokenizer(row["text"], return_tensors="pt"), "labels": label})
                continue
            heard = self.processor.feature_extractor(
                row["audio"]["array"], sampling_rate=16_000, return_tensors="pt"
            )
            text = " " + row["text"] if self.family == "whisper" else row["text"]
            name = self.processor.feature_extractor.model_input_names[0]
            made.append({name: heard[name], "labels": self.tokenizer(text, return_tensors="pt").input_ids})
        return made


def script(tiny, family):
    """Without dropout or masking, so that two runs can be compared."""
    match family:
        case "whisper":
            folder, loader = tiny(save_whisper), transformers.WhisperForConditionalGeneration
        case "ctc":
            folder, loader = tiny(save_ctc, norm="layer", **QUIET), transformers.AutoModelForCTC
        case "joined":
            folder = tiny(save_encoder_decoder, norm="layer", **QUIET)
            loader = transformers.SpeechEncoderDecoderModel
        case _:
            folder = tiny(save_classifier, architecture=family, labels=tuple(TOPICS))
            loader = transformers.AutoModelForSequenceClassification
    model = loader.from_pretrained(folder)
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    if family == "whisper":
        return Script(
            family,
            model,
            transformers.WhisperProcessor.from_pretrained(folder, language="de", task="transcribe"),
        )
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    if family == "xlnet":
        return Script(family, model, tokenizer)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder)
    return Script(family, model, transformers.Wav2Vec2Processor(extractor, tokenizer))


def arguments(folder, kind=transformers.TrainingArguments, **changes):
    """One step of plain gradient descent, so that the change in the weights is the gradient."""
    usual = {
        "max_steps": 1,
        "optim": "sgd",
        "learning_rate": 1.0,
        "max_grad_norm": 0,
        "per_device_eval_batch_size": 2,
        "train_sampling_strategy": "sequential",
        "save_strategy": "no",
        "use_cpu": True,
        "disable_tqdm": True,
    }
    return kind(str(folder), **usual | changes)


def weights(model):
    return torch.cat([weight.detach().flatten() for weight in model.parameters()])


def predict_and_update(tiny, folder, rows_at_once):
    user = script(tiny, "ctc")
    before = weights(user.model)
    args = arguments(folder, per_device_train_batch_size=rows_at_once, gradient_accumulation_steps=2)
    trainer = Trainer(user.model, args, train_dataset=user.raw(4), processing_class=user.processor)
    predictions, _, metrics = trainer.predict(user.raw(5))
    trainer.train()
    change = (weights(user.model) - before).tolist()
    return {"change": change, "predictions": predictions.tolist(), "cer": metrics["test_cer"]}


def predict_and_update_as_a_rank(model, folder):
    outcome = predict_and_update(lambda *_, **__: model, folder, rows_at_once=1)
    (folder / f"{os.environ['RANK']}.json").write_text(json.dumps(outcome))
