"""`scaled_matmul`."""

import functools
import math
from typing import Any, cast

import torch
from torch import Tensor
from torch.overrides import handle_torch_function

from ..checks.arguments import device_for
from ..checks.fp8 import check_scaled_matmul
from ..launch import Allocation, Run
from ..problem import Epilogue, Operand, ScaledProduct
from .derivatives import without_derivative
from .modes import Form, form_of, is_overridden, plain_form, wants_gradient
from .operation import Operation

_NAMES = "a", "b", "scale_a", "scale_b", "bias"


def scaled_product(*arguments: Any) -> ScaledProduct:
    """Of the operator's arguments, which it checks."""
    a, b, scale_a, scale_b, bias, out_dtype, fast_accum = arguments
    scheme = check_scaled_matmul(a, b, scale_a, scale_b, bias, out_dtype)
    x, y = Operand.of("a", a), Operand.of("b", b)
    epilogue = Epilogue(
        bias=None if bias is None else Operand.of("bias", bias),
        scale_a=Operand.of("scale_a", torch.atleast_2d(scale_a)),
        scale_b=Operand.of("scale_b", torch.atleast_2d(scale_b)),
    )
    c = Operand.dense("out", out_dtype, x.rows, y.cols)
    return ScaledProduct((x, y), c, epilogue, scheme=scheme, fast_accum=fast_accum)


class ScaledMatmul(Operation):
    schema = (
        "scaled_matmul(Tensor a, Tensor b, Tensor scale_a, Tensor scale_b, Tensor? bias, "
        "ScalarType out_dtype, bool fast_accum) -> Tensor"
    )

    def scaled_matmul(
        self,
        a: Tensor,
        b: Tensor,
        scale_a: Tensor,
        scale_b: Tensor,
        *,
        bias: Tensor | None = None,
        out_dtype: torch.dtype = torch.bfloat16,
        fast_accum: bool = False,
    ) -> Tensor:
        """`(a * scale_a) @ (b * scale_b) + bias`, for FP8 `a` (M, K) and `b` (K, N).

        The fp32 scales are one number each, (M, 1) and (1, N), or (M, ⌈K/128⌉) and
        (⌈K/128⌉, ⌈N/128⌉), as `quantize` returns them. `fast_accum` lets the tensor cores keep the
        sums in fewer bits than fp32. It has no autograd.
        """
        tensors = a, b, scale_a, scale_b, bias
        if is_overridden(*tensors):
            options = {"bias": bias, "out_dtype": out_dtype, "fast_accum": fast_accum}
            result: Tensor = handle_torch_function(
                self.scaled_matmul, tensors, *tensors[:4], **options
            )
            return result
        if (form := plain_form(*tensors)) and not wants_gradient(*tensors):
            return self._run(form, *tensors, out_dtype, fast_accum)
        check_scaled_matmul(*tensors, out_dtype)
        return cast(Tensor, self.operator(*tensors, out_dtype, fast_accum))

    def compute(self, *arguments: Any) -> Tensor:
        if form := form_of(*arguments[:5]):
            return self._run(form, *arguments)
        device_for([x for x in arguments[:5] if x is not None], None)
        result, bias = self.allocate(*arguments), arguments[4]
        return result.zero_() if bias is None else result.copy_(bias)

    def shortcut(self, *arguments: Any) -> Tensor | None:
        return self._run(form, *arguments) if (form := plain_form(*arguments[:5])) else None

    def allocate(self, a: Tensor, b: Tensor, *others: Any) -> Tensor:
        return a.new_empty(a.shape[0], b.shape[1], dtype=others[3])

    record = staticmethod(functools.partial(without_derivative, "scaled_matmul"))

    def count_flops(self, a: torch.Size, b: torch.Size, *_: object) -> int:
        return 2 * math.prod(a) * b[1]

    def _run(self, form: Form, *arguments: Any) -> Tensor:
        run = self.prepared.by_form.get(key := (form, *arguments[5:])) or self.prepared.remember(
            key, self._prepare(*arguments)
        )
        result: Tensor = run(dict(zip(_NAMES, arguments, strict=False)))["out"]
        return result

    def _prepare(self, a: Tensor, *others: Any) -> Run:
        problem = scaled_product(a, *others)
        device = device_for([x for x in (a, *others[:4]) if x is not None], None)
        with torch.cuda.device_of(a):
            plan = self.api.library.choose(problem, device, will_run=True)
        run: Run = plan.launch(a.device, [Allocation.of(problem.c, (problem.m, problem.n))]).run
        return run
