"""Our gradients are float64 torch's, for every argument that has one."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from calls import CASES, by_groups, leaves, upcast
from helpers import ACTIVATIONS, exact, gradients, integers, normal, slow_if
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import gemm_lessons as gl
from gemm_lessons.problems import tree


def activated(z, activation):
    return tree.ACTIVATIONS[activation](z) if activation else z


def assert_gradients_match(ours, torchs, tensors, roundings=2):
    """Within so many roundings of each gradient's largest element."""
    found, expected = gradients(ours, leaves(tensors)), gradients(torchs, leaves(upcast(tensors)))
    for got, wanted in zip(found, expected, strict=True):
        bound = roundings * torch.finfo(tensors[0].dtype).eps * wanted.abs().max().item()
        torch.testing.assert_close(got.double(), wanted, rtol=0, atol=bound)


@pytest.mark.parametrize(
    "dtype",
    [slow_if(False, torch.float32), slow_if(False, torch.half), slow_if(True, torch.bfloat16)],
)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_argument_of_matmul(device, activation, dtype):
    x, w, c = (normal(*size, dtype, device) / 3 for size in [(16, 40), (24, 40), (16, 24)])

    def ours(x, w, c, bias):
        return gl.matmul(x, w.T, c=c, alpha=0.5, beta=-2, bias=bias, activation=activation)

    def torchs(x, w, c, bias):
        return activated(0.5 * x @ w.T - 2 * c + bias, activation)

    assert_gradients_match(ours, torchs, [x, w, c, c[0].clone()], roundings=4)


def test_alpha_and_beta_as_tensors(device):
    x = integers(16, 16, torch.float32, device)
    assert_gradients_match(
        lambda x, alpha, beta: gl.matmul(x, x, c=x, alpha=alpha, beta=beta),
        lambda x, alpha, beta: alpha * x @ x + beta * x,
        [x, x.new_tensor(0.5), x.new_tensor(-2)],
        roundings=0,
    )


def test_a_bias_by_rows_and_a_c_that_is_not_read(device):
    x, c = normal(16, 16, torch.float32, device), torch.full((16, 16), torch.nan, device=device)
    assert_gradients_match(
        lambda x, bias: gl.matmul(x, x, bias=bias, c=c),
        lambda x, bias: x @ x + bias,
        [x, x[:, :1].clone()],
    )
    gl.matmul(x, x, c=c.requires_grad_()).sum().backward()
    assert not c.grad.any()


@pytest.mark.parametrize("out_dtype", [None, torch.float32])
def test_16_bit_gradients_are_exact_on_integers_and_laid_out_as_their_tensors(device, out_dtype):
    x, w = (integers(rows, 40, device=device).requires_grad_() for rows in (16, 24))
    grad = integers(16, 24, out_dtype or x.dtype, device)
    for_x, for_w = torch.autograd.grad(gl.matmul(x, w.T, out_dtype=out_dtype), [x, w], grad)
    assert torch.equal(for_x, exact(grad, w, x.dtype))
    assert torch.equal(for_w, exact(grad.T, x, x.dtype))
    assert for_w.is_contiguous()


@pytest.mark.parametrize("activation", [slow_if(x != "silu", x) for x in ACTIVATIONS])
def test_two_gemms_with_an_activation(device, activation):
    sizes = (16, 32), (24, 32), (8, 24), (1, 24), (1, 8)

    def ours(x, w0, w1, bias0, bias1):
        return gl.two_gemms(x, w0.T, w1.T, bias0=bias0, bias1=bias1, activation=activation)

    def torchs(x, w0, w1, bias0, bias1):
        return activated(activated(x @ w0.T + bias0, activation) @ w1.T + bias1, activation)

    assert_gradients_match(ours, torchs, [normal(*x, device=device) / 3 for x in sizes], 4)


@pytest.mark.parametrize("dtype", [slow_if(False, torch.half), slow_if(True, torch.bfloat16)])
def test_every_argument_beside_int8_weights(device, dtype):
    b, scale_b = gl.formats.quantize(normal(24, 32, device=device).T, "int8", "column")
    x, bias = normal(16, 32, dtype, device) / 4, normal(1, 24, dtype, device)[0]

    def ours(x, scale_a, scale_b, bias):
        return gl.scaled_matmul(
            x, b, scale_a, scale_b, out_dtype=dtype, bias=bias, activation="gelu"
        )

    def torchs(x, scale_a, scale_b, bias):
        return F.gelu(scale_a * scale_b * (x @ b.double()) + bias)

    assert_gradients_match(ours, torchs, [x, x[:, :1].float() + 1, scale_b, bias])


