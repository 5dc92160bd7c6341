"""Block-scaled fp8 and int4 in groups, whose scales the mainloop applies."""

from dataclasses import replace
from itertools import product

import pytest
import torch
from helpers import gradients, integers, normal, one_in, slow_if

import gemm_lessons as gl
from gemm_lessons import backends
from gemm_lessons.dispatch.tuning import key_of
from gemm_lessons.models.gpu import BOOK_GPU, GPUS
from gemm_lessons.models.occupancy import occupancy
from gemm_lessons.ops import scaled_choice
from gemm_lessons.ops.split_k_configs import HEIGHTS
from gemm_lessons.problems.dtypes import E5M2, FP8
from gemm_lessons.problems.examples import Terms
from gemm_lessons.problems.grouped import Grouped
from gemm_lessons.problems.scaled import Scaled
from gemm_lessons.problems.shape import Shape
from gemm_lessons.runtime.limits import check_launch
from gemm_lessons.verify.compare import Expectation
from gemm_lessons.verify.subject import Subject

HALF, BF16, FP32 = torch.float16, torch.bfloat16, torch.float32
formats, named = gl.formats, gl.kernel
NAMES = ["fp8_blocks", "fp8_skinny", "grouped_fp8", "int4_groups", "int4_hopper"]


@pytest.fixture
def hopper():
    return "cpu" if Subject.of("fp8").obstacle() else "cuda"


def uneven(rows, cols, device="cpu"):
    """Random normal, times a size that changes every 32 rows and columns."""
    sizes = normal(-(-rows // 32), -(-cols // 32), FP32).exp()
    return (normal(rows, cols, FP32) * sizes.kron(torch.ones(32, 32))[:rows, :cols]).to(device)


def in_blocks(size, device="cpu", kinds=("fp8", "fp8")):
    m, n, k = size
    a, scale_a = formats.quantize(uneven(m, k, device), kinds[0], (1, 128))
    w, scale_w = formats.quantize(uneven(n, k, device), kinds[1], (128, 128))
    return a, w.T, scale_a, scale_w.T


def in_groups(size, group, dtype=HALF, zero_points=True, device="cpu"):
    m, n, k = size
    w = uneven(k, n, device)
    values, scale, *zero = formats.quantize(w, "int4", (group, 1), zero_points=zero_points)
    scale = scale.half() if zero_points else scale  # as checkpoints have it
    operands = normal(m, k, dtype, device), formats.pack_int4(values), 1.0, scale
    return operands, dict(zip(["zero_b"], zero, strict=False))


def compared(result, *operands, **options):
    return Expectation.of(Scaled.of(*operands, out_dtype=result.dtype, **options)).compare(result)


@pytest.mark.parametrize("name", NAMES)
def test_check_passes_in_every_dtype(name, check_every_dtype):
    for result in check_every_dtype(named(name), simulate=False):
        assert result, result


@pytest.mark.parametrize("name", one_in(2, NAMES))
def test_the_stages_wrap_round_within_a_tile_and_between_tiles(name):
    kernel = named(name)
    deep = kernel.config.block_k * (2 * kernel.config.stages + 1) * 2
    shapes = [kernel.shape_like(x) for x in (Shape(20, 40, deep), Shape(300, 530, 130))]
    with gl.simulated_card(sms=2):
        result = gl.check(kernel, shapes)
    assert result, result


@pytest.mark.parametrize("name", one_in(2, ["fp8_skinny", "int4_hopper"]))
@pytest.mark.parametrize("cluster", one_in(3, [3, 6, 8]))
def test_a_cluster_that_divides_neither_k_nor_the_tile(name, cluster):
    kernel = named(name).configure(cluster=cluster, block_m=8, block_k=128)
    with gl.simulated_card(sms=8):
        result = gl.check(kernel, (13, 70, 512))
    assert result, result


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("int4_hopper", {"block_m": 24, "block_n": 192, "block_k": 128, "set_k": 64}),
        slow_if(True, "int4_hopper", {"block_m": 8, "block_n": 64, "block_k": 64}),
        slow_if(True, "int4_hopper", {"set_k": 128}),
        slow_if(True, "fp8_skinny", {"block_n": 64}),
    ],
)
def test_other_widths_with_an_l2_prefetch_longer_than_the_slice(name, settings):
    kernel = named(name).configure(**settings, read_once=True, head_start=4)
    result = gl.check(kernel, (29, 200, 384))
    assert result, result


