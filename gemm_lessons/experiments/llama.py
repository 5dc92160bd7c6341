"""The decoder layers of a Llama model, with random weights, as a model for `patch` to work on."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from gemm_lessons.measure.suites import Decoder


class Layer(nn.Module):
    """It takes one sequence, as (tokens, width), and has no cache of earlier tokens."""

    def __init__(self, sizes: Decoder) -> None:
        super().__init__()
        width, heads, key_heads, self.head_width, mlp_width = sizes

        def linear(inputs: int, outputs: int) -> nn.Linear:
            return nn.Linear(inputs, outputs, bias=False)

        self.norm0, self.norm1 = nn.RMSNorm(width), nn.RMSNorm(width)
        self.q, self.k, self.v = (
            linear(width, count * self.head_width) for count in (heads, key_heads, key_heads)
        )
        self.mix = linear(heads * self.head_width, width)
        self.gate, self.up = linear(width, mlp_width), linear(width, mlp_width)
        self.down = linear(mlp_width, width)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        """`cos` and `sin` are those of the rotary position embedding, as (tokens, head width)."""

        def rotated(heads: Tensor) -> Tensor:
            first, second = heads.chunk(2, dim=-1)
            return heads * cos + torch.cat((-second, first), dim=-1) * sin

        normed = self.norm0(x)
        q, k, v = (
            layer(normed).view(1, len(x), -1, self.head_width).transpose(1, 2)
            for layer in (self.q, self.k, self.v)
        )
        heads = functional.scaled_dot_product_attention(
            rotated(q), rotated(k), v, is_causal=True, enable_gqa=True
        )
        x = x + self.mix(heads.transpose(1, 2).reshape(len(x), -1))
        normed = self.norm1(x)
        return x + self.down(functional.silu(self.gate(normed)) * self.up(normed))