@pytest.mark.parametrize("by_rows", [False, True])
def test_groups_that_are_empty_ragged_or_absent(device, by_rows):
    a, b = normal(150, 72, device=device), normal(4 * 24, 72, device=device).view(4, 24, 72).mT / 8
    offsets = torch.tensor([3, 3, 134, 141], dtype=torch.int32, device=device)
    assert_gradients_match(
        lambda a, b: gl.grouped_matmul(a, b, offsets, activation="silu"),
        lambda a, b: F.silu(by_groups(a, b, offsets)),
        [a, b.contiguous() if by_rows else b],
    )


SECOND = {
    "matmul": (lambda x: gl.matmul(x, x), lambda x: x @ x),
    "silu": (lambda x: gl.linear(x, x, activation="silu"), lambda x: F.silu(x @ x.T)),
    "gelu_tanh": (
        lambda x: gl.linear(x, x, activation="gelu_tanh"),
        lambda x: F.gelu(x @ x.T, approximate="tanh"),
    ),
    "groups": (
        lambda x: gl.grouped_matmul(x.half(), x.half()[None], x.new_tensor([8]).int()),
        lambda x: x @ x,
    ),
}


@pytest.mark.parametrize("name", SECOND)
def test_a_second_derivative(device, name):
    def first(function, x):
        return torch.autograd.grad(function(x).square().sum(), x, create_graph=True)[0]

    x = integers(8, 8, torch.float32, device).sign() / 2
    assert_gradients_match(*(partial(first, each) for each in SECOND[name]), [x], roundings=8)


@pytest.mark.parametrize("grouped", [False, True])
def test_a_gradient_penalty_in_fp16(device, grouped):
    """The first gradient is small, and so is scaled up on its way through the GEMM."""
    offsets = torch.tensor([16], dtype=torch.int32, device=device)

    def ours(x, w):
        if grouped:
            return gl.grouped_matmul(x, w.T[None], offsets, activation="silu")
        return gl.linear(x, w, activation="silu")

    def penalty(function, x, w):
        return torch.autograd.grad(function(x, w).mean(), x, create_graph=True)[0].norm()

    tensors = leaves([normal(16, 32, device=device), normal(24, 32, device=device) / 4])
    wide = leaves(upcast(tensors))
    (found,) = torch.autograd.grad(penalty(ours, *tensors), tensors[1])
    (expected,) = torch.autograd.grad(penalty(lambda x, w: F.silu(x @ w.T), *wide), wide[1])
    assert (found - expected).norm() < 0.003 * expected.norm()


def test_an_activation_in_place(device):
    def ours(x, c):
        c = c + 0
        return gl.matmul(x, x, c=c[:], beta=1, activation="relu", out=c)

    tensors = [integers(16, 16, torch.float32, device, seed) for seed in range(2)]
    assert_gradients_match(ours, lambda x, c: F.relu(x @ x + c), tensors, roundings=0)


@pytest.mark.parametrize(("alpha", "size"), [(2.0**-20, 1e6), (2.0**20, 1e-9)])
def test_a_gradient_outside_the_range_of_fp16(device, alpha, size):
    x, w = leaves([integers(rows, 40, device=device) for rows in (16, 24)])
    grad = normal(16, 24, torch.float32, device) * size
    result = gl.matmul(x, w.T, alpha=alpha, out_dtype=torch.float32)
    for_x, for_w = torch.autograd.grad(result, [x, w], grad)
    for got, wanted in ((for_x, grad @ w.float()), (for_w, grad.T @ x.float())):
        assert (got - alpha * wanted).abs().max() < 2**-9 * alpha * wanted.abs().max()


def test_a_small_row_of_the_gradient_is_not_lost_beside_a_large_one(device):
    x, w = integers(16, 40, device=device).requires_grad_(), integers(24, 40, device=device)
    grad = integers(16, 24, torch.float32, device)
    grad[0] *= 2.0**60
    gl.matmul(x, w.T, out_dtype=torch.float32).backward(grad)
    assert torch.equal(x.grad[1:], exact(grad[1:], w, x.dtype))