@pytest.mark.gpu("shapes as large as a model's")
@pytest.mark.parametrize("m", one_in(2, [1, 13, 45, 99, 300, 1001]))
@pytest.mark.parametrize(("n", "k"), [(14320, 640), slow_if(True, 1008, 4224)])
def test_every_config_that_autotuning_may_pick(hopper, m, n, k):
    groups, zero = in_groups((m, n, k), 128, BF16, device=hopper)
    for operands, options in ((groups, zero), (in_blocks((m, n, k - 16), hopper), {})):
        problem = Scaled.of(*operands, out_dtype=BF16, **options)
        expected = Expectation.of(problem)
        for rival in scaled_choice.choose(problem, backends.gpu_for(problem.device)).rivals:
            assert expected.compare(Subject.of(rival).run_from_poison(problem)), rival


@pytest.mark.parametrize("m", one_in(2, [16, 8, 64]))
@pytest.mark.parametrize("scales", one_in(2, ["group128", "group32", None]))
def test_two_blocks_do_fit_where_the_choice_counts_on_it(m, scales):
    subject = Subject.of(gl.scaled_matmul, "bf16", Terms(scales=scales))
    launch = subject.own_launch(subject.problem(Shape(m, 28672, 4096), BOOK_GPU), BOOK_GPU)
    assert launch.program.source.stem == "int4_hopper"
    registers = backends.binary_of(launch).resources.registers
    assert occupancy(*launch.block, registers, launch.shared_bytes).blocks >= 2


@pytest.mark.parametrize("name", one_in(3, NAMES[:3]))
def test_the_code_that_a_kernel_shows_has_the_scales_in_its_mainloop(name):
    assert "cp.async.ca.shared.global" in named(name).ptx


def test_autotuning_keeps_a_winner_for_each_format_of_the_scales():
    """Their stages differ in size, so one format's winner may not fit another."""
    keys = set()
    for group, zero_points in product((64, 128), (False, True)):
        operands, options = in_groups((300, 64, 256), group, zero_points=zero_points)
        choice = scaled_choice.choose(Scaled.of(*operands, out_dtype=HALF, **options), BOOK_GPU)
        keys.add(key_of(replace(choice, kernel=named("int4_hopper"))))
    assert len(keys) == 4


