"""The tensors of one job. Every contender gets the same."""

import torch

from gemm_suite.triton_kernels.core.problem import Operand, Problem

# torch aligns a tensor to 512 bytes. Each matrix of a rotation is aligned as well.
_ALIGNMENT = 512


class Workload:
    """Sets of normal random inputs that together exceed twice the L2, and outputs that do too."""

    def __init__(self, problem: Problem, device: torch.device) -> None:
        generator = torch.Generator(device).manual_seed(0)
        *inputs, self._out = (_matrices(*x, device) for x in _rotations(problem, device).items())
        self._inputs = [x.normal_(generator=generator) for x in inputs]

    def operands(self, turn: int) -> tuple[tuple[torch.Tensor, ...], torch.Tensor]:
        """The inputs and `out` for the given turn of the rotation."""
        return tuple(x[turn % len(x)] for x in self._inputs), self._out[turn % len(self._out)]


def workload_bytes(problem: Problem, device: torch.device) -> int:
    return sum(count * _padded_bytes(x) for x, count in _rotations(problem, device).items())


def l2_bytes(device: torch.device) -> int:
    return int(torch.cuda.get_device_properties(device).L2_cache_size)


def _rotations(problem: Problem, device: torch.device) -> dict[Operand, int]:
    """How many there are of each operand, with C last."""
    span, inputs = 2 * l2_bytes(device), [x for x in problem.operands if x is not problem.c]
    input_sets = max(2, span // sum(map(_padded_bytes, inputs)) + 1)
    return dict.fromkeys(inputs, input_sets) | {problem.c: span // _padded_bytes(problem.c) + 1}


def _padded_bytes(x: Operand) -> int:
    size = x.rows * x.cols * x.dtype.itemsize
    return size + -size % _ALIGNMENT


def _matrices(x: Operand, count: int, device: torch.device) -> torch.Tensor:
    strides = (
        _padded_bytes(x) // x.dtype.itemsize,
        *((1, x.rows) if x.transposed else (x.cols, 1)),
    )
    sets = torch.empty_strided((count, x.rows, x.cols), strides, dtype=x.dtype, device=device)
    return sets[:, 0] if x.name == "bias" else sets
