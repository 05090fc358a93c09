"""What a program of the first release named, pickled or exported keeps working."""

import importlib
import inspect
import json
import pickle

import pytest
import torch

import gemm_suite
from tests.api.conftest import PACKAGES, on_a_gpu
from tests.api.test_patch import Mlp
from tests.files import RELEASED
from tests.operands import assert_exact, exact_linear

SURFACE = json.loads((RELEASED / "surface.json").read_bytes())
every_backend = pytest.mark.parametrize("backend", PACKAGES)


@every_backend
@pytest.mark.parametrize("name", SURFACE["parameters"])
def test_a_function_keeps_its_parameters(backend, name):
    scope = {}
    exec(f"def released{SURFACE['parameters'][name]}: pass", scope)
    now = inspect.signature(getattr(PACKAGES[backend], name)).parameters
    for place, old in enumerate(inspect.signature(scope["released"]).parameters.values()):
        assert now[old.name].replace(annotation=old.empty) == old
        assert old.kind == old.KEYWORD_ONLY or list(now)[place] == old.name


@every_backend
def test_pickled_functions_load(backend):
    functions = pickle.loads((RELEASED / "functions.pickle").read_bytes())[backend]
    assert len(functions) >= 4
    assert functions == {name: getattr(PACKAGES[backend], name) for name in functions}


@every_backend
def test_a_patched_module_of_format_1_loads_patched(backend):
    loaded = torch.load(RELEASED / "patched_1.pt", weights_only=False)[backend]
    fresh = PACKAGES[backend].patch(Mlp())
    assert [type(x) for x in loaded.modules()] == [type(x) for x in fresh.modules()]
    assert type(loaded) is not Mlp
    fresh.load_state_dict(loaded.state_dict())


def exported(backend):
    """transpose(matmul(linear(x, w, bias, activation="relu"), w, out_dtype=torch.float32))"""
    return torch.export.load(RELEASED / f"exported_{backend}.pt2").module()


@every_backend
def test_an_exported_program_finds_its_operators(backend):
    inputs = (torch.empty(s, dtype=torch.half, device="meta") for s in ((8, 16), (8, 16), (8,)))
    result = exported(backend)(*inputs)
    assert (result.shape, result.dtype) == ((16, 8), torch.float32)


@every_backend
def test_an_exported_program_computes_what_it_did(backend):
    api = on_a_gpu(backend)
    x, w, bias = (api.integers(*shape, dtype=torch.half) for shape in ((8, 16), (8, 16), (8,)))
    assert_exact(exported(backend)(x, w, bias).T, exact_linear(x, w, bias, "relu"), w)


def stage_in(module):
    name = "matmul" if module.startswith("gemm") else "transpose"
    return getattr(importlib.import_module(f"gemm_suite.triton_kernels.{module}"), name)


@pytest.mark.parametrize("module", SURFACE["modules"])
def test_a_stages_module_imports_and_takes_its_keywords(module):
    x = torch.zeros(8, 8)
    inputs = {"a": x, "b": x} if module.startswith("gemm") else {"x": x}
    with pytest.raises(ValueError, match="one CUDA device"):
        stage_in(module)(**inputs, out=None)


@pytest.mark.parametrize("module", [name for name in SURFACE["modules"] if name > "gemm.s22"][:3])
def test_the_modules_that_are_now_aliases_multiply(module):
    api, matmul = on_a_gpu("triton"), stage_in(module)
    a, b = (api.integers(*s, dtype=matmul.kernel.dtypes[0]) for s in ((129, 520), (257, 520)))
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs a Hopper GPU")
    assert_exact(matmul(a, b.T), a, b.T)


def test_kernels_lists_all_that_it_did():
    assert {f"{k.op} {k.stage} {k.backend}" for k in gemm_suite.kernels()} >= {*SURFACE["kernels"]}
