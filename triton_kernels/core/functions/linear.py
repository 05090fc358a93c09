"""`linear`."""

import functools
import math
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling
from torch.nn.functional import pad
from torch.overrides import handle_torch_function

from ..checks.arguments import ActivationName, Precision, check_linear, check_residual, device_for
from ..launch import Allocation, Run
from ..problem import LINE, VECTOR_BYTES, Epilogue, Operand, Problem
from . import autocast
from .modes import Form, form_of, is_overridden, needs_pieces, plain_form
from .operation import Operation
from .pieces import linear_in_pieces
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
        activation: ActivationName | None = None,
        residual: Tensor | None = None,
        precision: Precision = "ieee",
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
            return self._call(x, weight, bias, activation, residual, precision, x, None)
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
        """Under autocast, with a weight that is cast already, from `master` if that is fp32."""
        cast, source = autocast.cast(x), autocast.master_of(x)
        bias = autocast.cast(bias) if master is None else autocast.cast_bias(bias)
        sources = cast if source is None else source, master
        if isinstance(residual, Tensor) and isinstance(x, Tensor) and residual.dtype != cast.dtype:
            # The sum is in fp32, as torch's would be. A norm that follows can fuse it; we can't.
            result = self._call(cast, weight, bias, activation, None, precision, *sources)
            check_residual(residual, result.shape)
            return result + residual
        return self._call(cast, weight, bias, activation, residual, precision, *sources)

    def _call(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Any,
        activation: str | None,
        residual: Any,
        precision: str,
        source: Tensor,
        master: Tensor | None,
    ) -> Tensor:
        """The gradients of `x` and of `weight` go straight to `source` and to any `master`."""
        form, is_cast = plain_form(x, weight, bias, residual), master is not None
        if not form:
            check_linear(x, weight, bias, residual, precision, is_cast)
            return self._dispatch(x, weight, bias, activation, residual, precision, master)
        inputs = source, master if is_cast else weight, None, bias, residual
        if torch.is_grad_enabled() and torch._C._any_requires_grad(*inputs):
            keeps = activation is not None and self.needs_preactivation(activation, residual)
            key = form, activation, keeps, precision, is_cast
            compute = functools.partial(self.run, key, x, weight, bias, residual)
            return record(
                (Layer(self.api, precision, activation), compute, x, weight, None), *inputs
            )[0]
        return self.run((form, activation, False, precision, is_cast), x, weight, bias, residual)[0]

    def _dispatch(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Any,
        activation: Any,
        residual: Any,
        precision: str,
        master: Any,
    ) -> Tensor:
        keeps = self.needs_preactivation(activation, residual) and torch.is_grad_enabled()
        if needs_pieces(x, weight):
            return linear_in_pieces(self.api, x, weight, bias, activation, residual, precision)
        if residual is None and (extra := _rows_to_add(weight)):
            # Inductor fuses the padding into the weight's cast, and the slice into what reads it.
            weight = pad(weight, (0, 0, 0, extra))
            master = master if master is None else pad(master, (0, 0, 0, extra))
            bias = bias if bias is None or bias.numel() == 1 else pad(bias, (0, extra))
            wide = self._dispatch(x, weight, bias, activation, None, precision, master)
            return wide[..., :-extra].contiguous()
        if keeps:
            outputs = self.operator(x, weight, bias, activation, True, residual, precision, master)
        else:
            operator = self.api.linear_result_op.operator
            outputs = (operator(x, weight, bias, activation, residual, precision, master),)
        result: Tensor = outputs[0]
        return result

    def shortcut(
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
        form = plain_form(x, weight, bias, residual) if keeps else None
        return form and self.run(
            (form, activation, True, precision, True), x, weight, bias, residual
        )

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
        x, weight = _with_a_zero_term(x), _with_a_zero_term(weight)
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
        if self.needs_preactivation(activation, residual) and not keeps:
            raise ValueError(f"the gradient of {activation} needs keeps_preactivation")

        def compute() -> Any:
            return below(x, weight, bias, activation, keeps, residual, precision)[: 1 + keeps]

        call = Layer(self.api, precision, activation), compute, x, weight, None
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
        self.needs_preactivation(activation, residual)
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

    def needs_preactivation(self, activation: str | None, residual: Any) -> bool:
        """Also checks the name."""
        known = self.api.library.activations
        if activation not in (names := (None, *known)):
            raise ValueError(f"activation must be one of {names}, got {activation!r}")
        return activation is not None and (
            residual is not None or not known[activation].takes_result
        )


class LinearResult(Operation):
    """`Linear` without a preactivation. Inductor takes one of several outputs for something that it
    could fuse, and then prefers to keep other tensors for the backward pass.
    """

    schema = (
        "linear_result(Tensor x, Tensor weight, Tensor? bias, str? activation, Tensor? residual, "
        "str precision, Tensor? master) -> Tensor"
    )

    def compute(self, *arguments: Any) -> Any:
        return self.api.linear_op.compute(*arguments[:4], False, *arguments[4:])[0]

    def shortcut(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Any,
        activation: Any,
        residual: Any,
        precision: str,
        master: Any,
    ) -> Any:
        key = plain_form(x, weight, bias, residual), activation, False, precision, True
        return key[0] and self.api.linear_op.run(key, x, weight, bias, residual)[0]

    def allocate(self, x: Tensor, weight: Tensor, *_: object) -> Tensor:
        return x.new_empty(*x.shape[:-1], weight.shape[0])

    def record(self, below: Any, *arguments: Any) -> Any:
        def without_keeps(*passed: Any) -> Any:
            return (below(*passed[:4], *passed[5:], None),)

        x, weight, bias, activation, residual, *_ = arguments
        linear = self.api.linear_op
        if linear.needs_preactivation(activation, residual):  # it was traced without gradients
            return linear.operator(x, weight, bias, activation, True, *arguments[4:])[0]
        return linear.record(without_keeps, *arguments[:4], False, *arguments[4:])[0]

    count_flops = Linear.count_flops


def _rows_to_add(weight: Tensor) -> int:
    """For compiled training: those that align a wide, ragged result, and with it its gradient."""
    if not is_dynamo_compiling() or not torch.is_grad_enabled():
        return 0
    n, size = weight.shape[0], weight.dtype.itemsize
    return -n % (LINE // size) if n >= 256 and size == 2 and n * size % VECTOR_BYTES else 0


def _with_a_zero_term(x: Tensor) -> Tensor:
    """With K = 0 there is still an epilogue to apply, and kernels need a step."""
    return x.new_zeros(*x.shape[:-1], 1)
