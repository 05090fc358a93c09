"""A release of Triton that cannot build a fast kernel."""

import re
import subprocess
import sys

import pytest
import torch
import triton
from triton.experimental.gluon.language.nvidia import hopper

import gemm_suite
from gemm_suite.analysis.inspection.architectures import H100
from gemm_suite.analysis.inspection.compiling import _StandInDriver
from gemm_suite.triton_kernels import explain, linear, matmul, releases
from gemm_suite.triton_kernels.api import API
from gemm_suite.triton_kernels.core.launch import Launch
from gemm_suite.triton_kernels.core.plan import Plan
from gemm_suite.triton_kernels.library.fitted_tiles import gemm_fitted_tiles
from gemm_suite.triton_kernels.runtime import TritonCall
from tests.api.stand_in import pretend_the_cpu_is_a_gpu
from tests.files import ROOT

CAUSE = r"fitted_tiles: Triton [\d.]+ cannot compile it \(.*has no attribute 'warpgroup_mma'"
WITHOUT_GLUON = """
from triton.experimental.gluon import language as gl
del gl.tensor
import pytest, torch, triton, gemm_suite
from gemm_suite.analysis.inspection.architectures import H100
from gemm_suite.analysis.inspection.compiling import _StandInDriver
from gemm_suite.triton_kernels import explain
from tests.api.stand_in import pretend_the_cpu_is_a_gpu

pretend_the_cpu_is_a_gpu(pytest.MonkeyPatch())
triton.runtime.driver.set_active(_StandInDriver(H100))
x = torch.empty(4096, 4096)
choice = explain(x, x, precision="split")
(twin,) = (k for k in gemm_suite.kernels() if (k.stage, k.backend) == ("warp_tiled", "triton"))
print(choice.stage, choice.fallback, twin.why_not(x, x), sep="\\n")
"""


def square(side=2048):
    return torch.empty(side, side, dtype=torch.bfloat16)


@pytest.fixture(autouse=True)
def launched(monkeypatch):
    """The kernels that calls have launched."""
    names = []
    pretend_the_cpu_is_a_gpu(monkeypatch)
    monkeypatch.setattr(triton.runtime.driver, "_active", _StandInDriver(H100))

    def launch(plan, device, results):
        names.append(plan.kernel.name)
        return Launch([], results, [], device)

    monkeypatch.setattr(Plan, "launch", launch)
    monkeypatch.setattr(releases, "_failures", {})
    monkeypatch.setattr(releases, "_built", set())
    monkeypatch.setitem(vars(API.library), "_warned_of", set())
    monkeypatch.setitem(vars(API.library), "_fastest", {})
    for operation in (API.matmul_op, API.linear_op):
        monkeypatch.setattr(operation.prepared, "by_form", {})
    return names


@pytest.fixture
def untested(monkeypatch):
    monkeypatch.setattr(triton, "__version__", "3.60.0")


@pytest.fixture
def changed_gluon(monkeypatch):
    monkeypatch.delattr(hopper, "warpgroup_mma")
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    gemm_fitted_tiles.device_caches.clear()


def test_an_untested_release_gets_the_fast_kernel(untested, launched):
    matmul(square(), square())
    choice = explain(square(), square())
    assert (launched, choice.stage, choice.fallback) == (["fitted_tiles"], "fitted_tiles", "")
    assert list(releases.caveats()) == ["Triton 3.60.0 is untested: 3.6 to 3.9 are."]


def test_explain_compiles_nothing_on_a_tested_release(monkeypatch):
    monkeypatch.setattr(triton, "__version__", "3.9.1")
    monkeypatch.setattr(TritonCall, "compile", lambda call: pytest.fail("compiled"))
    assert explain(square(), square()).stage == "fitted_tiles"
    assert list(releases.caveats()) == []


@pytest.mark.parametrize("release", ["3.60.0", "3.9.0"])
def test_calls_warn_once_and_use_plain_triton(changed_gluon, launched, monkeypatch, release):
    monkeypatch.setattr(triton, "__version__", release)
    with pytest.warns(RuntimeWarning, match=CAUSE) as told:
        matmul(square(), square()), linear(square(1024), square(1024), activation="relu")
    assert sum("Falling back" in str(x.message) for x in told) == 1
    assert [name.removeprefix("cluster_") for name in launched] == ["split_k"] * 2
    choice = explain(square(), square())
    assert choice.stage == launched[0]
    assert "warpgroup_mma" in choice.fallback
    name, reason = choice.fallback.split(": ", 1)
    told_of = rf"{name}(, \w+_split_k)*: {re.escape(reason)}"
    assert any(re.match(told_of, line) for line in releases.caveats())


def test_explain_and_the_benchmarks_rows_know_before_any_call(untested, changed_gluon):
    with pytest.warns(RuntimeWarning, match=CAUSE):
        assert "split_k" in explain(square(), square()).stage
    rows = {k.stage: k for k in gemm_suite.kernels() if (k.op, k.backend) == ("matmul", "triton")}
    assert "warpgroup_mma" in rows["fitted_tiles_serial"].why_not(square(), square())
    config = rows["matmul"].candidates[0].describe(square(), square(), out=square())
    assert config.endswith("(fallback)")


def fail_to_compile(monkeypatch, error):
    def compile(call):
        attempts.append(call.function.__name__)
        raise error

    attempts = []
    monkeypatch.setattr(TritonCall, "compile", compile)
    return attempts


def test_if_nothing_compiles_the_error_names_the_cause_and_none_is_tried_twice(monkeypatch):
    attempts = fail_to_compile(monkeypatch, RuntimeError("/home/me/ptxas crashed"))
    for _ in range(2):
        with pytest.raises(ValueError, match=r"wmma: Triton .* \(RuntimeError: ptxas crashed\)"):
            matmul(square(), square())
    assert attempts.count("gemm_fitted_tiles") == 1


@pytest.mark.parametrize(("release", "trials"), [("3.9.0", 1), ("3.60.0", 2)])
def test_other_sizes_are_tried_again_only_on_an_untested_release(monkeypatch, release, trials):
    monkeypatch.setattr(triton, "__version__", release)
    monkeypatch.setattr(releases, "_try_compiling", (tried := []).append)
    for rows in (2048, 2047):
        matmul(square()[:rows], square())
    assert len(tried) == trials


def test_a_full_disk_is_not_blamed_on_the_kernel(monkeypatch):
    fail_to_compile(monkeypatch, OSError("no space left"))
    with pytest.raises(OSError, match="no space left"):
        matmul(square(), square())
    assert not releases._failures


def test_without_a_name_of_gluon_the_package_imports_and_says_what_it_lacks():
    command = [sys.executable, "-c", WITHOUT_GLUON]
    done = subprocess.run(command, cwd=ROOT, text=True, capture_output=True, check=True)
    stage, fallback, refusal = done.stdout.splitlines()
    assert stage == "fitted_tiles"
    assert "cannot import it" in refusal
    assert "no attribute 'tensor'" in refusal
    for name in ("split_precision", "large_fp32"):
        assert f"{name}: Triton" in fallback
        assert done.stderr.count(f"RuntimeWarning: {name}: Triton") == 1