def test_the_reference_of_blocks_is_the_sum_over_k_tiles():
    a, b, scale_a, scale_b = operands = in_blocks((3, 200, 300))
    expected = torch.zeros(3, 200, dtype=torch.float64)
    for col in range(200):
        for k in range(3):
            part = slice(128 * k, 128 * k + 128)
            scale = scale_a[:, k].double() * scale_b[k, col // 128]
            expected[:, col] += scale * (a[:, part].double() @ b[part, col].double())
    torch.testing.assert_close(Scaled.of(*operands, out_dtype=FP32).reference().value, expected)


SIZES = [(141, 277, 331), (5, 129, 1300), (1, 1, 129), (128, 300, 64), (70, 8, 0), (0, 8, 256)]


@pytest.mark.parametrize("size", [*SIZES[:2], *one_in(2, SIZES[2:])], ids=str)
def test_blocks_at_ragged_sizes(hopper, size):
    operands = in_blocks(size, hopper)
    options = {"bias": normal(1, size[1], FP32, hopper)[0], "activation": "silu"}
    result = gl.scaled_matmul(*operands, out_dtype=BF16, **options)
    assert compared(result, *operands, **options)


@pytest.mark.parametrize("m", [slow_if(False, 9), slow_if(True, 130)])
@pytest.mark.parametrize("kinds", one_in(3, [("e5m2", "fp8"), ("fp8", "e5m2"), ("e5m2", "e5m2")]))
def test_blocks_of_either_kind_of_fp8(hopper, kinds, m):
    operands = in_blocks((m, 140, 272), hopper, kinds)
    assert compared(gl.scaled_matmul(*operands, out_dtype=FP32), *operands)


def test_e5m2_with_one_scale_saturates_as_its_result(hopper):
    a, b = integers(20, 64, E5M2, hopper), integers(64, 24, FP8, hopper)
    wanted = (a.float() @ b.float() * 4096).clamp(-57344, 57344)
    assert wanted.max() == 57344
    result = gl.scaled_matmul(a, b, 4096, 1, out_dtype=E5M2)
    assert torch.equal(result.float(), wanted.to(E5M2).float())


def test_block_scales_may_have_any_strides_and_are_never_copied(hopper):
    a, b, scale_a, scale_b = in_blocks((9, 260, 400), hopper)
    expected = gl.scaled_matmul(a, b, scale_a, scale_b, out_dtype=FP32)
    spaced = (each.repeat_interleave(3, 1)[:, 1::3] for each in (scale_a, scale_b))
    for scales in ((scale_a.T.contiguous().T, scale_b.contiguous()), tuple(spaced)):
        assert torch.equal(gl.scaled_matmul(a, b, *scales, out_dtype=FP32), expected)
        assert not gl.explain(gl.scaled_matmul, a, b, *scales, out_dtype=FP32).copies
    operands = a, b, scale_a[:1, :1].expand(9, 4), scale_b
    assert compared(gl.scaled_matmul(*operands, out_dtype=FP32), *operands)


@pytest.mark.parametrize("dim", [0, 1])
def test_a_wrong_scale_index_fails_the_bound(hopper, dim):
    blocks, (groups, zero) = in_blocks((9, 260, 400), hopper), in_groups((9, 32, 256), 64)
    result = gl.scaled_matmul(*blocks, out_dtype=FP32)
    assert compared(result, *blocks)
    assert not compared(result, *blocks[:2], blocks[2].roll(1, dim), blocks[3])
    assert not compared(result, *blocks[:3], blocks[3].roll(1, dim))

    result = gl.scaled_matmul(*groups, out_dtype=FP32, **zero)
    assert compared(result, *groups, **zero)
    assert not compared(result, *groups[:3], groups[3].roll(1, dim), **zero)
    assert not compared(result, *groups, zero_b=zero["zero_b"].roll(1, dim))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("fp8_skinny", "slice.tile, slice.begin);", "slice.tile, 0);"),
        ("int4_groups", "scales, k / SCALE_K", "scales, k_tile"),
        slow_if(True, "int4_groups", "scales, k / SCALE_K", "scales, k / 128"),
        slow_if(True, "grouped_fp8", "K, tiles.group);", "K);"),
        slow_if(True, "int4_hopper", "zeros, from.zeros, k / SCALE_K", "zeros, from.zeros, 0"),
    ],
)
def test_check_notices_a_kernel_with_a_wrong_scale_index(name, old, new):
    kernel = named(name).edit(old, new)
    assert "elements are wrong" in gl.check(kernel, [kernel.shape_like(Shape(16, 64, 512))]).verdict


