"""Loading and launching, with kernels that report what the runtime gave them."""

import pytest
import torch

from gemm_suite.cuda.arguments import Pointer
from gemm_suite.cuda.driver import load_functions
from gemm_suite.cuda.errors import DriverError
from gemm_suite.cuda.nvrtc import compile_source
from gemm_suite.cuda.sources import Source
from gemm_suite.triton_kernels.core.problem import Operand, describe_device, primary_context

REPORTER = """
extern "C" __constant__ unsigned dynamic_shared_bytes = BYTES;
extern "C" __global__ void __launch_bounds__(96) report(unsigned* out) {
  out[0] = gridDim.x;
  out[1] = blockDim.x;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(out[2]));
#if __CUDA_ARCH__ >= 900
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(out[3]));
#endif
}
"""


def report(shared_bytes, blocks, **options):
    out = torch.zeros(4, dtype=torch.int32, device="cuda")
    device = describe_device(out.device)
    binary = compile_source(Source("report.cu", REPORTER, {}), device.arch, {"BYTES": shared_bytes})
    with primary_context(out.device):
        (kernel,) = load_functions(binary, device)
        ((_, set_address),), start = kernel.bind(
            blocks, [Pointer(Operand.of("out", out))], **options
        )
        set_address(out.data_ptr())
        start(torch.cuda.current_stream().cuda_stream)
    return out.tolist()


def shared_limit():
    return describe_device(torch.device("cuda")).shared_bytes


def test_a_block_gets_all_the_shared_memory_there_is():
    assert report(shared_limit(), blocks=5)[:3] == [5, 96, shared_limit()]


def test_more_shared_memory_than_there_is_is_refused():
    with pytest.raises(ValueError, match=f"this GPU allows {shared_limit()}"):
        report(shared_limit() + 1, blocks=1)


def test_clusters():
    if torch.cuda.get_device_capability() < (9, 0):
        pytest.skip("clusters need sm_90 or later")
    assert report(16, blocks=8, cluster=4) == [8, 96, 16, 4]


def test_a_failed_driver_call_is_named():
    with pytest.raises(DriverError, match="cuLaunchKernelEx failed with CUDA_ERROR_INVALID_VALUE"):
        report(16, blocks=0)
