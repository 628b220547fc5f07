"""A model's blocks: the repeated layers, whose weights are needed only while each is being called."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint


class Block(nn.Module):
    """A stock layer under a forward pass of eartune's own."""

    def __init__(self, run: Callable[..., Tensor], stock: Any) -> None:
        super().__init__()
        self.run, self.stock = run, stock

    def forward(self, *inputs: object) -> Tensor:
        if self.stock.training and self.stock.gradient_checkpointing:
            return checkpoint(self.run, self.stock, *inputs, use_reentrant=False)
        return self.run(self.stock, *inputs)


def stock_blocks(model: nn.Module, layers: int) -> list[nn.Module]:
    """Its one list of so many layers. A model that reuses a layer, as ALBERT does, has none."""
    stacks = [each for each in model.modules() if isinstance(each, nn.ModuleList) and len(each) == layers]
    return list(stacks[0]) if len(stacks) == 1 and len(set(stacks[0])) == layers else []
