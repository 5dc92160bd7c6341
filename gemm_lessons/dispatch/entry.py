"""Where every call starts: that of a public function, and that of a named kernel."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import signature
from typing import Any

from torch import Tensor
from torch._C import _is_any_autocast_enabled
from torch.compiler import is_dynamo_compiling

from gemm_lessons.dispatch import launch_cache
from gemm_lessons.dispatch.autocast import autocast
from gemm_lessons.dispatch.autograd import differentiated, is_differentiated
from gemm_lessons.dispatch.call import Call
from gemm_lessons.dispatch.operation import BY_FUNCTION, BY_NAME, BY_PROBLEM, Arguments, Operation
from gemm_lessons.dispatch.routes import is_watched
from gemm_lessons.dispatch.schema import call_operator
from gemm_lessons.dispatch.torch_operator import define_operators
from gemm_lessons.errors import Unsupported
from gemm_lessons.kernels.kernel import CALLS, Kernel
from gemm_lessons.kernels.registry import enrol


def register(operation: Operation, function: Callable[..., Tensor] | None = None) -> None:
    """Gives it torch operators, and makes its kernels callable. `function` is its public one."""
    for dtype in operation.problem.DTYPES:
        for kernel in operation.kernels(dtype):
            enrol(kernel)
    define_operators(operation)
    BY_NAME[operation.name] = operation
    BY_PROBLEM.setdefault(operation.problem, operation)
    CALLS.setdefault(operation.problem, partial(_call_kernel, operation))
    if function:
        BY_FUNCTION[function] = operation


def dispatch(operation: Operation, arguments: Arguments, kernel: Kernel | None = None) -> Tensor:
    """A plain call takes the same steps as the operator's would, without torch's dispatcher."""
    if is_dynamo_compiling() or is_watched():
        return call_operator(operation, kernel, arguments)
    call = Call(operation, kernel, arguments)
    if not call.key:
        return call_operator(operation, kernel, arguments)
    if _is_any_autocast_enabled():
        call = autocast(call)
    return differentiated(call) if is_differentiated(call) else launch_cache.run(call)


def _call_kernel(
    operation: Operation, kernel: Kernel, operands: Sequence[Any], options: Mapping[str, Any]
) -> Tensor:
    return dispatch(operation, operation.bind(operands, options), kernel)


def call_of(callee: object, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
    """The call that `callee(*args, **kwargs)` would make. An operator's name will do."""
    if isinstance(callee, str) and callee in BY_NAME:
        operation = BY_NAME[callee]
        return autocast(Call(operation, None, operation.bind(args, kwargs)))
    if isinstance(callee, Kernel):
        operation = BY_PROBLEM[callee.operation]
        return autocast(Call(operation, callee, operation.bind(args, kwargs)))
    for function, operation in BY_FUNCTION.items():
        if function is callee:
            given = signature(function).bind(*args, **kwargs)
            given.apply_defaults()
            return autocast(Call(operation, None, operation.bind((), given.arguments)))
    raise Unsupported(
        f"{callee!r} is not a kernel, nor gl.matmul or one of its kin. Pass that first."
    )
