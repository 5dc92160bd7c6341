"""Every operation, and a named kernel, gives the right value wherever torch can put a call."""

import io
import pickle
from functools import partial

import numpy as np
import pytest
import torch
from calls import CASES, SWIZZLED, ep, leaves, upcast
from helpers import exact, gradients
from torch._dynamo.testing import CompileCounterWithBackend
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import gemm_lessons as gl
from gemm_lessons.dispatch.schema import NAMESPACE


@pytest.fixture(params=CASES)
def case(request):
    torch.compiler.reset()
    return CASES[request.param]


def assert_right(result, case, tensors):
    assert result.any()
    assert torch.equal(result, case.expected(tensors).to(result.dtype))


def assert_right_gradients(function, case, tensors):
    tensors = leaves(tensors)
    assert_right(function(*tensors), case, tensors)
    if case.no_gradient:
        with pytest.raises(gl.Unsupported, match=case.no_gradient):
            gradients(function, tensors)
        return
    expected = gradients(case.torchs, leaves(upcast(tensors)))
    for found, wanted in zip(gradients(function, tensors), expected, strict=True):
        assert torch.equal(found, wanted.to(found.dtype))


def counting_graphs(function, device, **options):
    backend = "inductor" if device.type == "cuda" else "aot_eager"  # which needs no C++ compiler
    counter = CompileCounterWithBackend(backend)
    return torch.compile(function, fullgraph=True, backend=counter, **options), counter


def eager(case, device):
    for seed in range(2):  # the second comes from the launch cache
        assert_right_gradients(case.ours, case, case.tensors(device, seed=seed))


def compiled(case, device):
    function, counter = counting_graphs(case.ours, device, dynamic=True)
    for rows in (15, 19):
        assert_right_gradients(function, case, case.tensors(device, rows))
    assert counter.frame_count == 1


def exported(case, device):
    class Model(torch.nn.Module):
        def forward(self, x, others):
            return case.ours(x, *others)

    x, *others = case.tensors(device)
    shapes = {0: torch.export.Dim("rows", min=3)}, [None] * len(others)
    program = torch.export.export(Model(), (x, others), dynamic_shapes=shapes)
    torch.export.save(program, file := io.BytesIO())
    loaded = torch.export.load(file).module()
    assert_right_gradients(lambda x, *rest: loaded(x, [*rest]), case, case.tensors(device, 19))


def on_fake_tensors(case, device):
    real = case.ours(*(tensors := case.tensors(device)))
    with FakeTensorMode() as mode:
        fake = case.ours(*map(mode.from_tensor, tensors))
    meta = case.ours(*(x.to("meta") for x in tensors))
    assert (fake.device, meta.is_meta) == (real.device, True)
    for each in (fake, meta):
        assert (each.shape, each.stride(), each.dtype) == (real.shape, real.stride(), real.dtype)


def in_inference_mode(case, device):
    with torch.inference_mode():
        tensors = case.tensors(device)
        assert_right(case.ours(*tensors), case, tensors)


def under_autocast(case, device):
    tensors = case.tensors(device, dtype=torch.float32)
    tensors = tensors if case.autocasts else case.tensors(device)
    plain = case.ours(*case.tensors(device))
    function = torch.autocast(device.type, torch.float16)(case.ours)
    assert function(*tensors).dtype == plain.dtype
    assert_right_gradients(function, case, tensors)
    assert_right_gradients(make_fx(function, pre_dispatch=True)(*tensors), case, tensors)


def checkpointed(case, device):
    for reentrant in (False, True):
        tensors = leaves(case.tensors(device))
        loss = checkpoint(case.ours, *tensors, use_reentrant=reentrant).sum()
        if case.no_gradient:
            with pytest.raises(gl.Unsupported, match=case.no_gradient):
                loss.backward()
        else:
            loss.backward()
            case.torchs(*(wide := leaves(upcast(tensors)))).sum().backward()
            assert torch.equal(tensors[0].grad, wide[0].grad.half())


def with_saved_tensors_on_the_cpu(case, device):
    with torch.autograd.graph.save_on_cpu():
        assert_right_gradients(case.ours, case, case.tensors(device))


def traced(case, device):
    for trace in (make_fx(case.ours), lambda *tensors: torch.jit.trace(case.ours, tensors)):
        tensors = case.tensors(device, seed=1)
        assert_right(trace(*case.tensors(device))(*tensors), case, tensors)


def on_a_wrapper_subclass(case, device):
    pair = case.tensors(device), case.tensors(device, seed=1)
    result = case.ours(*map(TwoTensor, *pair))
    assert_right(result.a, case, pair[0])
    assert_right(result.b, case, pair[1])


