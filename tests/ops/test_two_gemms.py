"""Two GEMMs in a row, fused or not."""

import pytest
import torch
from helpers import ACTIVATIONS, DTYPES, exact, integers, normal
from hypothesis import given, settings
from hypothesis import strategies as st

import gemm_lessons as gl
from gemm_lessons.dispatch.planning import choose
from gemm_lessons.models.gpu import GPUS
from gemm_lessons.problems.two_gemms import TwoGemms
from gemm_lessons.verify.guarded import Guarded


@pytest.fixture(params=["two_gemms_registers", "two_gemms_smem"])
def kernel(request):
    return gl.kernel(request.param)


def chain(shape, device, dtype=torch.float16, draw=integers):
    m, n, k, n1 = shape
    return [
        Guarded.operand(draw(*size, dtype, seed=index), device, transposed=index > 0)
        for index, size in enumerate([(m, k), (k, n), (n, n1)])
    ]


def exactly(a, b0, b1):
    return exact(exact(a, b0).relu(), b1).relu()


def test_check_passes_in_every_dtype(kernel, check_every_dtype):
    for result in check_every_dtype(kernel):
        assert result, result


@settings.get_profile("compiling")
@given(data=st.data())
def test_any_shape_and_epilogue(kernel, device, data):
    sides = [300, kernel.config.block_n, 400, getattr(kernel.config, "block_n1", 300)]
    m, n, _, n1 = shape = data.draw(st.tuples(*(st.integers(1, side) for side in sides)))
    operands = chain(shape, device, draw=normal)
    options = {"activation": data.draw(st.sampled_from(ACTIVATIONS))}
    for name, width in (("bias0", n), ("bias1", n1)):
        if size := data.draw(st.sampled_from([None, (1, width), (m, 1)])):
            options[name] = normal(*size, device=device)
    out = Guarded.output(m, n1, torch.float16, device)
    kernel(*operands, out=out.view, **options)
    assert gl.compare(out.view, *operands, **options)
    assert out.stray_write() is None


@pytest.mark.parametrize("k_tiles", [0, 1, 2, 3, 4, 7])
def test_the_circular_buffer_runs_on_from_tile_to_tile(k_tiles):
    kernel = gl.kernel("two_gemms_registers").configure(block_m=32, block_k=32, block_n1=64)
    operands = chain((32 * 20 + 5, 24, max(0, 32 * k_tiles - 3), 40), "cpu")
    with gl.simulated_card(sms=1):
        assert torch.equal(kernel(*operands), exactly(*operands))


@pytest.mark.parametrize(
    ("shape", "gpu", "fused"),
    [
        ((81920, 64, 576, 128), "H100", "two_gemms_registers"),
        ((128, 64, 64, 128), "H100", "two_gemms_registers"),
        ((81920, 128, 64, 128), "H100", "two_gemms_smem"),
        ((128, 64, 576, 128), "H100", None),
        ((81920, 128, 576, 128), "H100", None),
        ((128, 64, 576, 136), "A100", "two_gemms_smem"),
    ],
)
def test_it_fuses_only_where_that_wins(shape, gpu, fused):
    m, n, k, n1 = shape
    a, w0, w1 = (torch.empty(x, dtype=torch.half, device="meta") for x in [(m, k), (n, k), (n1, n)])
    choice = choose(TwoGemms.of(a, w0.T, w1.T), GPUS[gpu])
    assert (None if choice.then else choice.kernel.name) == fused


def test_the_bound_notices_one_dropped_hidden_column():
    a, b0, b1 = chain((16, 64, 576, 24), "cpu", torch.bfloat16, normal)
    assert gl.compare(exactly(a, b0, b1), a, b0, b1)
    assert not gl.compare(exactly(a, b0[:, 1:], b1[1:]), a, b0, b1)


def test_columns_past_the_hidden_matrix_add_nothing(kernel, device):
    a, b0, b1 = (each.fill_(1) for each in chain((8, 5, 8, 8), device))
    a[2, 0] = -torch.inf  # which makes a NaN with the zeros past b0's edge
    assert torch.equal(kernel(a, b0, b1), exactly(a, b0, b1))


