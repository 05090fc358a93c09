"""`patch`, on modules of our own making and on Hugging Face's."""

import copy
import io
import pickle

import pytest
import torch
from torch import nn
from torch.nn import functional

import gemm_suite
import gemm_suite.triton_kernels
from gemm_suite.triton_kernels.core.functions import patch
from tests.api.recorder import Recorder
from tests.marks import quick_among
from tests.operands import assert_near

SCALE = 2


class Mlp(nn.Module):
    def __init__(self, bias=False):
        super().__init__()
        self.gate, self.up, self.down = (nn.Linear(16, 16, bias) for _ in range(3))
        self.act, self.other = nn.SiLU(), nn.Tanh()

    def forward(self, x):
        return self.down(self.act(self.gate(x)) * self.up(x))


def helper(x):
    return functional.silu(x) if SCALE == 2 else x


FUSED = {
    "a function": lambda self, x: self.down(functional.silu(self.gate(x)) * self.up(x)),
    "up first": lambda self, x: self.up(x) * functional.gelu(self.gate(x), approximate="tanh"),
    "more after": lambda self, x: self.other(self.down(self.act(self.gate(x)) * self.up(x))),
}
NOT_FUSED = {
    "scaled": lambda self, x: self.down(self.act(self.gate(x)) * self.up(x) * 2),
    "by a global": lambda self, x: self.down(self.act(self.gate(x) * SCALE) * self.up(x)),
    "a sum": lambda self, x: self.down(self.act(self.gate(x)) + self.up(x)),
    "a branch": lambda self, x: self.act(self.gate(x)) * self.up(x) if self.training else x,
    "a helper": lambda self, x: self.down(helper(self.gate(x)) * self.up(x)),
    "another activation": lambda self, x: self.down(self.other(self.gate(x)) * self.up(x)),
    "another input": lambda self, x: self.act(self.gate(x)) * self.up(self.down(x)),
    "a spare call": lambda self, x: (self.down(x), self.act(self.gate(x)) * self.up(x))[1],
    "an option": lambda self, x, scale=2: self.act(self.gate(x)) * self.up(x),
    "only x": lambda self, x: self.act(x) * x,
    "nothing": lambda self, x: x,
}


def products_in(model, *inputs, **options):
    with Recorder() as recorder:
        model(*inputs, **options)
    names = (name.removesuffix("_result") for name, _ in recorder.calls)
    return [name for name in names if name in ("mm", "addmm", "linear", "gated_linear")]


def patched_pair(api, model):
    """It, patched, and as it was in fp64."""
    exact = copy.deepcopy(model).to(api.device).double()
    assert api.patch(model.to(api.device)) is model
    return model, exact


def assert_computes_alike(api, model, exact):
    x = api.normal(2, 5, 16, dtype=torch.float32)
    assert_near(model(x), exact(x.double()))
    return products_in(model, x)


@pytest.mark.parametrize("forward", [*FUSED, *NOT_FUSED])
def test_fuses_only_where_it_is_certain(api, forward):
    kind = type("Custom", (Mlp,), {"forward": (FUSED | NOT_FUSED)[forward]})
    products = assert_computes_alike(api, *patched_pair(api, kind()))
    assert ("gated_linear" in products) == (forward in FUSED)
    assert not {"mm", "addmm"} & {*products}


