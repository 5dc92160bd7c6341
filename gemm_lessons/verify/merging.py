"""The simulator runs PTX, but ptxas may merge neighbouring shared accesses into wider ones."""

import re
from collections import Counter

from gemm_lessons.errors import Unavailable
from gemm_lessons.runtime.binary import Binary
from gemm_lessons.runtime.toolkit import disassemble

WMMA_STORE_BITS = [64] * 4  # of a row-major fp32 accumulator


def keeps_shared_accesses(binary: Binary) -> bool:
    """Whether the SASS has the PTX's widths of shared load and store, in the same proportions."""
    try:
        sass = disassemble(binary.cubin)
    except Unavailable:
        return False
    for in_ptx, in_sass in (("ld", "LDS"), ("st", "STS")):
        found = re.findall(
            rf"\b{in_ptx}\.(?:volatile\.)?shared\.(?:v(\d)\.)?[a-z](\d+)", binary.ptx
        )
        before = Counter(int(count or 1) * int(bits) for count, bits in found)
        if in_ptx == "st":
            stores = re.findall(r"wmma\.store\S+row\.m16n16k\d+\.shared\.f32", binary.ptx)
            before.update(WMMA_STORE_BITS * len(stores))
        # ptxas pads some sequences with loads that never run.
        widths = re.findall(rf"(?<!@!PT )\b{in_sass}(?:\.[US]?(\d+))?[ .]", sass)
        if _shares(before) != _shares(Counter(int(bits or 32) for bits in widths)):
            return False
    return True


def _shares(widths: Counter[int]) -> dict[int, float]:
    return {bits: count / widths.total() for bits, count in widths.items()}
