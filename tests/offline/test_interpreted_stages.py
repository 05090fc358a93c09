"""Plain Triton kernels give exact answers in the interpreter. It has no Gluon and no bf16 dot."""

import dataclasses

import pytest
import torch
from triton.experimental.gluon._runtime import GluonJITFunction

from gemm_suite.registry.stages import STAGES
from gemm_suite.triton_kernels.api import DISPATCHER
from tests.offline.compiling import H100
from tests.operands import assert_exact, assert_exact_and_contained, framed_inputs, integers

PLAIN = [
    name for name, stage in STAGES.items() if not isinstance(stage.triton.kernel, GluonJITFunction)
]
THREE_SMS = dataclasses.replace(H100, sm_count=3)


def run_stage(name, shape, b_transposed, fp32_out):
    gemm = STAGES[name].triton.configured(bm=32, bn=32, bk=32, group_m=2)
    dtype = gemm.dtypes[-1]
    a, b = framed_inputs(*shape, dtype, b_transposed, device="cpu")
    out_dtype = torch.float32 if fp32_out else dtype
    assert_exact_and_contained(lambda out: gemm.run(a, b, out, THREE_SMS), a, b, out_dtype)


@pytest.mark.parametrize("shape", [(1, 8, 1), (32, 32, 32), (65, 136, 97)], ids=str)
@pytest.mark.parametrize(("b_transposed", "fp32_out"), [(False, False), (True, True)])
@pytest.mark.parametrize("name", PLAIN)
def test_stage_is_exact_and_stays_inside_its_views(interpret, name, shape, b_transposed, fp32_out):
    interpret(run_stage, name, shape, b_transposed, fp32_out)


def dispatch_awkward_views(dtype, n, capability):
    device = dataclasses.replace(H100, capability=capability)
    a = integers(37, 35, dtype=dtype, device="cpu").T
    b = integers(n, 38, dtype=dtype, device="cpu")[:, 1:].T
    out = torch.empty(n, 35, dtype=dtype).T
    DISPATCHER.run(a, b, out, device)
    assert_exact(out, a, b)
    return DISPATCHER.describe(a, b, out, device).partition(":")[0]


@pytest.mark.parametrize(
    ("dtype", "n", "capability", "stage"),
    [
        (torch.float16, 40, 90, "persistent"),
        (torch.float16, 41, 90, "tma_wgmma"),
        (torch.float16, 40, 86, "swizzled_order"),
        (torch.float32, 40, 90, "shared_tiling"),
    ],
)
def test_matmul_picks_a_stage_and_adapts_its_operands(interpret, dtype, n, capability, stage):
    assert interpret(dispatch_awkward_views, dtype, n, capability) == stage
