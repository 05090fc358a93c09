"""The tensors of one job. Every contender gets the same."""

import itertools
import random

import torch

from gemm_suite.triton_kernels.core.problem import FP8_NAMES, Operand, Problem

# torch aligns a tensor to 512 bytes. Each matrix of a rotation is aligned as well.
_ALIGNMENT = 512


class Workload:
    """Sets of normal random inputs that together exceed twice the L2, and outputs that do too."""

    def __init__(self, problem: Problem, device: torch.device, is_timed: bool = True) -> None:
        counts = _rotations(problem, 2 * l2_bytes(device) if is_timed else 0)
        sets = {x.name: _matrices(x, count, device) for x, count in counts.items()}
        self._out = sets.pop(problem.c.name)
        self.outputs = len(self._out)
        self._inputs, self._rows = sets, problem.m
        self.draw(seed=0)

    def draw(self, seed: int) -> None:
        """Fills the inputs in place."""
        generator = torch.Generator(self._out.device).manual_seed(seed)
        for name, x in self._inputs.items():
            if name.startswith("scale"):
                x.uniform_(0.005, 0.015, generator=generator)
            else:
                _fill(x, self._rows, generator)

    def operands(self, turn: int) -> tuple[tuple[torch.Tensor, ...], torch.Tensor]:
        """The inputs and `out` for the given turn of the rotation."""
        inputs = tuple(x[turn % len(x)] for x in self._inputs.values())
        return inputs, self._out[turn % len(self._out)]


def workload_bytes(problem: Problem, device: torch.device) -> int:
    counts = _rotations(problem, 2 * l2_bytes(device))
    return sum(count * _padded_bytes(x) for x, count in counts.items())


def l2_bytes(device: torch.device) -> int:
    return int(torch.cuda.get_device_properties(device).L2_cache_size)


def _rotations(problem: Problem, span: int) -> dict[Operand, int]:
    """How many there are of each operand, with C last."""
    inputs = [x for x in problem.operands if x is not problem.c]
    inputs += [problem.groups.offsets] if problem.groups else []
    input_sets = max(2, span // sum(map(_padded_bytes, inputs)) + 1)
    return dict.fromkeys(inputs, input_sets) | {problem.c: span // _padded_bytes(problem.c) + 1}


def _padded_bytes(x: Operand) -> int:
    size = x.extent * x.dtype.itemsize
    return size + -size % _ALIGNMENT


def _matrices(x: Operand, count: int, device: torch.device) -> torch.Tensor:
    lines, length = x.stored_shape
    pitch = x.pitch if lines > 1 else length
    dims = (count, _padded_bytes(x) // x.dtype.itemsize), *x.batch_dims
    shape = *(size for size, _ in dims), x.rows, x.cols
    strides = *(stride for _, stride in dims), *x._replace(pitch=pitch).strides
    sets = torch.empty_strided(shape, strides, dtype=x.dtype, device=device)
    return sets[:, 0] if x.name in ("bias", "offsets") else sets


def _fill(sets: torch.Tensor, rows: int, generator: torch.Generator) -> torch.Tensor:
    if sets.dtype == torch.int32:  # every set has the same log-normal groups, on any GPU
        draw = random.Random(0).lognormvariate
        shares = list(itertools.accumulate(draw(0, 1) for _ in range(sets.shape[1])))
        return sets.copy_(torch.tensor([round(rows * x / shares[-1]) for x in shares]))
    if sets.dtype not in FP8_NAMES:
        return sets.normal_(generator=generator)
    largest = torch.finfo(sets.dtype).max  # quantizing fills the type's range
    values = torch.empty_like(sets, dtype=torch.float16).normal_(
        0, largest / 4, generator=generator
    )
    return sets.copy_(values.clamp_(-largest, largest))
