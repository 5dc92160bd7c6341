"""Writes instruction.cuh. Inline PTX must name every register of a WGMMA, so each N has its own."""

from functools import cache
from textwrap import wrap

import torch

from gemm_lessons.problems.dtypes import FP8
from gemm_lessons.runtime.program import File

PTX_TYPES = {torch.float16: "f16", torch.bfloat16: "bf16"}

TEMPLATE = """\
#pragma once
#include "ptx/wgmma.cuh"

// acc = a * b, plus the old acc if `accumulate`. An operand is K-major unless it is MN_MAJOR.
template <bool MN_MAJOR_A = false, bool MN_MAJOR_B = false>
__device__ inline void wgmma(float (&acc)[{count}], uint64 a, uint64 b, bool accumulate) {{
  asm volatile("{{ .reg .pred accumulate; setp.ne.b32 accumulate, %{accumulate}, 0;"
               "wgmma.mma_async.sync.aligned.m64n{n}k16.f32.{type}.{type} "
               "{{{registers}}}, "
               "%{a}, %{b}, accumulate, 1, 1, %{major_a}, %{major_b}; }}"  // 1: not negated
               : {operands}
               : "l"(a), "l"(b), "r"(int(accumulate)), "n"(int(MN_MAJOR_A)), "n"(int(MN_MAJOR_B)));
}}
"""
NARROW_TEMPLATE = """\
#pragma once
#include "ptx/wgmma.cuh"

constexpr int WGMMA_N = {n};

// acc = a * b, plus the old acc if `accumulate`.
template <bool MN_MAJOR_A = false, bool MN_MAJOR_B = false>
__device__ inline void wgmma({acc} (&acc)[{count}], uint64 a, uint64 b, bool accumulate) {{
  static_assert(!MN_MAJOR_A && !MN_MAJOR_B, "8-bit operands must be K-major");
  asm volatile("{{ .reg .pred accumulate; setp.ne.b32 accumulate, %{accumulate}, 0;"
               "wgmma.mma_async.sync.aligned.m64n{n}k32.{types} "
               "{{{registers}}}, "
               "%{a}, %{b}, accumulate{signs}; }}"
               : {operands}
               : "l"(a), "l"(b), "r"(int(accumulate)));
}}
"""
NARROW = {
    torch.int8: {"acc": "int", "types": "s32.s8.s8", "signs": ""},
    FP8: {"acc": "float", "types": "f32.e4m3.e4m3", "signs": ", 1, 1"},
}
INPUTS = ("a", "b", "accumulate", "major_a", "major_b")
INDENT, COLUMNS = " " * 15, 80


@cache
def instruction_header(n: int, dtype: torch.dtype) -> File:
    count = n // 2  # 64 × n of them, over 128 threads
    registers = wrap(", ".join(f"%{i}" for i in range(count)), COLUMNS)
    kind = "r" if dtype == torch.int8 else "f"
    operands = wrap(", ".join(f'"+{kind}"(acc[{i}])' for i in range(count)), COLUMNS)
    text = (NARROW_TEMPLATE if dtype in NARROW else TEMPLATE).format(
        n=n,
        count=count,
        **NARROW.get(dtype) or {"type": PTX_TYPES[dtype]},
        registers=f' "\n{INDENT}"'.join(registers),
        operands=f"\n{INDENT}  ".join(operands),
        **{name: count + position for position, name in enumerate(INPUTS)},
    )
    return File("instruction.cuh", text)
