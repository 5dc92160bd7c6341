"""`linear` has the shapes of F.linear, and `patch` puts it into a model."""

import copy
import pickle

import pytest
import torch
import torch.nn.functional as F
from calls import leaves, upcast
from helpers import gradients, integers
from torch import nn
from torch.nn.utils import parametrizations, parametrize

import gemm_lessons as gl
from gemm_lessons.dispatch.cached_plan import CachedPlan


@pytest.fixture
def linears(monkeypatch):
    """The shape of the second tensor, which is the weight, of each call that reaches a kernel."""
    seen, run = [], CachedPlan.run

    def noting(plan, tensors, addresses):
        seen.append(tuple(tensors[1].shape))
        return run(plan, tensors, addresses)

    monkeypatch.setattr(CachedPlan, "run", noting)
    return seen


@pytest.mark.parametrize(
    ("x", "weight", "bias"),
    [((8,), (4, 8), (4,)), ((2, 3, 8), (4, 8), ()), ((3, 8), (8,), ()), ((0, 8), (4, 8), (4,))],
)
def test_the_shapes_of_linear(device, x, weight, bias):
    sizes = map(torch.Size, (x, weight, bias))
    tensors = leaves([integers(1, x.numel(), torch.float32, device).view(x) for x in sizes])

    def torchs(x, weight, bias):
        return F.linear(x, weight) + bias

    assert torch.equal(gl.linear(*tensors), torchs(*tensors))
    expected = gradients(torchs, leaves(upcast(tensors)))
    assert all(map(torch.equal, gradients(gl.linear, tensors), (x.float() for x in expected)))


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"weight": torch.ones(8, 4)}, r"`weight` is \(8, 4\)\. Give them the shapes"),
        ({"x": torch.ones(2, 8).half()}, "`x` is fp16, but `weight` is fp32"),
        ({"x": torch.ones(2, 8).double()}, "`x` is torch.float64"),
        ({"bias": torch.ones(8)}, r"`bias` has shape \(8,\)"),
    ],
)
def test_wrong_arguments(changes, said):
    with pytest.raises(gl.Unsupported, match=said):
        gl.linear(**{"x": torch.ones(2, 8), "weight": torch.ones(4, 8)} | changes)


class Renamed(nn.Linear):
    def width(self):
        return self.out_features


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


@pytest.fixture
def model(device):
    torch.manual_seed(0)
    inner = nn.Sequential(Renamed(12, 4, bias=False), Doubled(4, 4))
    return nn.Sequential(nn.Linear(8, 12), nn.ReLU(), inner).to(device)


COPIES = {
    "itself": lambda model: model,
    "patched again": gl.patch,
    "deep-copied": copy.deepcopy,
    "pickled": lambda model: pickle.loads(pickle.dumps(model)),
    "compiled": lambda model: torch.compile(model, fullgraph=True, backend="aot_eager"),
    "traced by fx": torch.fx.symbolic_trace,
}


@pytest.mark.parametrize("way", COPIES)
def test_a_patched_model_is_the_same_model(model, device, linears, way):
    x, before = torch.randn(2, 3, 8, device=device), copy.deepcopy(model)
    parameters = list(model.parameters())
    assert gl.patch(model) is model
    assert all(x is y for x, y in zip(model.parameters(), parameters, strict=True))
    torch.testing.assert_close(model.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert isinstance(model[0], nn.Linear)
    assert model[2][0].width() == 4

    patched = COPIES[way](model)
    results = patched(x), before(x)
    assert linears == [(12, 8), (4, 12)]
    torch.testing.assert_close(*results)
    pairs = zip(results, (patched, before), strict=True)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), [*f.parameters()]) for y, f in pairs))


def test_a_copy_has_weights_of_its_own(model, device):
    other = copy.deepcopy(gl.patch(model))
    nn.init.zeros_(other[2][0].weight)
    x = torch.ones(12, device=device)
    assert model[2][0](x).any()
    assert not other[2][0](x).any()


def test_layers_whose_class_torch_changes(device, linears):
    normed, x = parametrizations.weight_norm(nn.Linear(8, 12)), torch.randn(3, 8, device=device)
    model = nn.Sequential(normed, nn.LazyLinear(4)).to(device)
    untouched = copy.deepcopy(normed)
    gl.patch(model)(x)
    model(x)
    torch.testing.assert_close(normed(x), untouched(x))
    parametrize.remove_parametrizations(normed, "weight")
    normed(x)
    assert linears == [(12, 8), (4, 12)] * 2 + [(12, 8)] * 2


def test_only_a_module_can_be_patched():
    with pytest.raises(TypeError, match=r"must be a torch\.nn\.Module"):
        gl.patch({"weight": torch.ones(2, 2)})


@pytest.mark.slow
def test_a_pretrained_model_embeds_a_sentence_as_torch_does(linears):
    import transformers

    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokens = transformers.AutoTokenizer.from_pretrained(name)(
        "Tiles are multiplied on the Tensor Cores.", return_tensors="pt"
    )
    model = transformers.AutoModel.from_pretrained(name).eval()
    with torch.inference_mode():
        expected = model(**tokens).last_hidden_state.mean(1)
        found = gl.patch(model)(**tokens).last_hidden_state.mean(1)
    assert len(linears) == sum(isinstance(each, nn.Linear) for each in model.modules()) == 37
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-5)
