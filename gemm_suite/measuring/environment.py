"""What a run's figures depend on besides the kernels."""

import importlib.metadata
import platform
from typing import Any

import pynvml
import torch
import triton

from gemm_suite.cuda.nvrtc import nvrtc_version
from gemm_suite.references import cublas, nvcc
from gemm_suite.triton_kernels.core.problem import describe_device


def describe_machine(device: torch.device) -> dict[str, Any]:
    """Holds no host name and no path, so that a run can be shared."""
    properties = torch.cuda.get_device_properties(device)
    return {
        "gpu": {
            "name": properties.name,
            "capability": describe_device(device).capability,
            "sm_count": properties.multi_processor_count,
            "memory_bytes": properties.total_memory,
            "l2_bytes": properties.L2_cache_size,
            **_management_readings(f"GPU-{properties.uuid}"),
        },
        "versions": _versions(),
        "cublas_flags": cublas.PRECISION_FLAGS,
    }


def _management_readings(uuid: str) -> dict[str, Any]:
    """Each is None where NVML won't say, as under WSL or on a MIG slice."""

    def gpu() -> object:
        # By UUID, because NVML's numbering ignores CUDA_VISIBLE_DEVICES.
        return pynvml.nvmlDeviceGetHandleByUUID(uuid)

    sm, memory = pynvml.NVML_CLOCK_SM, pynvml.NVML_CLOCK_MEM
    queries = {
        "driver": pynvml.nvmlSystemGetDriverVersion,
        "power_limit_watts": lambda: pynvml.nvmlDeviceGetEnforcedPowerLimit(gpu()) // 1000,
        "max_sm_clock_mhz": lambda: pynvml.nvmlDeviceGetMaxClockInfo(gpu(), sm),
        "sm_clock_at_start_mhz": lambda: pynvml.nvmlDeviceGetClockInfo(gpu(), sm),
        "memory_clock_mhz": lambda: pynvml.nvmlDeviceGetClockInfo(gpu(), memory),
    }
    readings = dict.fromkeys(queries)
    for name, query in queries.items():
        try:
            pynvml.nvmlInit()
            readings[name] = query()
            pynvml.nvmlShutdown()
        except pynvml.NVMLError:
            continue
    return readings


def _versions() -> dict[str, str | None]:
    can_build = nvcc.why_cannot_build() is None
    return {
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "triton": triton.__version__,
        "cuda-bindings": _installed_version("cuda-bindings"),
        "cublas": _installed_version("nvidia-cublas") or _installed_version("nvidia-cublas-cu12"),
        "nvrtc": nvrtc_version(),
        "nvcc": nvcc.nvcc_version() if can_build else None,
        "cutlass": nvcc.cutlass_version() if can_build else None,
    }


def _installed_version(distribution: str) -> str | None:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None
