"""From collating to the end of the backward pass, the host does not wait for an accelerator."""

import pytest
import torch
from support.accelerator import DEVICE, accelerator
from support.passes import MODELS, backward, move, prepared

CTC_KERNEL = [("_ctc_loss", "loss"), ("_ctc_loss_backward", "backward")]
UNAVOIDABLE = {
    **dict.fromkeys(("wav2vec2", "wavlm", "w2v-bert", "parakeet-ctc"), CTC_KERNEL),
    "tdt": [("nonzero", "losses")],
}
ALSO_FROZEN = ("whisper", "wav2vec2", "bert", "gpt2")


@pytest.mark.parametrize("name", MODELS)
def test_an_accelerator_learns_what_a_cpu_does_without_being_waited_for(tiny, name):
    family, rows = prepared(name, tiny)
    on_cpu = {frozen: backward(family, rows, frozen) for frozen in sorted({False, name in ALSO_FROZEN})}
    with accelerator() as waits:
        move(family, DEVICE)
        for frozen, (expected, wanted) in on_cpu.items():
            waits.clear()
            loss, gradients = backward(family, rows, frozen)
            assert waits == UNAVOIDABLE.get(name, [])
            assert loss.total.item() == pytest.approx(expected.total.item(), rel=1e-4)
            assert float(loss.count) == float(expected.count)
            assert (gradients.cpu() - wanted).norm() < 1e-3 * wanted.norm()

        # A user's Trainer puts the whole batch on the device, by copies that do wait.
        waits.clear()
        batch = {
            key: value.to(DEVICE) for key, value in family.learner.collate(rows, torch.device("cpu")).items()
        }
        assert waits
        assert family.learner.loss(batch).total.item() == pytest.approx(
            on_cpu[False][0].total.item(), rel=1e-4
        )
