"""Put a matrix into the narrow and sparse forms that the kernels of part 7 take, and back.

These are ordinary torch code, for preparing weights ahead of time.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from gemm_lessons.errors import require, unknown
from gemm_lessons.problems.checks import check_matrix, check_operands
from gemm_lessons.problems.dtypes import FLOATS, FP8, HALVES, PACKED_INT4
from gemm_lessons.problems.layout import ceil_div, empty_rows

__all__ = ["compress", "decompress", "pack_int4", "prune", "quantize", "unpack_int4"]

LARGEST = {"int8": 127, "int4": 7, "fp8": 448}
SHARED_ALONG = {"tensor": (0, 1), "row": (1,), "column": (0,)}
PER_WORD = 8
NIBBLE_SHIFTS = (0, 16, 4, 20, 8, 24, 12, 28)  # neighbours lie 16 bits apart, as mma wants them
PIECE = (16, 64)  # of a sparse matrix, whose metadata is one word for each lane of a warp
ALIGNMENT = 16  # bytes


def quantize(x: Tensor, to: str, per: str = "tensor") -> tuple[Tensor, Tensor]:
    """`values` and an fp32 `scale`, such that `values * scale` is near the matrix x.

    `to` is "int8", "fp8" or "int4". There is one scale `per` "tensor", "row" or "column", which
    maps the largest magnitude there to the format's. int4 comes in int8, ready for `pack_int4`.
    An infinity or a NaN passes into its scale, so that a GEMM's result shows it.
    """
    check_operands(FLOATS, x=x)
    for kind, name, known in (("format", to, LARGEST), ("way to scale", per, SHARED_ALONG)):
        if name not in known:
            raise unknown(kind, name, known)
    x = x.detach().float()
    magnitudes = x.abs() if x.numel() else x.new_zeros([max(1, side) for side in x.shape])
    scale = magnitudes.amax(SHARED_ALONG[per], keepdim=True) / LARGEST[to]
    scale = torch.where(scale == 0, 1, scale)
    scaled = (x / scale).clamp(-LARGEST[to], LARGEST[to])
    values = scaled.to(FP8) if to == "fp8" else scaled.round().to(torch.int8)
    return values, scale.reshape(()) if per == "tensor" else scale


def pack_int4(b: Tensor) -> Tensor:
    """From (K, N) int8 values of -8 to 7, to (⌈K / 8⌉, N) int32 words, stored K-major."""
    remedy = 'Get it from gl.formats.quantize(w, "int4", "column").'
    check_matrix("b", b, [torch.int8], remedy)
    require(
        b.is_meta or not ((b < -8) | (b > 7)).any(),
        f"`b` must lie from -8 to 7. {remedy}",
    )
    nibbles = _in_groups(b.T.int() & 15, PER_WORD) << b.new_tensor(NIBBLE_SHIFTS, dtype=torch.int32)
    return _aligned(nibbles.sum(-1, dtype=torch.int32)).T


def unpack_int4(words: Tensor) -> Tensor:
    """The inverse of `pack_int4`, with K rounded up to a multiple of 8."""
    check_matrix("words", words, [PACKED_INT4], "Pass what gl.formats.pack_int4 gave.")
    nibbles = words.T[..., None] >> words.new_tensor(NIBBLE_SHIFTS) & 15
    return ((nibbles ^ 8) - 8).flatten(1).to(torch.int8).T


def prune(a: Tensor) -> Tensor:
    """Of every four neighbours in a row, keep the two of largest magnitude and zero the others."""
    check_operands(FLOATS, a=a)
    fours = _in_groups(a.detach(), 4)
    return fours.scatter(-1, _by_magnitude(fours)[..., 2:], 0).flatten(1)[:, : a.shape[1]]


def compress(a: Tensor) -> tuple[Tensor, Tensor]:
    """The `values` of a pruned (M, K) matrix, two for every four columns, and their `metadata`."""
    check_operands(HALVES, a=a)
    fours = _in_groups(a.detach(), 4)
    require(
        a.is_meta or (fours.count_nonzero(-1) <= 2).all(),
        "`a` has more than two nonzeros among four neighbours. Pass gl.formats.prune(a).",
    )
    places = _by_magnitude(fours)[..., :2].sort(-1).values
    return _aligned(fours.gather(-1, places).flatten(1)), _metadata(places)


def decompress(values: Tensor, metadata: Tensor) -> Tensor:
    """The inverse of `compress`, with K rounded up to a multiple of 4."""
    check_compressed(values, metadata)
    pairs = values.unflatten(1, (values.shape[1] // 2, 2))
    fours = values.new_zeros((*pairs.shape[:2], 4))
    return fours.scatter(-1, _places(metadata)[: len(pairs), : pairs.shape[1]], pairs).flatten(1)


def check_compressed(values: Tensor, metadata: Tensor) -> None:
    check_operands(HALVES, values=values)
    check_matrix("metadata", metadata, [torch.int32])
    rows, cols = values.shape
    size = ceil_div(rows, PIECE[0]), ceil_div(2 * cols, PIECE[1]) * 32
    require(
        cols % 2 == 0 and (metadata.shape, metadata.device) == (size, values.device),
        f"`values` of shape {(rows, cols)} on {values.device} do not go with `metadata` of shape "
        f"{tuple(metadata.shape)} on {metadata.device}. Pass what gl.formats.compress gave.",
    )


# A place takes 2 bits. Lane 4 * r + q of a warp has a word with the 16 places of rows r and r + 8
# of a piece, in its columns 16 * q to 16 * q + 15.
def _metadata(places: Tensor) -> Tensor:
    rows, fours, _ = places.shape
    down, across = ceil_div(rows, PIECE[0]), ceil_div(4 * fours, PIECE[1])
    padded = torch.arange(2, device=places.device).repeat(16 * down, 16 * across, 1)
    padded[:rows, :fours] = places
    by_lane = padded.view(down, 2, 8, across, 4, 8).permute(0, 3, 2, 4, 1, 5)
    shifts = torch.arange(0, 32, 2, device=places.device)
    return (by_lane.reshape(down, 32 * across, 16) << shifts).sum(-1).int()


def _places(metadata: Tensor) -> Tensor:
    down, across = len(metadata), metadata.shape[1] // 32
    by_lane = metadata[..., None] >> torch.arange(0, 32, 2, device=metadata.device) & 3
    in_order = by_lane.reshape(down, across, 8, 4, 2, 8).permute(0, 4, 2, 1, 3, 5)
    return in_order.reshape(16 * down, 16 * across, 2)


def _in_groups(rows: Tensor, size: int) -> Tensor:
    groups = ceil_div(rows.shape[1], size)
    return F.pad(rows, (0, groups * size - rows.shape[1])).unflatten(1, (groups, size))


def _by_magnitude(fours: Tensor) -> Tensor:
    return fours.abs().argsort(dim=-1, descending=True, stable=True)


def _aligned(rows: Tensor) -> Tensor:
    return empty_rows(len(rows), rows.shape[1], rows.dtype, rows.device, ALIGNMENT).copy_(rows)