def test_too_wide_is_refused_with_the_remedy(kernel, device):
    with pytest.raises(gl.Unsupported, match=r"`b0` must have at most.*gl\.two_gemms"):
        kernel(*chain((8, kernel.config.block_n + 1, 8, 8), device))
    with pytest.raises(TypeError, match="takes `a`, `b0`, `b1`, but was given 2"):
        kernel(*chain((8, 8, 8, 8), device)[:2])


@settings(max_examples=30)
@given(
    shape=st.tuples(*[st.integers(0, 40), st.sampled_from([0, 7, 64, 65, 129, 300])] * 2),
    dtype=st.sampled_from(DTYPES),
)
def test_two_gemms_takes_any_size_in_plain_row_major(device, shape, dtype):
    operands = [each.contiguous() for each in chain(shape, device, dtype)]
    assert torch.equal(gl.two_gemms(*operands), exactly(*operands))


def test_an_empty_hidden_matrix_gives_the_second_epilogue_of_zero(device):
    bias = integers(1, 8, device=device)[0]
    result = gl.two_gemms(*chain((4, 0, 8, 8), device), bias0=bias[:0], bias1=bias)
    assert torch.equal(result, bias.relu().expand(4, 8))


@pytest.mark.parametrize(
    ("width", "dtype", "said"),
    [
        (64, torch.float16, "Runs two_gemms_registers("),
        (72, torch.float16, "`b0` must have at most `block_n` = 64 columns, not 72"),
        (512, torch.float16, "Runs two GEMMs, unfused:"),
        (64, torch.float32, "takes bf16 and fp16, not fp32"),
    ],
)
def test_explain_says_whether_it_fuses_and_why_not(width, dtype, said):
    assert said in repr(gl.explain(gl.two_gemms, *chain((8, width, 8, 8), "cpu", dtype)))


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"b1": torch.ones(5, 3)}, "`b1` needs one row for each column of `b0`"),
        ({"b1": torch.ones(3, 5).half()}, "`b1` is fp16"),
        ({"b0": torch.ones(4)}, "`b0` must be a matrix"),
        ({"bias0": torch.ones(5)}, r"`bias0` has shape \(5,\)\. Give it shape \(3,\)"),
        ({"bias1": torch.ones(3)}, r"`bias1` has shape \(3,\)\. Give it shape \(5,\)"),
        ({"activation": "gleu"}, "Did you mean 'gelu'"),
    ],
)
def test_wrong_argument(changes, said):
    with pytest.raises(gl.Unsupported, match=said):
        gl.two_gemms(
            **{"a": torch.ones(2, 4), "b0": torch.ones(4, 3), "b1": torch.ones(3, 5)} | changes
        )


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: gl.bench(gl.two_gemms, (8, 8, 8)), r"4 positive sizes, as \(M, N, K, N1\)"),
        (lambda: gl.bench([gl.two_gemms, gl.matmul], 8), "do not share an operation"),
        (lambda: gl.bench(gl.two_gemms, 8, add="c"), "no `c`"),
        (lambda: gl.bench(gl.matmul, 8, add="d"), "`add` must be"),
        (lambda: gl.kernel("two_gemms_registers").configure(warp_n=32), "must equal `block_n`"),
    ],
)
def test_wrong_measurement_or_config(call, said):
    with pytest.raises(gl.Unsupported, match=said):
        call()


@pytest.mark.gpu("graphs and huge sizes")
@pytest.mark.parametrize("shape", [(64, 136, 120), (64, 520, 128), (128, 72, 200), (264, 72, 200)])
def test_many_waves_in_a_graph(shape):
    a, b0, b1 = chain((70001, *shape), "cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = gl.two_gemms(a, b0, b1)
    for _ in range(20):
        a.copy_(a.roll(1, 0))
        graph.replay()
        assert torch.equal(result, exactly(a, b0, b1))