CHANGES = {
    "forward hook": lambda m: m.gate.register_forward_hook(lambda _, x, y: y + 1),
    "pre-hook": lambda m: m.up.register_forward_pre_hook(lambda _, x: x[0] * 2),
    "hook on the activation": lambda m: m.act.register_forward_hook(lambda _, x, y: -y),
    "backward hook": lambda m: m.up.register_full_backward_hook(lambda *_: None),
    "another activation": lambda m: setattr(m, "act", nn.ReLU()),
    "an adapter": lambda m: setattr(m, "gate", nn.Sequential(m.gate, nn.Tanh())),
    "its own forward": lambda m: setattr(m.up, "forward", torch.cos),
    "a bias": lambda m: setattr(m.up, "bias", nn.Parameter(m.up.weight[0].detach().clone())),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("is_later", [False, True])
def test_a_change_to_a_child_is_never_skipped(api, change, is_later):
    model, exact = patched_pair(api, Mlp()) if is_later else (Mlp().to(api.device), None)
    exact = exact or copy.deepcopy(model).double()
    CHANGES[change](model), CHANGES[change](exact)
    products = assert_computes_alike(api, model if is_later else api.patch(model), exact)
    assert ("gated_linear" in products) == (change == "another activation" and not is_later)


def test_global_hooks_see_every_module(api):
    model, seen = api.patch(Mlp().to(api.device)), []
    with nn.modules.module.register_module_forward_hook(lambda m, x, y: seen.append(m)):
        model(api.normal(4, 16, dtype=torch.float32))
    assert seen == [model.gate, model.act, model.up, model.down, model]


class Doubling(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


class Zeroed(nn.Linear):
    def reset_parameters(self):
        nn.init.eye_(self.weight), nn.init.zeros_(self.bias)


def test_a_subclass_is_moved_unless_it_has_its_own_forward(api):
    normed = nn.utils.parametrizations.weight_norm(nn.Linear(16, 16))
    model, exact = patched_pair(api, nn.Sequential(Doubling(16, 16), Zeroed(16, 16), normed))
    assert assert_computes_alike(api, model, exact) == ["addmm", "linear", "addmm"]
    assert isinstance(model[1], Zeroed)
    nn.utils.parametrize.remove_parametrizations(model[2], "weight")
    assert type(model[2]) is nn.Linear


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_scripted_and_traced_modules_keep_working(api):
    script = getattr(torch.jit, "script", lambda model: model)  # later releases have none
    parts = script(Mlp()), torch.fx.symbolic_trace(Mlp())
    assert_computes_alike(api, *patched_pair(api, nn.Sequential(*parts)))


def test_a_pickle_from_a_later_release_is_refused_by_name(api, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(patch, "PICKLE_FORMAT", 2)
        saved = pickle.dumps(api.patch(Mlp()))
    with pytest.raises(ValueError, match="has format 2: upgrade"):
        pickle.loads(saved)


def test_other_tensors_go_to_torch(api):
    class Quantized(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, arguments=(), options=None):
            if function is functional.linear:
                return "its own way"
            return super().__torch_function__(function, types, arguments, options)

    layer, x = api.patch(nn.Linear(16, 16).to(api.device)), api.normal(4, 16, dtype=torch.float32)
    assert layer(torch.nested.as_nested_tensor([x, x[:2]], layout=torch.jagged)).is_nested
    assert products_in(layer.double(), x.double()) == ["addmm"]
    with pytest.raises(RuntimeError, match="dtype"):
        layer.float()(x.half())
    layer.weight = nn.Parameter(layer.weight.detach().as_subclass(Quantized))
    assert layer(x) == "its own way"


def test_keeps_parameters_ties_keys_and_looks(api):
    model = Mlp(bias=True).to(api.device)
    model.down.weight = model.up.weight
    before = [*map(id, model.parameters())], [*model.state_dict()], repr(model)
    classes = [type(x) for x in api.patch(model).modules()]
    assert ([*map(id, model.parameters())], [*model.state_dict()], repr(model)) == before
    assert [type(x) for x in api.patch(model).modules()] == classes


def saved_and_loaded(model):
    torch.save(model, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, saved_and_loaded, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_is_patched_and_has_its_own_weights(api, duplicate):
    model, exact = patched_pair(api, Mlp())
    twin = duplicate(model)
    nn.init.zeros_(model.gate.weight)
    assert assert_computes_alike(api, twin, exact) == ["gated_linear", "linear"]


def test_moves_between_devices_and_types(gpu_api):
    model, exact = patched_pair(gpu_api, Mlp())
    x = torch.randn(4, 16)
    assert products_in(model.cpu(), x) == ["mm"] * 3
    assert assert_computes_alike(gpu_api, model.cuda(), exact) == ["gated_linear", "linear"]
    assert products_in(model.half(), x.cuda().half()) == ["gated_linear", "linear"]


def test_on_the_cpu_either_back_end_leaves_the_work_to_torch():
    model, x = Mlp(), torch.randn(4, 16)
    expected = model(x)
    for package in (gemm_suite, gemm_suite.triton_kernels):
        assert torch.equal(package.patch(model)(x), expected)
        assert type(model).__bases__ == (Mlp,)
    with pytest.raises(TypeError, match="model must be a torch"):
        gemm_suite.patch(model.state_dict())


@pytest.mark.parametrize("compiles", [False, True])
def test_fp32_follows_torchs_tf32_setting(api, compiles, request):
    def precisions():
        graphs.clear()
        if compiles:
            model(x)
            return {a for node in graphs[0].graph.nodes for a in node.args if a in ("ieee", "tf32")}
        with Recorder() as recorder:
            model(x)
        return {a for _, args in recorder.calls for a in args if isinstance(a, str)} - {"silu"}

    torch.compiler.reset()
    model, x, graphs = api.patch(Mlp().to(api.device)), api.normal(4, 16, dtype=torch.float32), []
    if compiles:
        model.compile(backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True)
    assert precisions() == {"ieee"}
    request.getfixturevalue("user_allows_tf32")
    assert precisions() == {"tf32"}


def test_traces_and_exports(api):
    (model, exact), x = patched_pair(api, Mlp()), api.normal(2, 5, 16, dtype=torch.float32)
    assert "linear" in assert_computes_alike(api, torch.fx.symbolic_trace(model), exact)
    exported = torch.export.export(model, (x,)).module()
    assert "gated_linear" in assert_computes_alike(api, exported, exact)


def pretend_pretrained(name):
    transformers = pytest.importorskip("transformers")
    sizes = {"vocab_size": 101, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    if name != "GPT2":
        sizes |= {"intermediate_size": 136, "num_key_value_heads": 1}
    head = {"GPT2": "LMHeadModel", "Bert": "ForMaskedLM"}.get(name, "ForCausalLM")
    config = getattr(transformers, f"{name}Config")(**sizes, initializer_range=0.1)
    model = getattr(transformers, name + head)(config).eval()
    model.loss_type = "ForCausalLM"  # or GPT-2 logs a warning, which breaks the graph
    return model


def loss_and_gradients(model, text):
    output = model(text, labels=text)
    trained = [x for x in model.parameters() if x.requires_grad]
    return output.logits, torch.cat(
        [x.flatten() for x in torch.autograd.grad(output.loss, trained)]
    )


FAMILIES = {"GPT2": 9, "Llama": 13, "Qwen2": 13, "Bert": 14}
"""With the calls that reach our kernels."""


@pytest.mark.parametrize("name", quick_among(FAMILIES, "GPT2", "Llama"))
def test_hugging_faces_models(api, name):
    model, exact = patched_pair(api, pretend_pretrained(name))
    text = torch.randint(101, (2, 24), device=api.device)
    expected = loss_and_gradients(exact, text)
    for pair in zip(loss_and_gradients(model, text), expected, strict=True):
        assert_near(*pair)
    products = products_in(model, text)
    assert len(products) == FAMILIES[name]
    assert {*products} == {"linear", *["gated_linear"] * (name in ("Llama", "Qwen2"))}
    assert torch.equal(saved_and_loaded(model)(text).logits, model(text).logits)

    with api.autocast():
        ours, theirs = (loss_and_gradients(x, text) for x in (model, exact.float()))
    for actual, torchs, wanted in zip(ours, theirs, expected, strict=True):
        assert actual.dtype == torchs.dtype
        assert (actual - wanted).norm() < 1.5 * (torchs - wanted).norm()


@pytest.mark.parametrize("name", quick_among(["GPT2", "Llama"]))
def test_hugging_faces_models_compile_whole(api, name):
    torch.compiler.reset()
    model, exact = patched_pair(api, pretend_pretrained(name))
    model.compile(backend="aot_eager", fullgraph=True)
    text = torch.randint(101, (2, 24), device=api.device)
    for pair in zip(*(loss_and_gradients(x, text) for x in (model, exact)), strict=True):
        assert_near(*pair)


@pytest.mark.parametrize("is_patched_first", quick_among([False, True]))
def test_lora(api, is_patched_first):
    peft, text = pytest.importorskip("peft"), torch.randint(101, (2, 24), device=api.device)
    config = peft.LoraConfig(target_modules=["q_proj", "gate_proj"], init_lora_weights=False)
    base = pretend_pretrained("Llama").to(api.device)
    exact = peft.get_peft_model(copy.deepcopy(base), config)
    model = peft.get_peft_model(api.patch(base) if is_patched_first else base, config)
    model.load_state_dict(exact.state_dict())
    results = (loss_and_gradients(x, text) for x in (api.patch(model), exact.double()))
    for pair in zip(*results, strict=True):
        assert_near(*pair)
