"""The code and the tiles that an older GPU would get, run on this one."""

import pytest
import torch

from gemm_suite.registry.stages import STAGES, TRANSPOSES
from gemm_suite.triton_kernels.core.functions.matmul import product_of
from gemm_suite.triton_kernels.core.problem import Device, Problem, primary_context
from tests.gpu.requirements import this_device
from tests.operands import assert_exact_and_contained, framed_inputs, integers
from tests.routes import run_as_on, why_not

OLDER = [
    Device(80, sm_count=84, shared_bytes=99 * 1024),
    Device(75, sm_count=40, shared_bytes=64 * 1024),
]
SHAPE = (1300, 1552, 208)  # ragged, and with enough tiles for the largest configs


def forms():
    for name, stage in STAGES.items():
        for backend in ("cuda", "triton"):
            gemm, dtype = getattr(stage, backend), stage.cuda.dtypes[-1]
            for device in OLDER:
                if not why_not(gemm, Problem.dense(*SHAPE, dtype), device):
                    yield pytest.param(gemm, dtype, device, id=f"{name}-{backend}-{device.arch}")


def pretend(device):
    actual = this_device()
    if actual.capability < device.capability or actual.shared_bytes < device.shared_bytes:
        pytest.skip(f"this GPU cannot stand in for {device.arch}")
    return primary_context(torch.device("cuda", torch.cuda.current_device()))


@pytest.mark.parametrize(("gemm", "dtype", "device"), list(forms()))
def test_a_stage_is_exact(gemm, dtype, device):
    a, b = framed_inputs(*SHAPE, dtype, b_transposed=gemm.needs.takes_transposed_b)
    with pretend(device):
        assert_exact_and_contained(lambda out: run_as_on(device, gemm, a, b, out), a, b, dtype)


@pytest.mark.parametrize("backend", ["cuda", "triton"])
@pytest.mark.parametrize("name", TRANSPOSES)
def test_a_transpose_is_exact(name, backend):
    x, out = integers(528, 272, dtype=torch.float16), integers(272, 528, dtype=torch.float16)
    with pretend(OLDER[-1]):
        problem = Problem.transposition(*x.shape, x.dtype)
        getattr(TRANSPOSES[name], backend).plan(problem, OLDER[-1]).run({"x": x, "out": out})
    assert torch.equal(out, x.T)


def test_triton_really_emits_the_older_instructions():
    a, b = framed_inputs(*SHAPE, torch.float16, b_transposed=True)
    out = a.new_empty(SHAPE[:2])
    (call,) = STAGES["multistage"].triton.plan(product_of(a, b, out), OLDER[0]).calls()
    with pretend(OLDER[0]):
        call.run({"a": a, "b": b, "out": out})
        kernel = call.compile()
    assert "mma.sync" in kernel.asm["ptx"]
    assert "wgmma" not in kernel.asm["ptx"]
    assert kernel.metadata.shared <= OLDER[0].shared_bytes
