"""Tiles for the CUDA stages, as pure functions of the problem and the GPU."""

from gemm_suite.triton_kernels.common.config import Config
from gemm_suite.triton_kernels.common.device import Device
from gemm_suite.triton_kernels.common.problem import Problem


def shared_tiling(problem: Problem, device: Device) -> Config:
    return Config(bm=32, bn=32, bk=32, warps=32)


def multistage(problem: Problem, device: Device) -> Config:
    large = Config(bm=256, bn=128, bk=64, warps=8, stages=3, group_m=8)
    if large.pipeline_bytes(problem.dtype) <= device.shared_bytes:
        return large
    return Config(bm=128, bn=128, bk=32, warps=4, stages=3, group_m=8)


def hopper(problem: Problem, device: Device) -> Config:
    return Config(bm=128, bn=256, bk=64, warps=8, stages=3, group_m=16)
