"""`gated_linear`."""

import contextlib
import functools
import math
from typing import Any

import torch
from torch import Tensor
from torch.overrides import handle_torch_function

from ..checks.arguments import ActivationName, check_gated_linear, device_for
from ..launch import Allocation, Run, in_turn
from ..plan import Plan
from ..problem import Device, Epilogue, Operand, Problem
from . import autocast
from .modes import Form, form_of, is_overridden, needs_pieces, plain_form
from .operation import Operation
from .recording import Layer, record


class GatedLinear(Operation):
    schema = (
        "gated_linear(Tensor x, Tensor gate_weight, Tensor up_weight, str activation, bool keeps, "
        "str precision, Tensor? gate_master, Tensor? up_master) -> Tensor[]"
    )

    def gated_linear(
        self,
        x: Tensor,
        gate_weight: Tensor,
        up_weight: Tensor,
        *,
        activation: ActivationName = "silu",
    ) -> Tensor:
        """`activation(x @ gate_weight.T) * (x @ up_weight.T)`: SwiGLU, or with a GELU, GeGLU.

        `x` is (..., K), and both weights are (N, K).
        """
        if is_overridden(*(tensors := (x, gate_weight, up_weight))):
            result: Tensor = handle_torch_function(
                self.gated_linear, tensors, *tensors, activation=activation
            )
            return result
        return self.call(x, gate_weight, up_weight, activation, "ieee")

    def call(
        self, x: Tensor, gate_weight: Tensor, up_weight: Tensor, activation: str, precision: str
    ) -> Tensor:
        tensors = x, gate_weight, up_weight
        masters: tuple[Tensor | None, ...] = None, None
        if torch.is_autocast_enabled():
            masters = autocast.master_of(gate_weight), autocast.master_of(up_weight)
            tensors = autocast.cast(x), autocast.cast(gate_weight), autocast.cast(up_weight)
        if not (form := plain_form(*tensors)):
            self._check(*tensors, activation, precision)
            if needs_pieces(*tensors):
                linear = functools.partial(self.api.linear, x, precision=precision)
                result: Tensor = linear(gate_weight, activation=activation) * linear(up_weight)
            else:
                keeps = torch.is_grad_enabled()
                result = self.operator(*tensors, activation, keeps, precision, *masters)[0]
            return result
        if torch.is_grad_enabled() and torch._C._any_requires_grad(*tensors, *masters):
            compute = functools.partial(self._run, form)
            kept: list[Tensor] = self.record(
                compute, *tensors, activation, True, precision, *masters
            )
            return kept[0]
        return self._run(form, *tensors, activation, False, precision)[0]

    def compute(self, x: Tensor, gate_weight: Tensor, up_weight: Tensor, *options: Any) -> Any:
        tensors = x, gate_weight, up_weight
        if not (form := form_of(*tensors)):
            device_for(tensors, None)
            return [each.zero_() for each in self.allocate(*tensors, *options)]
        return [*self._run(form, *tensors, *options)]

    def shortcut(self, x: Tensor, gate_weight: Tensor, up_weight: Tensor, *options: Any) -> Any:
        form = plain_form(x, gate_weight, up_weight)
        return form and [*self._run(form, x, gate_weight, up_weight, *options)]

    def allocate(self, x: Tensor, gate_weight: Tensor, up_weight: Tensor, *options: Any) -> Any:
        shape = (*x.shape[:-1], gate_weight.shape[0])
        return [x.new_empty(shape) for _ in range(3 if options[1] else 1)]

    def record(
        self, compute: Any, x: Tensor, gate_weight: Tensor, up_weight: Tensor, *options: Any
    ) -> Any:
        activation, keeps, precision, gate_master, up_master = options
        arguments = x, gate_weight, up_weight, activation, True, precision, None, None
        call = (
            Layer(self.api, precision, activation),
            lambda: (*compute(*arguments),),
            *arguments[:3],
        )
        of_gate = gate_weight if gate_master is None else gate_master
        of_up = up_weight if up_master is None else up_master
        return [*record(call, x, of_gate, of_up, None, None)][: 3 if keeps else 1]

    def count_flops(self, x: torch.Size, gate_weight: torch.Size, *_: object) -> int:
        return 4 * math.prod(x) * gate_weight[0]

    def plans(self, gated: Problem, device: Device, precision: str, will_run: bool) -> list[Plan]:
        """One kernel for both products. Or, where none can or it would leave most SMs idle, first
        `up`, and then the gate, whose epilogue multiplies by that.
        """
        choose = functools.partial(self.api.library.choose, will_run=will_run)
        (x, gate_weight, up_weight), up = gated.inputs, gated.c.named("up")
        fused = None
        with contextlib.suppress(ValueError):
            fused = choose(gated, device, precision)
        if fused and 2 * fused.blocks >= device.sm_count:
            return [fused]
        first = choose(Problem((x, up_weight), up), device, precision)
        if fused and first.config.splits == 1:
            return [fused]
        epilogue = Epilogue(None, gated.epilogue.activation, gated.epilogue.preactivation, up)
        return [first, choose(Problem((x, gate_weight), gated.c, epilogue), device, precision)]

    def _run(
        self, form: Form, x: Tensor, gate_weight: Tensor, up_weight: Tensor, *options: Any
    ) -> tuple[Tensor, ...]:
        key = form, *options[:3]
        run = self.prepared.by_form.get(key) or self.prepared.remember(
            key, self._prepare(x, gate_weight, up_weight, *options[:3])
        )
        made = run({"x": x, "gate_weight": gate_weight, "up_weight": up_weight})
        return (made["out"], made["preactivation"], made["up"]) if options[1] else (made["out"],)

    def _prepare(self, x: Tensor, gate_weight: Tensor, up_weight: Tensor, *options: Any) -> Run:
        activation, keeps, precision = options
        self._check(x, gate_weight, up_weight, activation, precision)
        device = device_for((x, gate_weight, up_weight), None)
        a = Operand.of("x", x)
        gate, up = Operand.of("gate_weight", gate_weight), Operand.of("up_weight", up_weight)
        c = Operand.dense("out", x.dtype, a.rows, gate.rows)
        kept = (c.named("preactivation"), c.named("up")) if keeps else ()
        problem = Problem((a, gate.flipped(), up.flipped()), c, Epilogue(None, activation, *kept))
        with torch.cuda.device_of(x):
            first, *others = self.plans(problem, device, precision, will_run=True)
        results = dict.fromkeys((c, *kept, first.problem.c))
        made = [Allocation.of(each, (*x.shape[:-1], c.cols)) for each in results]
        return in_turn([first.launch(x.device, made), *(each.launch(x.device) for each in others)])

    def _check(
        self, x: Tensor, gate_weight: Tensor, up_weight: Tensor, activation: str, precision: str
    ) -> None:
        check_gated_linear(x, gate_weight, up_weight, precision)
        if activation not in (known := tuple(self.api.library.activations)):
            raise ValueError(f"activation must be one of {known}, got {activation!r}")