def in_a_cuda_graph(case, device):
    if device.type != "cuda":
        pytest.skip("needs a GPU: graphs")
    tensors = case.tensors(device)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = case.ours(*tensors)
    for seed in (1, 2):
        for old, new in zip(tensors, case.tensors(device, seed=seed), strict=True):
            old.copy_(new)
        graph.replay()
        assert_right(result, case, tensors)


SETTINGS = [
    *(eager, compiled, exported, on_fake_tensors, in_inference_mode, under_autocast),
    *(checkpointed, with_saved_tensors_on_the_cpu, traced, on_a_wrapper_subclass, in_a_cuda_graph),
]


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("setting", SETTINGS)
def test_every_call_in_every_setting(setting, case, device):
    setting(case, device)


class Operators(TorchDispatchMode):
    """Keeps the first call of each of ours."""

    def __init__(self):
        super().__init__()
        self.calls = {}

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == NAMESPACE:
            self.calls.setdefault(operator, args)
        return operator(*args, **kwargs or {})


def assert_keeps_torchs_rules(operator, arguments, with_gradients):
    def fresh(x):
        is_input = with_gradients and x.is_floating_point()
        return x.detach().clone().requires_grad_(is_input)

    written = 2 * operator.name().endswith("_out")
    arguments = (
        *arguments[:written],
        *torch.utils._pytree.tree_map_only(torch.Tensor, fresh, arguments[written:]),
    )
    assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def test_opcheck(case, device):
    with Operators() as seen:
        case.ours(*case.tensors(device))
    assert seen.calls
    for operator, arguments in seen.calls.items():
        assert_keeps_torchs_rules(operator, arguments, with_gradients=not case.no_gradient)


def test_opcheck_of_the_operators_that_those_calls_leave_out(device):
    x, w, offsets = CASES["grouped_matmul"].tensors(device)
    _, values, metadata, _ = CASES["sparse"].tensors(device)
    out, operators = x.new_empty((2, 16, 24)), getattr(torch.ops, NAMESPACE)
    calls = {
        "batched_matmul": (x, w.mT),
        "batched_matmul_out": (out, [], x, w.mT),
        "grouped_wgrad": (x, -x, offsets),
        "two_gemms_out": (x.new_empty((16, 8)), [], x, w[0].T, w[1, :8, :24].T),
        "sparse_matmul_out": (x.new_empty((24, 16)), [], values, metadata, x.T),
    }
    for name, arguments in calls.items():
        assert_keeps_torchs_rules(getattr(operators, name).default, arguments, "sparse" not in name)
    with Operators() as seen:
        for each in CASES.values():
            each.ours(*each.tensors(device))
    checked = {each.name().partition("::")[2] for each in seen.calls} | calls.keys()
    assert set(operators) - {"name"} == checked | {"no_gradient"}  # which only raises an error


@pytest.fixture
def xw(device):
    torch.compiler.reset()
    return CASES["out"].tensors(device)


WRITES = {
    "out": lambda x, w, buffer: gl.matmul(x, w.T, out=buffer),
    "a view": lambda x, w, buffer: gl.matmul(x[None], w.T, out=buffer[None]),
    "a named kernel": lambda x, w, buffer: SWIZZLED(x, w.T, out=buffer),
    "a store": lambda x, w, buffer: gl.matmul(
        x, w.T, epilogue=ep.outputs(ep.product(), ep.store(ep.product(), buffer))
    ),
    "a reduction": lambda x, w, buffer: gl.matmul(
        x, w.T, epilogue=ep.outputs(ep.product(), ep.row_sum(ep.product(), buffer[:, 0]))
    ),
    "the operator": lambda x, w, buffer: torch.ops.gemm_lessons.matmul_out(buffer, [], x, w.T),
    "a trace": lambda x, w, buffer: gl.trace(SWIZZLED, x, w.T, out=buffer),
}


@pytest.mark.parametrize("write", WRITES)
def test_autograd_learns_of_every_write(xw, write):
    x, w = (each.cpu() for each in xw) if write == "a trace" else xw
    for _ in range(2):  # the second comes from the launch cache
        buffer = x.new_ones((16, 24))
        loss = (torch.ones_like(buffer, requires_grad=True) * buffer).sum()
        WRITES[write](x, w, buffer)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_what_is_overwritten_loses_its_old_gradient(xw):
    x, w = xw
    old = x.new_ones((32, 24), requires_grad=True)
    gl.matmul(x, w.T, activation="relu", out=(buffer := old * 2)[:16])
    buffer.sum().backward()
    assert old.grad[:, 0].tolist() == [0] * 16 + [2] * 16
    with pytest.raises(RuntimeError, match="leaf Variable"):
        gl.matmul(x, w.T, out=old[:16])