@pytest.mark.parametrize("as_list", [slow_if(False, False), slow_if(True, True)])
@pytest.mark.parametrize("size", one_in(2, [(150, 140, 300), (20, 8, 0)]), ids=str)
def test_experts_have_their_own_scales(hopper, size, as_list):
    m, n, _ = size
    a, b, scale_a, scale_b = in_blocks(size, hopper)
    experts = [b.float().roll(shift, 1).to(FP8).contiguous() for shift in range(4)]  # by rows
    scales = torch.stack([scale_b * factor for factor in (1, 3, 0.7, 5)])
    ends = [m // 8, m // 8, m - 7, m - 2]
    result = gl.grouped_matmul(
        a,
        experts if as_list else torch.stack(experts),
        torch.tensor(ends, dtype=torch.int32, device=hopper),
        scale_a=scale_a,
        scale_b=scales,
        out_dtype=BF16,
    )
    for rows, *own in zip(map(slice, [0, *ends], ends), experts, scales, strict=False):
        assert compared(result[rows], a[rows], own[0], scale_a[rows], own[1])
    assert torch.equal(result[-2:], result.new_zeros((2, n)))


def test_the_baseline_of_experts_is_the_same_gemms_in_bf16():
    problem = Subject.of("grouped_fp8").problem(Grouped.SHAPE(40, 136, 256, 3), BOOK_GPU, "cpu")
    assert torch.equal(problem._in_bf16().reference().value, problem.reference().value)


GROUPED = [
    ((5, 77, 352), 32, HALF, True),
    ((70, 136, 192), 64, BF16, False),
    ((250, 130, 384), 128, BF16, True),
    ((33, 16, 1280), 128, HALF, False),
    ((1, 1, 32), 32, BF16, True),
    ((3, 8, 0), 64, HALF, True),
]


@pytest.mark.parametrize("gpu", [BOOK_GPU, GPUS["A100"]], ids=lambda gpu: gpu.name)
@pytest.mark.parametrize("case", one_in(2, GROUPED), ids=str)
def test_groups_at_ragged_sizes(case, gpu):
    """Each GPU's choice of kernel and config, on the simulator."""
    operands, options = in_groups(*case)
    options |= {"bias": normal(1, case[0][1], FP32)[0], "out_dtype": case[2]}
    problem, subject = Scaled.of(*operands, **options), Subject.of(gl.scaled_matmul, case[2])
    backends.run(subject.plan(problem, gpu), problem)
    assert Expectation.of(problem).compare(problem.out)


@pytest.mark.parametrize("dtype", [HALF, BF16])
@pytest.mark.parametrize("name", one_in(2, ["int4_hopper", "int4_groups"]))
def test_every_weight_less_every_zero_point_is_exact(hopper, name, dtype):
    values = ((torch.arange(32)[:, None] + torch.arange(256)) % 16 - 8).to(hopper, torch.int8)
    zero = torch.arange(-128, 128, dtype=torch.int8, device=hopper)[None]
    a, ones = torch.eye(32, dtype=dtype, device=hopper), torch.ones(1, 256, device=hopper)
    result = named(name)(a, formats.pack_int4(values), 1, ones, zero_b=zero, out_dtype=FP32)
    assert torch.equal(result, values.float() - zero)


@pytest.mark.parametrize("name", ["int4_hopper", "int4_groups"])
def test_reading_the_weights_has_no_bank_conflicts(name):
    operands, zero = in_groups((16, 128, 256), 128)
    kernel = named(name).configure(**{"cluster": 1} if name == "int4_hopper" else {})
    trace = gl.trace(kernel, *operands, out_dtype=HALF, **zero)
    assert trace.total("conflicts", "ldmatrix", "shared load") == 0


def test_groups_have_gradients(device):
    x, values = integers(16, 128, HALF, device), integers(128, 24, torch.int8, device)
    scale, zero = 2.0 ** integers(4, 24, FP32, device), integers(4, 24, torch.int8, device, seed=1)
    words, down = formats.pack_int4(values), 2.0 ** integers(16, 1, FP32, device)

    def ours(x, down, scale):
        return gl.scaled_matmul(x, words, down, scale, zero_b=zero, out_dtype=FP32)

    def torchs(x, down, scale):
        return down * x @ ((values.view(4, 32, 24) - zero[:, None]) * scale[:, None]).flatten(0, 1)

    found = gradients(ours, [each.requires_grad_() for each in (x, down, scale)])
    wide = [each.detach().double().requires_grad_() for each in (x, down, scale)]
    for got, wanted in zip(found, gradients(torchs, wide), strict=True):
        torch.testing.assert_close(got, wanted.to(got.dtype), rtol=1e-3, atol=1e-3)


def test_fp8_experts_have_no_gradient(hopper):
    a, b, scale_a, scale_b = in_blocks((9, 16, 256), hopper)
    offsets = torch.tensor([9], dtype=torch.int32, device=hopper)
    scales = {"scale_a": scale_a.requires_grad_(), "scale_b": scale_b[None]}
    with pytest.raises(gl.Unsupported, match="no gradient in fp8"):
        gl.grouped_matmul(a, b[None], offsets, out_dtype=BF16, **scales).sum().backward()


def test_both_formats_compile_into_one_graph_for_any_number_of_rows(hopper):
    def both(blocks, groups, zero):
        first = gl.scaled_matmul(*blocks, out_dtype=FP32)
        return first + gl.scaled_matmul(*groups, out_dtype=FP32, **zero)

    compiled = torch.compile(both, fullgraph=True, dynamic=True, backend="aot_eager")
    for size in ((9, 32, 256), (11, 32, 256)):
        arguments = in_blocks(size, hopper), *in_groups(size, 64, device=hopper)
        assert torch.equal(compiled(*arguments), both(*arguments))


def choices():
    for scales, dtype in (("block", "fp8"), ("group32", "bf16"), ("group128", "fp16")):
        for m in (*HEIGHTS, 1000, 4096):
            yield slow_if((scales, m) not in [("block", 128), ("group32", 224)], scales, dtype, m)


@pytest.mark.parametrize(("scales", "dtype", "m"), list(choices()))
@pytest.mark.parametrize("n", one_in(3, [4096, 11008, 28672]))
def test_the_chosen_config_fits_and_does_not_spill(scales, dtype, m, n):
    subject = Subject.of(gl.scaled_matmul, dtype, Terms(scales=scales))
    problem = subject.problem(Shape(m, n, 7168), BOOK_GPU)
    if scales == "group32":  # the largest that a stage's scales can be
        problem = replace(problem, scale_b=problem.scale_b.float())
    (launch,) = subject.plan(problem, BOOK_GPU)
    check_launch(launch, binary := backends.binary_of(launch), BOOK_GPU)
    assert binary.resources.spill_bytes == 0
    assert "Performance Loss" not in binary.log


A, B, SCALE_A, SCALE_B = in_blocks((4, 300, 400))
(X, WORDS, _, SCALE), ZERO = in_groups((4, 16, 192), 64)
OFFSETS, INT8S = torch.tensor([4], dtype=torch.int32), torch.ones(192, 16, dtype=torch.int8)


def call(*operands, using=gl.scaled_matmul, **options):
    return lambda: using(*operands, out_dtype=FP32, **options)


@pytest.mark.parametrize(
    ("attempt", "said"),
    [
        (call(A, B, SCALE_A, SCALE_B.T), r"they must be \(4, 4\) and \(4, 3\)"),
        (call(A, B, 1.0, SCALE_B), r"`scale_a` is a number.*may be \(4, 1\) and \(1, 300\)"),
        (call(A, B, SCALE_A, torch.ones(1, 300)), "fits no format"),
        (call(A, B, SCALE_A.half(), SCALE_B), "must be fp32"),
        (call(A, B, SCALE_A, SCALE_B, **ZERO), "only for packed int4"),
        (call(A, B, SCALE_A, SCALE_B, using=named("fp8")), "Use fp8_blocks"),
        (call(X, WORDS, 1, SCALE[:2]), r"must be \(6, 16\).*must be \(3, 16\).*must divide K"),
        (call(X, WORDS, 1, SCALE.T), r"groups of 64, `scale_b` must be \(3, 16\)"),
        (call(X, WORDS, 1, SCALE[:1], zero_b=ZERO["zero_b"][:1]), r"must be \(3, 16\).*`zero_b`"),
        (call(X, WORDS, 1, SCALE, zero_b=ZERO["zero_b"][:1]), r"shape of `scale_b`, \(3, 16\)"),
        (call(X, WORDS, 1, SCALE, zero_b=SCALE), "must be int8"),
        (call(X, INT8S, 1, SCALE), r"fits no format.*pack_int4\(b\)"),
        (call(X, formats.pack_int4(INT8S.T), 1, SCALE), "transpose it before you pack it"),
        (call(X, B[None, :192], OFFSETS, using=gl.grouped_matmul), "`a` must be too. Quantize it"),
        (lambda: gl.check("int4_groups", (16, 64, 300)), "groups of 128 need it to be a multiple"),
        (call(X, WORDS, 1, SCALE, using=named("mixed_input")), "Use int4_groups"),
        (call(X, INT8S.T.contiguous().T, 1, 1, using=named("int4_hopper")), "takes packed int4"),
        (call(X, WORDS, 1, SCALE.T.contiguous().T, using=named("int4_hopper")), "row-major"),
        (call(A, B[None], OFFSETS, using=gl.grouped_matmul), r"missing.*shape \(1, 4, 3\)"),
        (call(X, X.T[None], OFFSETS, scale_a=SCALE, using=gl.grouped_matmul), "are for fp8"),
        (
            lambda: gl.grouped_matmul(A, B[None], OFFSETS, scale_a=SCALE_A, scale_b=SCALE_B[None]),
            "`out_dtype` is None",
        ),
        (lambda: named("int4_hopper").configure(block_k=64, set_k=64), "at most half"),
        (lambda: named("int4_hopper").configure(block_m=160, block_n=192), "up to 152"),
        (lambda: gl.bench("fp8", 256, scales="group64"), "not measured with `scales`"),
        (lambda: gl.bench("fp8", 256, scales="blocks"), "Did you mean 'block'"),
    ],
)
def test_wrong_arguments(attempt, said):
    with pytest.raises(gl.Unsupported, match=said):
        attempt()


def test_a_scale_of_none_is_refused():
    with pytest.raises(TypeError, match=r"For no scale, pass 1\.0"):
        call(X, WORDS, None, SCALE)()
