"""Frozen weights in half precision: held so while training, and exact in the model that is saved."""

import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from support.runs import BUILDERS, distance, job, weights

import eartune
from eartune.families.registry import load_family
from eartune.options import LoadOptions, TrainSettings
from eartune.training.objective import SupervisedObjective
from eartune.training.trainable import Trainable

MODES = {"lora": {"lora": True}, "freeze": {"freeze": "encoder"}}


def brief(family, tiny, folder, **more):
    return job(family, tiny, folder, rows=4) | {"max_steps": 2, "no_eval": True, "precision": "bf16", **more}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("family", BUILDERS)
def test_frozen_weights_are_half_in_training_and_exact_when_saved(family, mode, tiny, tmp_path, monkeypatch):
    loss, prepare, starting, held = SupervisedObjective.loss, Trainable.halve_frozen, {}, {}

    def noting_the_start(self):
        starting.update({name: value.clone() for name, value in self.family.model.state_dict().items()})
        prepare(self)

    def watched(self, items):
        held.update({name: (value.dtype, value) for name, value in self.family.model.named_parameters()})
        return loss(self, items)

    monkeypatch.setattr(Trainable, "halve_frozen", noting_the_start)
    monkeypatch.setattr(SupervisedObjective, "loss", watched)
    eartune.train(**brief(family, tiny, tmp_path, **MODES[mode]), out=tmp_path / "run")

    saved, trained = weights(tmp_path / "run"), load_file(next(tmp_path.glob("run/*/*2/weights.safetensors")))
    halved = [name for name, (dtype, _) in held.items() if dtype == torch.bfloat16]
    assert halved and not [name for name in halved if name in trained or "norm" in name.lower()]
    assert {value.dtype for value in saved.values() if value.is_floating_point()} == {torch.float32}
    assert "bfloat16" not in (tmp_path / "run/model/config.json").read_text()
    on_disk = {value.numpy().tobytes() for value in saved.values()}
    for name in held.keys() - trained.keys():
        expected, layer = starting[name], name.removesuffix("base_layer.weight")
        if layer != name:
            expected = expected + 2 * (
                trained[f"{layer}lora_B.default.weight"] @ trained[f"{layer}lora_A.default.weight"]
            )
        assert expected.numpy().tobytes() in on_disk, name
    assert all(not starting[name].bfloat16().float().equal(starting[name]) for name in halved)


@pytest.mark.parametrize("family", ["whisper", "transducer"])
def test_weights_that_lose_nothing_by_it_train_to_the_same_bits(family, tiny, tmp_path, monkeypatch):
    """These two turn autocast off: for the cached padding, and for the LSTM."""
    options = brief(family, tiny, tmp_path, lora=True)
    options["model"] = shutil.copytree(options["model"], tmp_path / "rounded")
    file = options["model"] / "model.safetensors"
    rounded = {name: value.bfloat16().to(value.dtype) for name, value in load_file(file).items()}
    save_file(rounded, file, {"format": "pt"})
    monkeypatch.setattr("eartune.families.whisper.learner.REFRESH_UPDATES", 1)
    eartune.train(**options, out=tmp_path / "half")
    monkeypatch.setattr(Trainable, "halve_frozen", lambda self: None)
    eartune.train(**options, out=tmp_path / "whole")
    eartune.train(**options | {"precision": "fp32"}, out=tmp_path / "other")
    assert (
        distance(tmp_path / "half", tmp_path / "whole") == 0 < distance(tmp_path / "half", tmp_path / "other")
    )


def test_a_halved_run_validates_blends_and_resumes_to_the_same_bits(tiny, tmp_path):
    options = brief("ctc", tiny, tmp_path, lora=True, no_eval=False, save_every=1, eval_every=1)
    options["eval"] = options["data"]
    eartune.train(**options, out=tmp_path / "whole")
    shutil.copytree(tmp_path / "whole", tmp_path / "cut")
    for part in ("model", "checkpoints/step-00000002"):
        shutil.rmtree(tmp_path / "cut" / part)
    assert eartune.train(**options, out=tmp_path / "cut").resumed_from == 1
    assert distance(tmp_path / "whole", tmp_path / "cut") == 0


def test_tied_weights_stay_one_and_the_layers_end_as_they_began(tiny):
    family = load_family(tiny(BUILDERS["whisper"]), LoadOptions(precision="bf16"))
    model, kinds = family.model, [type(layer) for layer in family.model.modules()]
    trainable = Trainable(family, TrainSettings(lora=True, lora_rank=2))
    trainable.halve_frozen()
    with family.network.autocast():
        assert model.proj_out.weight is model.get_input_embeddings().weight
        assert model.proj_out.weight.dtype == torch.bfloat16
    trainable.merge()
    assert model.proj_out.weight is model.get_input_embeddings().weight
    assert [type(layer) for layer in model.modules()] == kinds