@pytest.mark.parametrize("name", ["matmul", "a list of groups", "conv2d", "a named kernel"])
def test_vmap_is_right_and_the_forward_mode_is_refused(name, device):
    x, *others = (case := CASES[name]).tensors(device)

    def function(x):
        return case.ours(x, *others)

    for result, each in zip(torch.vmap(function)(torch.stack([x, -x])), (x, -x), strict=True):
        assert_right(result, case, [each, *others])
    with pytest.raises(gl.Unsupported, match="no forward-mode derivative"):
        torch.func.jvp(function, (x,), (x,))
    with forward_ad.dual_level():
        assert_right(function(x), case, [x, *others])
        with pytest.raises(gl.Unsupported, match="no forward-mode derivative"):
            function(forward_ad.make_dual(x, x))


def test_gradients_for_each_sample_by_torch_func(xw):
    def per_sample(linear, x, w):
        gradient = torch.func.grad(lambda w, x: linear(x, w).relu().sum())
        return torch.vmap(gradient, (None, 0))(w, x.view(2, 8, 32))

    expected = per_sample(torch.nn.functional.linear, *upcast(xw))
    assert torch.equal(per_sample(gl.linear, *xw), expected.half())


def test_torch_func_under_compile(xw):
    x, w = xw
    linear = partial(gl.linear, weight=w)
    gradient = torch.compile(torch.func.grad(lambda x: linear(x).sum()), backend="aot_eager")
    assert torch.equal(gradient(x), w.sum(0).expand_as(x))
    with pytest.raises((gl.Unsupported, RuntimeError), match="no forward-mode derivative"):
        torch.compile(lambda x: torch.func.jvp(linear, (x,), (x,)), backend="aot_eager")(x[:7])


def test_vmap_refuses_to_write(xw):
    x, w = xw
    with pytest.raises(gl.Unsupported, match="writes into your tensors"):
        torch.vmap(lambda x: gl.matmul(x, w.T, out=x.new_empty((16, 24))))(x[None])


NUMBERS = {
    "alpha and beta": lambda x, w, s: gl.matmul(x, w.T, alpha=s, beta=2 * s, c=x[:, :24]),
    "a named kernel": lambda x, w, s: gl.kernel("swizzled").configure(stages=2)(x, w.T, alpha=s),
    "a size": lambda x, w, s: gl.matmul(x, w.T, alpha=1 / x.shape[0]),
    "a tree": lambda x, w, s: gl.matmul(x, w.T, epilogue=ep.product() * s),
    "a scale": lambda x, w, s: gl.scaled_matmul(x, w.char().T, s, 1, out_dtype=x.dtype),
}


@pytest.mark.parametrize("name", NUMBERS)
def test_one_graph_serves_every_value_of_a_number(xw, device, name):
    function, counter = counting_graphs(NUMBERS[name], device, dynamic=True)
    for rows, number in ((16, 0.5), (8, 0.25), (4, 4.0)):
        arguments = xw[0][:rows].clone(), xw[1], number
        assert torch.equal(function(*arguments), NUMBERS[name](*arguments))
    assert counter.frame_count == 1


@pytest.mark.slow
def test_inductor_takes_the_operators(xw):
    def function(x, w, out):
        return gl.matmul(x, w.T, c=out, beta=1, out=out) + SWIZZLED(x, w.T)

    x, w = xw
    found = torch.compile(function, fullgraph=True)(x, w, out := x.new_ones((16, 24)))
    assert torch.equal(found, out + exact(x, w.T))
    assert torch.equal(out, exact(x, w.T) + 1)


def test_numbers_that_cannot_become_tensors_or_already_are(xw, device):
    def function(x, w, one, number):
        return gl.matmul(x.char(), w.char().T, alpha=one) + gl.matmul(x, w.T, alpha=number)

    arguments = *xw, 1.0, 1 / np.sqrt(4)
    assert torch.equal(
        counting_graphs(function, device, dynamic=True)[0](*arguments), function(*arguments)
    )


@torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True)
def test_a_number_of_rows_that_depends_on_the_data(xw, device):
    def function(x, w):
        chosen = x[x[:, 0] > 0]
        return gl.linear(chosen, w, activation="silu") + gl.linear(chosen[:, None], w)[:, 0]

    whole = torch.compile(function, fullgraph=True, backend="aot_eager")
    results = [torch.autograd.grad(f(*leaves(xw)).sum(), xw) for f in (whole, function)]
    torch.testing.assert_close(*results)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_torchscript_keeps_a_call_for_its_second_output_alone(xw):
    def function(x, w):
        WRITES["a store"](x, w, second := x.new_zeros((16, 24)))
        return second

    x, w = xw
    assert torch.equal(torch.jit.trace(function, (-x, w))(x, w), exact(x, w.T))


