"""Convolution, against torch's in float64."""

import pytest
import torch
import torch.nn.functional as F
from helpers import integers, one_in
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import gemm_lessons as gl
from gemm_lessons.kernels.convolution.implicit_conv import TILES
from gemm_lessons.verify.subject import Subject


@pytest.fixture(params=["implicit_conv_mma", "implicit_conv"])
def kernel(request):
    return gl.kernel(request.param)


def channels_last(count, channels, height, width, device="cpu"):
    rows = integers(count * height * width, channels, device=device)
    return rows.view(count, height, width, channels).permute(0, 3, 1, 2)


def exactly(x, weight, bias=None, *settings):
    bias = None if bias is None else bias.double()
    return F.conv2d(x.double(), weight.double(), bias, *settings).to(x.dtype)


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


def test_check_passes_in_every_dtype(kernel, check_every_dtype):
    for result in check_every_dtype(kernel):
        assert result, result


@given(size=pairs(1, 14), side=pairs(1, 4), steps=st.tuples(pairs(1, 3), pairs(0, 4), pairs(1, 3)))
def test_any_stride_padding_and_dilation(kernel, device, size, side, steps):
    _, padding, dilation = steps
    assume(all(size[i] + 2 * padding[i] > dilation[i] * (side[i] - 1) for i in (0, 1)))
    x, weight = channels_last(3, 24, *size, device), channels_last(13, 24, *side, device)
    bias = integers(1, 13, device=device)[0]
    assert torch.equal(kernel(x, weight, bias, *steps), exactly(x, weight, bias, *steps))


@pytest.mark.parametrize("tile", one_in(2, TILES))
def test_every_tile_and_more_tiles_than_sms(tile):
    kernel = gl.kernel("implicit_conv").configure(block_m=tile[0], block_n=tile[1])
    with gl.simulated_card(sms=1):
        result = gl.check(kernel, (2, 12, 13, 40, 264, 2, 1), dtype="fp16")
    assert result, result


@pytest.mark.parametrize(("channels", "layers"), [(24, 2), (24, 9), (72, 3)])
def test_split_k_may_start_within_a_tap_and_adds_the_bias_once(device, channels, layers):
    kernel = gl.kernel("implicit_conv").configure(block_m=64, block_n=64, layers=layers)
    x, weight = channels_last(2, channels, 5, 7, device), channels_last(13, channels, 3, 3, device)
    bias = integers(1, 13, device=device)[0]
    assert torch.equal(kernel(x, weight, bias, 1, 1), exactly(x, weight, bias, 1, 1))


def test_a_small_image_is_spread_over_the_gpu():
    x, weight = channels_last(1, 512, 7, 7), channels_last(512, 512, 3, 3)
    with gl.simulated_card(sms=132):
        config = gl.explain(gl.conv2d, x, weight, padding=1).kernel.config
    assert config.layers * 512 // config.block_n >= 64


@pytest.mark.gpu("a thousand repeats")
@pytest.mark.parametrize("layers", [1, 3])
@pytest.mark.parametrize("tile", TILES)
def test_every_tile_is_exact_a_thousand_times(tile, layers):
    kernel = gl.kernel("implicit_conv").configure(block_m=tile[0], block_n=tile[1], layers=layers)
    if obstacle := Subject.of(kernel).obstacle():
        pytest.skip(obstacle)
    x, weight = channels_last(9, 40, 30, 31, "cuda"), channels_last(264, 40, 3, 3, "cuda")
    expected = exactly(x, weight, None, 1, 1)
    assert not sum((kernel(x, weight, padding=1) != expected).any() for _ in range(1000))


@pytest.mark.parametrize("k_tiles", range(1, 10))
def test_every_phase_of_the_circular_buffer(kernel, device, k_tiles):
    x, weight = channels_last(1, 64, 3, 12, device), channels_last(8, 64, 1, k_tiles, device)
    assert torch.equal(kernel(x, weight), exactly(x, weight))


