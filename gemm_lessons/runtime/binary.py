"""A compiled kernel, and what can be read from it."""

import re
from collections import Counter
from dataclasses import astuple, dataclass
from functools import cached_property

from gemm_lessons.errors import CompileError
from gemm_lessons.runtime import elf

_ENTRY = re.compile(r"\.entry\s+(\w+)\s*\(([^)]*)\)")
_PARAMETER = re.compile(r"\.param\s+(?:\.align\s+\d+\s+)?\.([a-z]\d+)\s[^,\[]*(?:\[(\d+)\])?")
_TABLE = re.compile(r"^(?:\.\w+ )?\.(?:global|const) .*?([\w$]+)(?:\[\d*\])? = (.*);", re.MULTILINE)


@dataclass(frozen=True)
class Parameter:
    type: str  # PTX's name for it: u32, f32, ..., or b8 for a struct
    size: int


@dataclass(frozen=True)
class Resources:
    """What ptxas reports for one kernel."""

    registers: int  # per thread, at launch
    static_shared_bytes: int
    stack_bytes: int
    spill_bytes: int  # stores and loads together
    max_threads: int = 1024  # in a block: __launch_bounds__ may lower it


@dataclass(frozen=True, eq=False)
class Binary:
    ptx: str
    cubin: bytes
    log: str

    @cached_property
    def _signature(self) -> tuple[str, str]:
        entries = _ENTRY.findall(self.ptx)
        if len(entries) != 1:
            raise CompileError(
                f"The source must define one __global__ function, but defines {len(entries)}."
            )
        return entries[0]

    @property
    def entry(self) -> str:
        return self._signature[0]

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(
            Parameter(kind, int(kind[1:]) // 8 * int(count or 1))
            for kind, count in _PARAMETER.findall(self._signature[1])
        )

    @cached_property
    def machine_code(self) -> tuple[object, ...]:
        """Its instructions, constants and needs, in a form that holds no names."""
        cluster = re.findall(r"\.reqnctapercluster ([\d, ]+)", self.ptx)
        sections = elf.digests(self.cubin, ".text", ".nv.constant2")  # and ptxas's own literals
        # Every constexpr is declared too, though no instruction reads it.
        uses = Counter(re.findall(r"[\w$]+", self.ptx))
        tables = [values for name, values in _TABLE.findall(self.ptx) if uses[name] > 1]
        sizes = [each.size for each in self.parameters]
        return sections, tables, astuple(self.resources), sizes, cluster

    @cached_property
    def resources(self) -> Resources:
        def total(unit: str) -> int:
            return sum(map(int, re.findall(rf"(\d+) {unit}", self.log)))

        return Resources(
            total("registers"),
            total("bytes smem"),
            total("bytes stack frame"),
            total("bytes spill"),
            *map(int, re.findall(r"\.maxntid (\d+)", self.ptx)),
        )
