import pytest
import torch

import gemm_lessons as gl
from gemm_lessons.verify.guarded import Guarded

DTYPES = [torch.float32, torch.float16, torch.bfloat16]
ACTIVATIONS = [None, "relu", "gelu", "gelu_tanh", "silu"]


def integers(rows, cols, dtype=torch.float16, device="cpu", seed=0):
    generator = torch.Generator().manual_seed(seed + 31 * rows + cols)
    return torch.randint(-3, 4, (rows, cols), generator=generator).to(device, dtype)


def normal(rows, cols, dtype=torch.float16, device="cpu", seed=0):
    generator = torch.Generator().manual_seed(seed + 31 * rows + cols)
    return torch.randn((rows, cols), generator=generator).to(device, dtype)


def operands(kernel, shape, device, dtype=None, draw=integers):
    """`a` and `b` in the kernel's own layout, as views into NaN-filled buffers."""
    m, n, k = shape
    dtype = dtype or kernel.requirements.dtypes[0]
    a = Guarded.operand(draw(m, k, dtype), device)
    return a, Guarded.operand(draw(k, n, dtype, seed=1), device, kernel.requirements.transposed_b)


def exact(a, b, dtype=None):
    return (a.double() @ b.double()).to(dtype or a.dtype)


def assert_correct(result, a, b, **options):
    comparison = gl.compare(result, a, b, **options)
    assert comparison.passed, comparison


def gradients(function, tensors):
    """With a residual path, so that a lost gradient gives a wrong number and not an error."""
    result = function(*tensors)
    weights = integers(1, result.numel(), device=result.device).view(result.shape).sign()
    wanted = [x for x in tensors if x.requires_grad]
    return torch.autograd.grad((result * weights).sum() + sum(x.sum() for x in wanted), wanted)


def slow_if(condition, *values, **options):
    return pytest.param(*values, marks=[pytest.mark.slow] * condition, **options)


def one_in(count, cases, first=0):
    """The rest are slow."""
    return [slow_if(number % count != first, case) for number, case in enumerate(cases)]


def sampled_capability(name):
    """The one architecture besides Hopper for which a kernel is compiled without --slow."""
    return (75, 86, 120)[gl.kernel_names().index(name) % 3]