OVERFLOWING = {
    "matmul": lambda a, b, activation: gl.matmul(a, b, activation=activation),
    "two_gemms": lambda a, b, activation: gl.two_gemms(
        -a / 100, b / 100, -b * 10, activation=activation
    ),
    "grouped": lambda a, b, activation: gl.grouped_matmul(
        a, b[None], a.new_tensor([16]).int(), activation=activation
    ),
    "scaled": lambda a, b, activation: gl.scaled_matmul(
        a, b.char(), 1, 1, out_dtype=a.dtype, activation=activation
    ),
}


@pytest.mark.parametrize("activation", [slow_if(x != "gelu", x) for x in ACTIVATIONS[1:]])
@pytest.mark.parametrize("name", OVERFLOWING)
def test_an_activation_whose_input_overflows_fp16(device, name, activation):
    a, b = (torch.full((16, 16), x, dtype=torch.half, device=device) for x in (-100, 100))
    result = OVERFLOWING[name](a.requires_grad_(), b.T, activation)
    result.sum().backward()
    assert not result.any()
    assert not a.grad.any()


def test_tanh_gelu_whose_cube_overflows_fp32(device):
    a = torch.full((16, 16), 1e30, device=device, requires_grad=True)
    gl.linear(a, torch.eye(16, device=device), activation="gelu_tanh").sum().backward()
    assert a.grad.unique().tolist() == [1]


def test_asking_for_a_gradient_does_not_change_the_result(device):
    x, w = leaves([normal(rows, 32, device=device) for rows in (16, 24)])
    with torch.no_grad():
        plain = gl.linear(x, w)
    assert not plain.requires_grad
    assert torch.equal(gl.linear(x, w), plain)


def test_a_frozen_layer_saves_no_more_than_torchs(device):
    x, w, bias = CASES["linear"].tensors(device)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        result = gl.linear(hidden := x.requires_grad_() + 0, w, bias.requires_grad_())
    assert [each.shape for each in saved] == [w.shape]
    (result.relu_().sum() + hidden.mul_(2).sum()).backward()


class TorchsGemms(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        assert operator.namespace != "aten" or not any(
            x in str(operator) for x in ("mm", "mv", "dot")
        )
        return operator(*args, **kwargs or {})


@pytest.mark.parametrize("name", [name for name in CASES if not CASES[name].no_gradient])
def test_torch_multiplies_nothing(device, name):
    with TorchsGemms():
        assert all(
            x.any() for x in gradients(CASES[name].ours, leaves(CASES[name].tensors(device)))
        )


class Experts(nn.Module):
    """Each token goes to two of four experts, and their answers are added to it."""

    def __init__(self):
        super().__init__()
        self.router = nn.Linear(32, 4)
        self.up, self.down = (nn.Parameter(torch.randn(4, *x) / 6) for x in [(24, 32), (32, 24)])

    def forward(self, x, choices, grouped):
        order = choices.flatten().argsort(stable=True)
        offsets = F.one_hot(choices.flatten(), 4).sum(0).cumsum(0).int()
        hidden = grouped(x[order // 2], self.up.mT, offsets, activation="silu")
        answers = grouped(hidden, self.down.mT, offsets)[order.argsort()].unflatten(0, (-1, 2))
        return x + (self.router(x).gather(1, choices).softmax(1)[..., None] * answers).sum(1)


def test_a_mixture_of_experts_trains_as_it_does_in_torch(device):
    def by_torch(a, b, offsets, activation=None):
        parts = map(torch.mm, a.tensor_split(offsets.tolist()[:-1]), b)
        return activated(torch.cat(list(parts)), activation)

    def losses(prepare, grouped, dtype):
        torch.manual_seed(0)
        model = prepare(nn.ModuleList([nn.Linear(32, 32), Experts()]).to(device, dtype))
        x, target = torch.randn(2, 16, 32).to(device, dtype)
        optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
        for _ in range(5):
            with torch.autocast(device.type, torch.float16, enabled=dtype == torch.float32):
                hidden = model[0](x)
                choices = x[:, :4].topk(2).indices  # which no rounding can change
                loss = F.mse_loss(model[1](hidden, choices, grouped), target)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            yield loss.item()

    expected = list(losses(lambda model: model, by_torch, torch.float64))
    assert expected[-1] < expected[0] / 2
    assert list(losses(gl.patch, gl.grouped_matmul, torch.float32)) == pytest.approx(expected, 2e-3)
