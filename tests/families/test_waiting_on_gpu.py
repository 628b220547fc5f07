"""What `test_waiting.py` finds on a stand-in, with CUDA itself as the judge."""

from contextlib import contextmanager

import pytest
import torch
from support.passes import MODELS, backward, move, prepared

from eartune.families.ctc import learner
from eartune.models.devices import attention_for_any_shape, choose_autocast

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device, and `-m gpu`"),
]


@contextmanager
def waiting(mode):
    before = torch.cuda.get_sync_debug_mode()
    torch.cuda.set_sync_debug_mode(mode)
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)


@pytest.fixture
def unavoidable_waits_allowed(monkeypatch):
    """Those of torch's CTC kernel, and of the search for a transducer's cells that matter."""

    def ctc_loss(scores, *arguments, **keywords):
        with waiting("default"):
            apart = scores.detach().requires_grad_()
            total = torch.nn.functional.ctc_loss(apart, *arguments, **keywords)
            (slopes,) = torch.autograd.grad(total, apart)
        return total.detach() + ((scores - scores.detach()) * slopes).sum()

    def nonzero(mask, stock=torch.Tensor.nonzero, **keywords):
        with waiting("default" if keywords.get("as_tuple") else torch.cuda.get_sync_debug_mode()):
            return stock(mask, **keywords)

    monkeypatch.setattr(learner, "ctc_loss", ctc_loss)
    monkeypatch.setattr(torch.Tensor, "nonzero", nonzero)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_a_gpu_is_not_waited_for(tiny, name, frozen, request):
    family, rows = prepared(name, tiny)
    expected, _ = backward(family, rows, frozen)
    request.getfixturevalue("unavoidable_waits_allowed")
    move(family, torch.device("cuda"))
    family.network.autocast_dtype = choose_autocast(None, family.device)
    with attention_for_any_shape():
        backward(family, rows, frozen)  # libraries set themselves up at their first call
        with waiting("error"):
            loss, _ = backward(family, rows, frozen)
            with pytest.raises(RuntimeError, match="synchroniz"):
                loss.total.item()
    assert loss.total.item() == pytest.approx(expected.total.item(), rel=0.05)
