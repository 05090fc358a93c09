"""`linear`."""

import functools
import math
from typing import Any

import torch
from torch import Tensor
from torch.overrides import handle_torch_function

from ..checks.arguments import check_linear, check_residual, device_for
from ..launch import Allocation, Run
from ..problem import Epilogue, Operand, Problem
from . import autocast
from .modes import Form, form_of, is_distributed, is_overridden, needs_pieces, plain_form
from .operation import Operation
from .recording import Layer, record


class Linear(Operation):
    schema = (
        "linear(Tensor x, Tensor weight, Tensor? bias, str? activation, bool keeps_preactivation, "
        "Tensor? residual=None, str precision='ieee', Tensor? master=None) -> (Tensor, Tensor)"
    )

    def linear(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        *,
        activation: str | None = None,
        residual: Tensor | None = None,
        precision: str = "ieee",
    ) -> Tensor:
        """`activation(x @ weight.T + bias) + residual`, all in one kernel.

        `x` is (..., K), `weight` (N, K), `bias` (N,) and `residual` (..., N). `activation` is None
        or a name such as "gelu". docs/api.md lists them. `precision` applies to fp32 inputs.
        """
        if is_overridden(x, weight, bias, residual):
            options = {"activation": activation, "residual": residual, "precision": precision}
            tensors = x, weight, bias, residual
            result: Tensor = handle_torch_function(self.linear, tensors, *tensors[:3], **options)
            return result
        if not torch.is_autocast_enabled():
            return self.call(x, weight, bias, activation, residual, precision, None)
        cast, master = autocast.cast(weight), autocast.master_of(weight)
        return self.call_cast(x, cast, bias, activation, residual, precision, master)

    def call_cast(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Any,
        activation: str | None,
        residual: Any,
        precision: str,
        master: Tensor | None,
    ) -> Tensor:
        """Under autocast, with a weight that is cast already."""
        x = autocast.cast(x)
        bias = autocast.cast(bias) if master is None else autocast.cast_bias(bias)
        if isinstance(residual, Tensor) and isinstance(x, Tensor) and residual.dtype != x.dtype:
            # The sum is in fp32, as torch's would be. A norm that follows can fuse it; we can't.
            result = self.call(x, weight, bias, activation, None, precision, master)
            check_residual(residual, result.shape)
            return result + residual
        return self.call(x, weight, bias, activation, residual, precision, master)

    def call(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Any,
        activation: str | None,
        residual: Any,
        precision: str,
        master: Tensor | None,
    ) -> Tensor:
        """`master` is the fp32 weight that `weight` was cast from. The bias may then be fp32."""
        form, is_cast = plain_form(x, weight, bias, residual), master is not None
        if not form:
            check_linear(x, weight, bias, residual, precision, is_cast)
            keeps = self._needs_preactivation(activation, residual) and torch.is_grad_enabled()
            if needs_pieces(x, weight):
                return self._in_pieces(x, weight, bias, activation, residual, precision)
            options = activation, keeps, residual, precision, master
            result: Tensor = self.operator(x, weight, bias, *options)[0]
            return result
        if torch.is_grad_enabled() and torch._C._any_requires_grad(
            x, weight, bias, residual, master
        ):
            keeps = activation is not None and self._needs_preactivation(activation, residual)
            key = form, activation, keeps, precision, is_cast
            compute = functools.partial(self.run, key, x, weight, bias, residual)
            call = Layer(self.api, precision, activation), compute, weight, None
            return record(call, x, master if is_cast else weight, None, bias, residual)[0]
        return self.run((form, activation, False, precision, is_cast), x, weight, bias, residual)[0]

    def compute(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Any,
        activation: Any,
        keeps: bool,
        residual: Any = None,
        precision: str = "ieee",
        master: Any = None,
    ) -> Any:
        if form := form_of(x, weight, bias, residual):
            outputs = self.run(
                (form, activation, keeps, precision, True), x, weight, bias, residual
            )
            return outputs if keeps else (*outputs, x.new_empty(0))
        device_for([each for each in (x, weight, bias, residual) if each is not None], None)
        if x.shape[:-1].numel() == 0 or weight.shape[0] == 0:
            return self.allocate(x, weight, bias, activation, keeps)
        x, weight = with_a_zero_term(x), with_a_zero_term(weight)
        return self.compute(x, weight, bias, activation, keeps, residual, precision)

    def allocate(
        self, x: Tensor, weight: Tensor, bias: Any, activation: Any, keeps: bool, *_: Any
    ) -> Any:
        shape = (*x.shape[:-1], weight.shape[0])
        return x.new_empty(*shape), x.new_empty(*shape if keeps else (0,))

    def record(
        self,
        below: Any,
        x: Tensor,
        weight: Tensor,
        bias: Any,
        activation: Any,
        keeps: bool,
        residual: Any = None,
        precision: str = "ieee",
        master: Any = None,
    ) -> Any:
        if self._needs_preactivation(activation, residual) and not keeps:
            raise ValueError(f"the gradient of {activation} needs keeps_preactivation")

        def compute() -> Any:
            return below(x, weight, bias, activation, keeps, residual, precision)[: 1 + keeps]

        call = Layer(self.api, precision, activation), compute, weight, None
        outputs = record(call, x, weight if master is None else master, None, bias, residual)
        return outputs if keeps else (*outputs, x.detach().new_empty(0))

    def count_flops(self, x: torch.Size, weight: torch.Size, *_: object) -> int:
        return 2 * math.prod(x) * weight[0]

    def run(
        self,
        key: tuple[Form, Any, bool, str, bool],
        x: Tensor,
        weight: Tensor,
        bias: Any,
        residual: Any,
    ) -> tuple[Tensor, ...]:
        """The key is the form, the activation, `keeps`, the precision, and whether the bias may be
        fp32. Returns the result, and the preactivation if it is kept.
        """
        run = self.prepared.by_form.get(key) or self.prepared.remember(
            key, self._prepare(x, weight, bias, residual, *key[1:])
        )
        tensors = run({"x": x, "weight": weight, "bias": bias, "residual": residual})
        return (tensors["out"], tensors["preactivation"]) if key[2] else (tensors["out"],)

    def _prepare(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Any,
        residual: Any,
        activation: Any,
        keeps: bool,
        precision: str,
        is_cast: bool,
    ) -> Run:
        check_linear(x, weight, bias, residual, precision, is_cast)
        self._needs_preactivation(activation, residual)
        device = device_for(
            [each for each in (x, weight, bias, residual) if each is not None], None
        )
        a, b = Operand.of("x", x), Operand.of("weight", weight).flipped()
        c, shape = Operand.dense("out", x.dtype, a.rows, b.cols), (*x.shape[:-1], b.cols)
        epilogue = Epilogue(
            bias=None if bias is None else Operand.of("bias", bias.expand(1, b.cols)),
            activation=activation,
            preactivation=c.named("preactivation") if keeps else None,
            residual=None if residual is None else Operand.of("residual", residual.expand(shape)),
        )
        with torch.cuda.device_of(x):
            plan = self.api.library.choose(
                Problem((a, b), c, epilogue), device, precision, will_run=True
            )
        made = [Allocation.of(each, shape) for each in (c, epilogue.preactivation) if each]
        run: Run = plan.launch(x.device, made).run
        return run

    def _in_pieces(
        self, x: Tensor, weight: Tensor, bias: Any, activation: Any, residual: Any, precision: str
    ) -> Tensor:
        """It still rounds once, except for DTensors, whose partial sums would be twice the size."""
        is_fused = not (bias is None and activation is None and residual is None)
        dtype = torch.float32 if is_fused and not is_distributed(x) else None
        y: Tensor = self.api.matmul(x, weight.T, out_dtype=dtype, precision=precision)
        y = y if bias is None else y + bias.to(x.dtype)
        y = y if activation is None else self.api.library.activations[activation].function(y)
        return (y if residual is None else y + residual).to(x.dtype)

    def _needs_preactivation(self, activation: str | None, residual: Any) -> bool:
        """Also checks the name."""
        known = self.api.library.activations
        if activation not in (names := (None, *known)):
            raise ValueError(f"activation must be one of {names}, got {activation!r}")
        return activation is not None and (
            residual is not None or not known[activation].takes_result
        )


def with_a_zero_term(x: Tensor) -> Tensor:
    """With K = 0 there is still an epilogue to apply, and kernels need a step."""
    return x.new_zeros(*x.shape[:-1], 1)
