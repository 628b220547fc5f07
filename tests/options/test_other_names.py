import pytest

import eartune


@pytest.mark.parametrize(
    ("given", "meant"), [("learning_rate", "lr"), ("num_train_epochs", "epochs"), ("num_beams", "beams")]
)
def test_another_tools_name_for_an_option_suggests_ours(given, meant):
    with pytest.raises(eartune.OptionError, match=rf"Did you mean {meant}\?"):
        eartune.train("train.csv", "run", **{given: 1})


def test_the_flag_is_suggested_too(cli):
    outcome = cli("train", "train.csv", "--learning-rate", "1e-5")
    assert outcome.code == 2 and "--lr" in outcome.err


def test_an_option_that_the_job_lacks_is_not_suggested():
    with pytest.raises(eartune.OptionError) as raised:
        eartune.transcribe("model", "a.wav", learning_rate=1)
    assert "mean lr" not in str(raised.value)
