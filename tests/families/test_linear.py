import copy

import pytest
import torch
from torch import nn

from eartune.models.linear import use_onednn

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch lacks oneDNN")


def layers():
    torch.manual_seed(0)
    stock = nn.Sequential(nn.Linear(7, 12), nn.ReLU(inplace=True), nn.Linear(12, 5, bias=False))
    ours = copy.deepcopy(stock)
    use_onednn(ours)
    return stock, ours


@pytest.mark.parametrize("shape", [(7,), (1, 7), (9, 7), (2, 3, 7), (2, 1, 4, 7), (0, 7)])
@pytest.mark.parametrize("frozen", [False, True])
def test_values_and_gradients_are_torchs_own(shape, frozen):
    found = []
    for model in layers():
        model[2].requires_grad_(not frozen)
        wide = torch.randn(*shape[:-1], 14, generator=torch.Generator().manual_seed(1), requires_grad=True)
        output = model(wide[..., ::2])
        (output.square().sum() + output.sum()).backward()
        found.append([output, wide.grad, *(weight.grad for weight in model.parameters())])
    torch.testing.assert_close(found[1], found[0])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_autocast_and_tracing_get_the_stock_operator():
    _, ours = layers()
    states = torch.randn(3, 7)
    assert "_Linear" in ours(states).grad_fn.next_functions[0][0].name()
    with torch.autocast("cpu", torch.bfloat16):
        assert ours(states).dtype == torch.bfloat16
    assert str(torch.jit.trace(ours, states).inlined_graph).count("aten::linear") == 2
