"""The public `matmul`, over the stages of either back end."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch

from .device import Device
from .gemm import Gemm, TiledGemm
from .layout import aligned_copy, is_row_major, is_transposed
from .operands import require_tensors, why_bad_out_dtype, why_no_product
from .problem import DTYPE_NAMES, Problem


@dataclass(frozen=True)
class Dispatcher(Gemm):
    """Runs the first stage that suits the GPU and the result, copying inputs it cannot read."""

    stages: Mapping[str, TiledGemm]
    """Fastest first. The last one for each dtype must write any row-major result."""

    @property
    def dtypes(self) -> tuple[torch.dtype, ...]:
        return tuple(DTYPE_NAMES)

    def why_unsupported(
        self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor | None, device: Device
    ) -> str | None:
        most_portable = [stage for stage in self.stages.values() if a.dtype in stage.dtypes][-1]
        return most_portable.why_not_on(Problem.of(a, b, out), device)

    def run(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device) -> None:
        result = out if is_row_major(out) else out.new_empty(out.shape)
        stage = self.stages[self._pick(a, b, result, device)]
        if stage.needs.why_not_input("a", a):
            a = aligned_copy(a)
        if stage.needs.why_not_b(b):
            keep_transposed = stage.needs.takes_transposed_b and is_transposed(b)
            b = aligned_copy(b.T).T if keep_transposed else aligned_copy(b)
        stage.run(a, b, result, device)
        if result is not out:
            out.copy_(result)

    def describe(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device) -> str:
        name = self._pick(a, b, out if is_row_major(out) else out.contiguous(), device)
        return f"{name}: {self.stages[name].describe(a, b, out, device)}"

    def _pick(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device) -> str:
        problem = Problem.of(a, b, out)
        return next(
            name
            for name, stage in self.stages.items()
            if not stage.why_not_on(problem, device)
            and not stage.needs.why_not_output(problem.n, out.dtype, out)
        )

    def matmul(
        self,
        a: torch.Tensor,
        b: torch.Tensor,
        *,
        out: torch.Tensor | None = None,
        out_dtype: torch.dtype | None = None,
        precision: str = "ieee",
    ) -> torch.Tensor:
        """`a @ b` for `a` of shape (..., K) and `b` of shape (K, N), accumulated in fp32.

        The inputs are both fp16, bf16 or fp32, with any strides. The result has their type, or
        fp32 if `out_dtype` or `out` says so. `precision` applies to fp32 inputs.
        """
        require_tensors(a=a, b=b, **({} if out is None else {"out": out}))
        if precision not in ("ieee", "tf32", "split"):
            raise ValueError(f"precision must be 'ieee', 'tf32' or 'split', got {precision!r}")
        if precision != "ieee" and a.dtype == torch.float32:
            raise NotImplementedError(f"precision={precision!r} has no kernel: use 'ieee'")
        if out is not None and out_dtype not in (None, out.dtype):
            raise ValueError(f"out is {out.dtype}, but out_dtype is {out_dtype}")
        out_dtype = out_dtype or a.dtype
        if reason := why_bad_out_dtype(a.dtype, out_dtype) or why_no_product(a, b, out):
            raise ValueError(reason)

        m, (k, n) = a.shape[:-1].numel(), b.shape
        if out is None:
            out = a.new_empty(*a.shape[:-1], n, dtype=out_dtype)
        # Where `out` cannot be viewed as a matrix, this is a copy.
        result = self(a.reshape(m, k), b, out=out.reshape(m, n))
        if result.data_ptr() != out.data_ptr():
            out.copy_(result.reshape(out.shape))
        return out