def test_autocast_keeps_what_the_caller_chose(xw, device):
    (x, w), bias = xw, torch.full((24,), 100_001.0, device=device)
    with torch.autocast(device.type, torch.bfloat16):
        for a, b in ((x, w), (x.char(), w.char())):
            result = gl.matmul(a, b.T, bias=bias, out_dtype=torch.float32)
            assert torch.equal(result, exact(x, w.T, torch.float32) + bias)
        assert gl.matmul(x, w.T, out_dtype=torch.half).dtype == torch.half
        padded = SWIZZLED(x[:, :13], w[:, :13].T)
    assert torch.equal(padded, exact(x[:, :13], w[:, :13].T, torch.bfloat16))


def test_a_tool_runs_between_two_graphs(xw):
    def function(x, w):
        return x + gl.trace("swizzled", x, w.T).total("requests")

    assert torch.equal(torch.compile(function, backend="eager")(*xw), function(*xw))


def test_a_compiled_function_writes_into_its_argument(xw, device):
    (x, w), function = xw, lambda x, w, out: 2 * gl.matmul(x, w.T, out=out)
    doubled = counting_graphs(function, device)[0](x, w, out := x.new_empty((16, 24)))
    assert torch.equal(out, exact(x, w.T))
    assert torch.equal(doubled, 2 * out)


@pytest.mark.parametrize("start", [0, 8])
@pytest.mark.parametrize("freed", range(3))
def test_a_tensor_whose_storage_was_freed_is_refused(xw, freed, start):
    tensors = [torch.cat([x[:start], x])[start:] for x in (*xw, xw[0][:, :24])]
    call = partial(gl.matmul, tensors[0], tensors[1].T, out=tensors[2])
    call()
    tensors[freed].untyped_storage().resize_(0)
    with pytest.raises(gl.Unsupported, match="has no storage"):
        call()


def test_a_negated_view_is_right_and_a_tool_refuses_fake_tensors(xw):
    x, w = xw
    assert torch.equal(gl.matmul(torch._neg_view(x), w.T), -exact(x, w.T))
    with FakeTensorMode(), pytest.raises(gl.Unsupported, match="no memory of its own"):
        gl.check("swizzled", 16, simulate=True)


def test_a_mistake_is_found_on_fake_tensors_too(xw):
    with FakeTensorMode() as mode, pytest.raises(gl.Unsupported, match="one row for each column"):
        gl.matmul(*map(mode.from_tensor, xw))


@pytest.mark.parametrize("name", [*gl.kernel_names(), "edited", "batched_prefetched"])
def test_a_kernel_survives_pickling(name):
    special = {
        "edited": lambda: gl.kernel("naive").configure(block=8).edit("++k", "k += 1"),
        "batched_prefetched": lambda: gl.explain(gl.matmul, *torch.ones(2, 2, 8, 8)).kernel,
    }
    kernel = special[name]() if name in special else gl.kernel(name)
    assert pickle.loads(pickle.dumps(kernel)) == kernel


def test_a_graph_runs_the_edited_kernel_and_not_the_original(device):
    x = torch.ones((8, 8), device=device)
    edited = gl.kernel("naive").edit("float sum = 0.0f;", "float sum = 1.0f;")
    assert counting_graphs(edited, device)[0](x, x).unique().tolist() == [9]


@pytest.mark.parametrize("mode", [torch.enable_grad, Operators])
@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"b": np.ones((32, 8))}, TypeError, "`b` must be a torch tensor"),
        ({"b": torch.ones(8, 8).half()}, gl.Unsupported, "one row for each column"),
        ({"alpha": "2"}, TypeError, "`alpha` must be a number"),
        ({"activation": 3}, gl.Unsupported, "no activation named 3"),
        ({"out_dtype": "fp32"}, gl.Unsupported, "`out_dtype` is 'fp32'"),
        ({"epilogue": "relu"}, TypeError, "An epilogue is made of nodes"),
    ],
)
def test_wrong_arguments_are_named_on_every_route(mode, options, error, words):
    x, w = leaves(CASES["out"].tensors("cpu"))
    with mode(), pytest.raises(error, match=words):
        gl.matmul(x, **{"b": w.T, **options})


def test_every_call_can_be_explained(device):
    x, w = CASES["out"].tensors(device)
    assert gl.explain(SWIZZLED, x, w.T).kernel == SWIZZLED
    assert gl.explain(gl.linear, x[None], w).kernel == gl.explain(gl.matmul, x, w.T).kernel
    with torch.autocast(device.type, torch.float16):
        assert gl.explain(gl.linear, x.float(), w).kernel == gl.explain(gl.linear, x, w).kernel
    with pytest.raises(gl.Unsupported, match="is not a kernel"):
        gl.explain(torch.matmul, x, w.T)
