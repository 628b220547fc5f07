"""A family is a network, a reader and a learner. This file holds a whole one, which no other code knows of."""

import numpy as np
import pytest
import soundfile
import torch
import transformers
from support.runs import distance

import eartune
from eartune.data.example import Problem
from eartune.families import registry
from eartune.families.family import Family
from eartune.families.learner import Learner, Loss, Recipe
from eartune.families.network import Network
from eartune.families.predictor import Traits
from eartune.families.reader import Reader
from eartune.prediction import Prediction
from eartune.sample import FOLDER

WORDS = ["low", "high"]


class ToyConfig(transformers.PretrainedConfig):
    model_type = "toy"


class ToyModel(transformers.PreTrainedModel):
    config_class = ToyConfig

    def __init__(self, config):
        super().__init__(config)
        self.head = torch.nn.Linear(8, len(WORDS))
        self.post_init()


def bands(clips):
    """(clips, 8): how each clip's energy is spread over frequency."""
    spectra = [np.abs(np.fft.rfft(clip, 2**16))[:-1].reshape(8, -1).mean(1) for clip in clips]
    return torch.tensor(np.array([each / each.sum() for each in spectra]), dtype=torch.float32)


class ToyNetwork(Network):
    def forward(self, batch, encoded=None):
        return self.model.head(batch["bands"])

    def activation_bytes(self, extent):
        return 1000.0


class ToyReader(Reader):
    traits = Traits("toy", "speech")

    def read(self, engine, inputs, options):
        logits = engine({"bands": bands([item.samples for item in inputs])})
        return [Prediction(WORDS[best]) for best in logits.argmax(1)]


class ToyLearner(Learner):
    def __init__(self, network):
        self.network = network

    def faults(self, example, settings):
        if example.audio and example.text not in WORDS:
            yield Problem.error(example, "unknown_word", "The toy knows two words.")

    def recipe(self, size, settings):
        return Recipe(lr=0.2, epochs=10, batch=8.0)

    def prepare(self, examples, settings, steps):
        pass

    def collate(self, items, device):
        labels = torch.tensor([WORDS.index(item.unit.example.text) for item in items])
        return {"bands": bands([item.samples for item in items]).to(device), "labels": labels.to(device)}

    def loss(self, batch, encoded=None):
        total = torch.nn.functional.cross_entropy(self.network(batch), batch["labels"], reduction="sum")
        return Loss(total, len(batch["labels"]))


class ToyFamily(Family):
    def __init__(self, model):
        self.network, self.reader = ToyNetwork(model), ToyReader()
        self.learner = ToyLearner(self.network)

    @classmethod
    def recognises(cls, config, options):
        return config.model_type == "toy"

    @classmethod
    def load(cls, source, options):
        return cls(source.load_model(ToyModel)[0])

    @classmethod
    def wrap(cls, model, processor):
        return cls(model)

    def save(self, folder):
        self.model.save_pretrained(folder)


@pytest.fixture
def job(tmp_path, monkeypatch):
    """Speech as it is and turned upside down in frequency, and a model that calls all of it low."""
    transformers.AutoConfig.register("toy", ToyConfig, exist_ok=True)
    monkeypatch.setattr(registry, "FAMILIES", (f"{__name__}:ToyFamily", *registry.FAMILIES))
    model = ToyModel(ToyConfig())
    model.head.bias.data = torch.tensor([1.0, 0.0])
    model.save_pretrained(tmp_path / "toy")
    rows = []
    for number in range(12):
        samples, rate = soundfile.read(FOLDER / "clips" / f"train-{number:03}.opus")
        samples = samples * (-1.0) ** (np.arange(len(samples)) * (number % 2))
        rows.append({"audio": {"array": samples, "sampling_rate": rate}, "text": WORDS[number % 2]})
    return {"data": rows[:8], "eval": rows[8:], "model": tmp_path / "toy"}


def test_it_trains_and_is_scored(job, tmp_path):
    result = eartune.train(out=tmp_path / "run", **job)
    assert (result.before.wer, result.after.wer) == (0.5, 0.0)
    assert result.report.is_file()
    scored = eartune.evaluate(tmp_path / "run", job["eval"], against=job["model"])
    assert (scored.wer, scored.against.wer) == (0.0, 0.5)
    assert eartune.transcribe(tmp_path / "run", job["eval"][1]["audio"]).text == "high"


def test_it_resumes_to_the_same_weights(job, tmp_path, monkeypatch):
    job |= {"max_steps": 8, "save_every": 2}
    eartune.train(out=tmp_path / "whole", **job)
    losses, loss = iter(range(5)), ToyLearner.loss

    def failing(self, batch, encoded=None):
        if next(losses, None) is None:
            raise ZeroDivisionError
        return loss(self, batch, encoded)

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(ToyLearner, "loss", failing)
        eartune.train(out=tmp_path / "broken", **job)
    assert eartune.train(out=tmp_path / "broken", **job).resumed_from == 4
    assert distance(tmp_path / "whole", tmp_path / "broken") == 0
    eartune.train(out=tmp_path / "other", seed=1, **job)
    assert distance(tmp_path / "whole", tmp_path / "other") > 0


def test_what_it_does_not_offer_is_refused(job, tmp_path):
    for number, option in enumerate([{"lora": True}, {"freeze": "encoder"}]):
        with pytest.raises(eartune.OptionError, match="does not apply to a toy model"):
            eartune.train(out=tmp_path / f"run-{number}", **job, **option)
    with pytest.raises(eartune.ModelError, match="cannot be exported"):
        eartune.export(job["model"], format="torchscript", out=tmp_path / "export")
    assert eartune.check([{**job["data"][0], "text": "middle"}], model=job["model"]).usable == 0
