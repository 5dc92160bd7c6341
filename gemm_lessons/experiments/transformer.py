"""A small transformer, whose linear layers can be run by torch or by `linear`."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional

from gemm_lessons.errors import require
from gemm_lessons.ops.linear import linear as gl_linear
from gemm_lessons.problems.tree import ACTIVATIONS

HEAD = 64  # features in each head of attention

Linear = Callable[..., Tensor]


def torch_linear(x: Tensor, layer: nn.Linear, activation: str | None = None) -> Tensor:
    return ACTIVATIONS[activation](layer(x)) if activation else layer(x)


def our_linear(x: Tensor, layer: nn.Linear, activation: str | None = None) -> Tensor:
    return gl_linear(x, layer.weight, layer.bias, activation=activation)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm0, self.norm1 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor, linear: Linear) -> Tensor:
        qkv = linear(self.norm0(x), self.qkv).view(1, len(x), 3, -1, HEAD).permute(2, 0, 3, 1, 4)
        heads = functional.scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], is_causal=True)
        x = x + linear(heads.transpose(1, 2).reshape(x.shape), self.mix)
        hidden = linear(self.norm1(x), self.up, "gelu_tanh")
        return x + linear(hidden, self.down)


class Transformer(nn.Module):
    """`model(x, linear)` takes one sequence, as (tokens, width).

    `linear(x, layer, activation=None)` applies an `nn.Linear`. By default torch does.
    """

    def __init__(self, width: int, depth: int) -> None:
        require(width > 0 and width % HEAD == 0, f"`width` must be a multiple of {HEAD}.")
        super().__init__()
        self.blocks = nn.ModuleList(Block(width) for _ in range(depth))

    def forward(self, x: Tensor, linear: Linear = torch_linear) -> Tensor:
        for block in self.blocks:
            x = block(x, linear)
        return x
