"""`quantize`."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import handle_torch_function

from ..checks.arguments import device_for
from ..checks.fp8 import check_quantize
from ..launch import Allocation, Run
from ..problem import Operand, Quantization
from ..problem.fp8 import shape_of_scales
from .derivatives import without_derivative
from .modes import Form, form_of, is_overridden, plain_form, wants_gradient
from .operation import Operation


class Quantize(Operation):
    """Its operator's results are contiguous. A transposed matrix is quantized as it is stored."""

    schema = "quantize(Tensor x, int rows, int cols, ScalarType dtype) -> (Tensor, Tensor)"

    def quantize(
        self, x: Tensor, block: Sequence[int], *, dtype: torch.dtype = torch.float8_e4m3fn
    ) -> tuple[Tensor, Tensor]:
        """Returns `q` in FP8 and `scale` in fp32, with one scale for each block of the matrix `x`,
        so that `x ≈ q * scale`. `block` is (rows, columns), and -1 is the whole extent.

        If `x` is a transposed view, such as `weight.T`, so are the results.
        """
        if is_overridden(x):
            results: tuple[Tensor, Tensor] = handle_torch_function(
                self.quantize, (x,), x, block, dtype=dtype
            )
            return results
        check_quantize(x, block, dtype)
        if x.stride(0) == 1 and x.stride(1) != 1:
            q, scale = self._call(x.T, block[1], block[0], dtype)
            return q.T, scale.T
        return self._call(x, block[0], block[1], dtype)

    def _call(self, x: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
        if (form := plain_form(x)) and not wants_gradient(x):
            return self._run(form, x, *options)
        q, scale = self.operator(x, *options)
        return q, scale

    def compute(self, x: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
        if form := form_of(x):
            return self._run(form, x, *options)
        device_for((x,), None)
        q, scale = self.allocate(x, *options)
        return q.zero_(), scale.fill_(torch.finfo(torch.float32).smallest_normal)

    def shortcut(self, x: Tensor, *options: Any) -> tuple[Tensor, Tensor] | None:
        return self._run(form, x, *options) if (form := plain_form(x)) else None

    def allocate(self, x: Tensor, rows: int, cols: int, dtype: Any) -> tuple[Tensor, Tensor]:
        grid = shape_of_scales(x.shape, (rows, cols))
        return x.new_empty(x.shape, dtype=dtype), x.new_empty(grid, dtype=torch.float32)

    record = staticmethod(functools.partial(without_derivative, "quantize"))

    def _run(self, form: Form, x: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
        run = self.prepared.by_form.get(key := (form, *options)) or self.prepared.remember(
            key, self._prepare(x, *options)
        )
        made = run({"x": x})
        return made["out"], made["scale"]

    def _prepare(self, x: Tensor, rows: int, cols: int, dtype: Any) -> Run:
        library, problem = (
            self.api.library,
            Quantization.of(Operand.of("x", x), (rows, cols), dtype),
        )
        plan = library.plan(library.quantize, problem, device_for((x,), None))
        made = [Allocation.of(each, (each.rows, each.cols)) for each in (problem.c, problem.scales)]
        run: Run = plan.launch(x.device, made).run
        return run