def test_few_channels(device):
    x, weight = channels_last(1, 3, 9, 7, device), channels_last(5, 3, 3, 3, device)
    result = gl.conv2d(x, weight, stride=2, padding=1)
    assert torch.equal(result, exactly(x, weight, None, 2, 1))
    assert result.is_contiguous(memory_format=torch.channels_last)
    assert "multiple of 8 channels, not 3" in gl.explain(gl.conv2d, x, weight).copies[0]


LAYOUTS = {
    "channels first": lambda x: x.contiguous(),
    "cropped": lambda x: F.pad(x, (1, 1, 1, 1), value=torch.nan)[..., 1:-1, 1:-1],
    "some channels": lambda x: torch.cat([x * torch.nan, x], 1)[:, x.shape[1] :],
    "one for all": lambda x: x[:1].expand_as(x),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=4)
@given(channels=st.sampled_from([1, 8, 12, 16]), side=pairs(1, 3))
def test_any_layout(device, layout, channels, side):
    x = LAYOUTS[layout](channels_last(2, channels, 5, 6, device))
    weight = LAYOUTS[layout](channels_last(7, channels, *side, device))
    assert torch.equal(gl.conv2d(x, weight, padding=1), exactly(x, weight, None, 1, 1))


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("padding", ["same", "valid"])
def test_padding_by_name(device, padding):
    x, weight = channels_last(1, 8, 6, 7, device), channels_last(8, 8, 2, 3, device)
    assert torch.equal(gl.conv2d(x, weight, padding=padding), exactly(x, weight, None, 1, padding))


@pytest.mark.parametrize(("images", "filters"), [(0, 8), (2, 0)])
def test_empty_result(device, images, filters):
    x, weight = channels_last(images, 8, 4, 5, device), channels_last(filters, 8, 3, 3, device)
    assert gl.conv2d(x, weight).shape == (images, filters, 2, 3)


def test_nothing_but_the_result_is_allocated():
    x, weight = channels_last(2, 8, 6, 6), channels_last(8, 8, 3, 3)
    trace = gl.trace(gl.conv2d, x, weight, padding=1)
    assert gl.explain(gl.conv2d, x, weight, padding=1).copies == ()
    assert "a workspace" not in {event.target for event in trace.events}


@pytest.mark.gpu("huge sizes")
def test_past_two_to_the_31_elements(kernel, device):
    if torch.cuda.mem_get_info()[0] < 14 * 2**30:
        pytest.skip("needs 14 GB of free GPU memory")
    x = torch.zeros((520, 256, 256, 64), dtype=torch.half, device=device).permute(0, 3, 1, 2)
    x[-1:], weight = channels_last(1, 64, 256, 256, device), channels_last(64, 64, 3, 3, device)
    assert torch.equal(kernel(x, weight, padding=1)[-1:], exactly(x[-1:], weight, None, 1, 1))
    torch.cuda.empty_cache()


X, W = channels_last(1, 8, 4, 4), channels_last(8, 8, 3, 3)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: gl.conv2d(X[0], W), "images, channels, height, width"),
        (lambda: gl.conv2d(X.float(), W.float()), "bf16 or fp16"),
        (lambda: gl.conv2d(X, W.bfloat16()), r"weight\.to\(x\.dtype\)"),
        (lambda: gl.conv2d(X, W[:, :4]), "8 channels and `weight` has 4"),
        (lambda: gl.conv2d(X, W, torch.ones(4)), r"`bias` has shape \(4,\)"),
        (lambda: gl.conv2d(X, W, stride=0), "`stride` is 0"),
        (lambda: gl.conv2d(X, W, padding=(1, 2, 3)), "a pair"),
        (lambda: gl.conv2d(X, W, stride=2, padding="same"), "stride of 1"),
        (lambda: gl.conv2d(X, W, dilation=2), "covers 5×5"),
        (lambda: gl.kernel("implicit_conv")(X.contiguous(), W), "channels-last.*gl.conv2d"),
    ],
)
def test_wrong_arguments(call, said):
    with pytest.raises(gl.Unsupported, match=said):
        call()
