"""Triton's compiler: just in time on a GPU, and ahead of time for reading, which needs none."""

import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gemm_lessons.backends.triton.child import Child
from gemm_lessons.backends.triton.loader import arguments_of, blamed_on, entry_point, load
from gemm_lessons.errors import CompileError, Unsupported
from gemm_lessons.models.banks import WARP_SIZE
from gemm_lessons.problems.layout import META, ceil_div, laid_out_like
from gemm_lessons.runtime.binary import Binary
from gemm_lessons.runtime.context import current_context
from gemm_lessons.runtime.plan import TritonLaunch, mapped
from gemm_lessons.runtime.tools import triton_only_interprets

DIVISOR = 16  # Triton compiles anew for the numbers and addresses that are multiples of this
TUNED = ("BLOCK_M", "BLOCK_N", "BLOCK_K", "num_warps", "num_stages")

Place = tuple[int, ...]


CHILD = Child(interprets=False)


def launch(step: TritonLaunch, index: int) -> None:
    module, arguments = load(step.program), arguments_of(step)
    from triton.runtime.errors import OutOfResources

    try:
        with torch.cuda.device(index), current_context(index), blamed_on(step.program):
            if step.tuned_for and _may_tune(module.autotuned, arguments):
                _launch_tuned(module.autotuned, step, step.tuned_for, arguments)
            else:
                entry_point(step.program)[step.grid](*arguments, **step.options)
    except CompileError as error:
        if isinstance(short := error.__cause__, OutOfResources):
            raise Unsupported(
                f"{step.program.source.name} needs {short.required:,} of {short.name}, but this "
                f"GPU allows {short.limit:,}. Configure smaller tiles or fewer stages."
            ) from None
        raise


def _may_tune(autotuned: Any, arguments: list[Any]) -> bool:
    """Trials cannot be timed inside a CUDA graph, so there it needs a winner already."""
    if not torch.cuda.is_current_stream_capturing():
        return True
    named = dict(zip(autotuned.arg_names, arguments, strict=False))
    dtypes = (str(each.dtype) for each in arguments if hasattr(each, "dtype"))
    return (*(named[name] for name in autotuned.keys), *dtypes) in autotuned.cache


def _launch_tuned(
    autotuned: Any, step: TritonLaunch, size: tuple[int, ...], arguments: list[Any]
) -> None:
    def grid(chosen: dict[str, int]) -> tuple[int]:
        return (ceil_div(size[0], chosen["BLOCK_M"]) * ceil_div(size[1], chosen["BLOCK_N"]),)

    others = {name: value for name, value in step.options.items() if name not in TUNED}
    autotuned[grid](*arguments, **others)


def variants(step: TritonLaunch) -> list[TritonLaunch]:
    """Itself, and each config that Triton's autotuner may run in its place."""
    configs = load(step.program).autotuned.configs if step.tuned_for else ()
    settings = ({name: each.all_kwargs()[name] for name in TUNED} for each in configs)
    return [step, *(replace(step, options={**step.options, **each}) for each in settings)]


def compile_ahead(step: TritonLaunch) -> Binary:
    """What a first call with these arguments would compile. Its shared memory counts as static."""
    if triton_only_interprets():
        outlined = mapped(step, Tensor, lambda x: laid_out_like(x, META, x.data_ptr() % DIVISOR))
        return CHILD.call(compile_ahead, outlined)
    function = entry_point(step.program)
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.runtime.jit import mangle_type

    arguments = arguments_of(step)
    named = dict(zip(function.arg_names, arguments, strict=False))
    signature = {name: mangle_type(x) for name, x in named.items()}
    signature |= {name: "constexpr" for name in function.arg_names if name not in named}
    # Triton knows an argument by its position, and one in a tuple by two.
    names = enumerate(function.arg_names)
    constants: dict[Place, int] = {(i,): step.options[x] for i, x in names if x not in named}
    multiples = {}
    for path, x in _leaves(arguments):
        if type(x) is int and x == 1:
            constants[path] = x
        elif (
            type(number := x.data_ptr() if torch.is_tensor(x) else x) is int
            and not number % DIVISOR
        ):
            multiples[path] = [["tt.divisibility", DIVISOR]]
    capability = int(step.program.architecture.removeprefix("sm_").removesuffix("a"))
    with blamed_on(step.program):
        compiled = triton.compile(
            triton.compiler.ASTSource(function, signature, constants, multiples),
            GPUTarget("cuda", capability, WARP_SIZE),
            {name: x for name, x in step.options.items() if name not in signature},
        )
    ptx = compiled.asm["ptx"]
    report = f"{_report(ptx, capability)}\n{compiled.metadata.shared} bytes smem"
    return Binary(ptx, compiled.asm["cubin"], report)


def _leaves(values: Sequence[Any], above: Place = ()) -> Iterator[tuple[Place, Any]]:
    for position, value in enumerate(values):
        if isinstance(value, tuple):
            yield from _leaves(value, (*above, position))
        else:
            yield (*above, position), value


def _report(ptx: str, capability: int) -> str:
    """Triton does not keep ptxas's count of registers and spills, so this asks again."""
    from triton.backends.nvidia.compiler import get_ptxas, sm_arch_from_capability

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx, encoding="utf-8")
        target = f"--gpu-name={sm_arch_from_capability(capability)}"
        command = [get_ptxas(capability).path, "--verbose", target, "kernel.ptx"]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr
