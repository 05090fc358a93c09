"""The tensors of one problem. Every contender gets the same."""

import torch

from gemm_suite.triton_kernels.common.problem import Problem

# torch aligns a tensor to 512 bytes. Each matrix of a rotation is aligned as well.
_ALIGNMENT = 512


class Workload:
    """Sets of normal random inputs that together exceed twice the L2, and outputs that do too."""

    def __init__(self, problem: Problem, device: torch.device) -> None:
        m, n, k = problem.m, problem.n, problem.k
        input_sets, output_sets = _set_counts(problem, device)
        generator = torch.Generator(device).manual_seed(0)
        self._a = _matrices(input_sets, m, k, problem.dtype, device).normal_(generator=generator)
        b_shape = (n, k) if problem.b_transposed else (k, n)
        b = _matrices(input_sets, *b_shape, problem.dtype, device).normal_(generator=generator)
        self._b = b.mT if problem.b_transposed else b
        self._out = _matrices(output_sets, m, n, problem.out_dtype, device)

    def operands(self, turn: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """`a`, `b` and `out` for the given turn of the rotation."""
        inputs = turn % len(self._a)
        return self._a[inputs], self._b[inputs], self._out[turn % len(self._out)]


def workload_bytes(problem: Problem, device: torch.device) -> int:
    input_sets, output_sets = _set_counts(problem, device)
    return input_sets * _input_bytes(problem) + output_sets * _output_bytes(problem)


def l2_bytes(device: torch.device) -> int:
    return int(torch.cuda.get_device_properties(device).L2_cache_size)


def _set_counts(problem: Problem, device: torch.device) -> tuple[int, int]:
    span = 2 * l2_bytes(device)
    return max(2, span // _input_bytes(problem) + 1), span // _output_bytes(problem) + 1


def _input_bytes(problem: Problem) -> int:
    return sum(_padded_bytes(side * problem.k, problem.dtype) for side in (problem.m, problem.n))


def _output_bytes(problem: Problem) -> int:
    return _padded_bytes(problem.m * problem.n, problem.out_dtype)


def _padded_bytes(elements: int, dtype: torch.dtype) -> int:
    size = elements * dtype.itemsize
    return size + -size % _ALIGNMENT


def _matrices(
    count: int, rows: int, cols: int, dtype: torch.dtype, device: torch.device
) -> torch.Tensor:
    strides = (_padded_bytes(rows * cols, dtype) // dtype.itemsize, cols, 1)
    return torch.empty_strided((count, rows, cols), strides, dtype=dtype, device=device)
