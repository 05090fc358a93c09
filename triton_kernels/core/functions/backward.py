"""The first-order gradients of a product, on plain tensors: all by our kernels."""

from typing import Any

import torch
from torch import Tensor

from ..checks.arguments import device_for
from ..launch import Allocation, Copy, Launch, Run, in_turn
from ..plan import Plan
from ..problem import Epilogue, EpilogueGradient, Operand, Problem
from .modes import Form, form_of
from .operation import Operation, Prepared
from .recording import Layer, Saved, Wanted

Step = tuple[Plan, list[Allocation]]


class Backward:
    def __init__(self, api: Any) -> None:
        self.library, self.prepared = api.library, Prepared()

    def compute(self, form: Form, layer: Layer, wanted: Wanted, grad: Tensor, *saved: Any) -> Any:
        """Those of x, of the two weights and of the bias."""
        if grad.dtype != wanted.dtype:
            grad = grad.to(wanted.dtype)
            form = form_of(grad, *saved) or form
        key = form, layer, wanted
        run = self.prepared.by_form.get(key) or self.prepared.remember(
            key, self._prepare(layer, wanted, grad, Saved(*saved))
        )
        x, weight, up_weight, slope_from, up = saved
        tensors = {"grad": grad, "x": x, "weight": weight, "up_weight": up_weight}
        tensors["preactivation"], tensors["up"] = slope_from, up
        get = run(tensors).get
        return get("of x"), get("of weight"), get("of up_weight"), get("of bias")

    def _prepare(self, layer: Layer, wanted: Wanted, grad: Tensor, saved: Saved) -> Run:
        device, incoming = device_for((grad,), None), Operand.of("grad", grad)
        launches, epilogue = [], _epilogue_of(layer.activation, saved.slope_from, saved.up)
        with torch.cuda.device_of(grad):
            problem = gradient_of(epilogue, incoming, wanted.bias)
            products = self._products(layer, wanted, saved, problem, grad)
            copies = [copy for plan, _ in products for copy in plan.copies]
            users = sum(map(_only_aligns_grad, copies)) + bool(wanted.bias and not incoming.pitch)
            if not layer.activation and users > 1:
                copy = _padded_like(incoming, "aligned grad", incoming.transposed)
                by_us = self.library.aligned_copy(incoming, copy, device)
                calls = by_us.calls() if by_us else []
                by_torch = [] if by_us else [Copy(incoming, copy)]
                launches.append(Launch(calls, [Allocation.flat(copy)], by_torch, grad.device))
                problem = gradient_of(epilogue, copy, wanted.bias)
                products = self._products(layer, wanted, saved, problem, grad)
        if layer.activation or wanted.bias:
            launches.append(launch_of(self.library, problem, grad))
        return in_turn([*launches, *(plan.launch(grad.device, made) for plan, made in products)])

    def _products(
        self, layer: Layer, wanted: Wanted, saved: Saved, epilogue: EpilogueGradient, grad: Tensor
    ) -> list[Step]:
        def step(a: Operand, b: Operand, c: Operand, made: Allocation, added: Any = None) -> Step:
            problem = Problem((a, b), c, Epilogue(residual=added))
            return self.library.choose(problem, device, layer.precision, will_run=True), [made]

        device, steps, so_far = device_for((grad,), None), [], None
        names = ("weight", "up_weight") if epilogue.of_up else ("weight",)
        for name, through in zip(names, (epilogue.c, epilogue.of_up), strict=False):
            assert through is not None
            if (weight := getattr(saved, name)) is not None:
                w = Operand.of(name, weight)
                w = w if layer.flips_weights else w.flipped()
                total = "of x" if name == names[-1] else "part of x"
                c = Operand.dense(total, wanted.dtype, through.rows, w.cols)
                steps.append(
                    step(through, w, c, Allocation.of(c, (*grad.shape[:-1], w.cols)), so_far)
                )
                so_far = c
            if like := getattr(wanted, name):
                x = Operand.of("x", saved.x)
                left, right = (through, x) if like.k_major else (x, through)
                c = Operand.dense(f"of {name}", like.dtype, left.cols, right.cols)
                made = Allocation.of(c, (c.rows, c.cols))
                if like.k_major != layer.flips_weights:
                    made = made._replace(shape=made.shape[::-1], strides=made.strides[::-1])
                steps.append(step(left.flipped(), right, c, made))
        return steps


class ThroughActivation(Operation):
    """For a compiled backward pass. Inductor would read the gradient again to sum it."""

    schema = (
        "through_activation(Tensor grad, Tensor preactivation, str activation, "
        "ScalarType bias_dtype) -> (Tensor, Tensor)"
    )

    def compute(self, grad: Tensor, preactivation: Tensor, activation: str, dtype: Any) -> Any:
        if not (form := form_of(grad, preactivation)):
            return tuple(x.zero_() for x in self.allocate(grad, preactivation, activation, dtype))
        if not (run := self.prepared.by_form.get(key := (form, activation, dtype))):
            epilogue = _epilogue_of(activation, preactivation, None)
            problem = gradient_of(epilogue, Operand.of("grad", grad), dtype)
            run = self.prepared.remember(key, launch_of(self.api.library, problem, grad).run)
        tensors = run({"grad": grad, "preactivation": preactivation})
        return tensors["of preactivation"], tensors["of bias"]

    def allocate(self, grad: Tensor, preactivation: Tensor, activation: str, dtype: Any) -> Any:
        """Its rows must be whole cache lines, which need no padding."""
        return grad.new_empty(grad.shape), grad.new_empty(grad.shape[-1], dtype=dtype)


def gradient_of(epilogue: Epilogue, grad: Operand, bias: torch.dtype | None) -> EpilogueGradient:
    return EpilogueGradient(
        (grad,),
        _padded_like(grad, "of preactivation") if epilogue.activation else grad,
        epilogue,
        _padded_like(grad, "of up") if epilogue.up else None,
        Operand.dense("of bias", bias, 1, grad.cols) if bias else None,
    )


def launch_of(library: Any, problem: EpilogueGradient, grad: Tensor) -> Launch:
    written = (problem.c, problem.of_up) if problem.epilogue.activation else ()
    made = [
        Allocation.of(x, grad.shape) if x.pitch == x.cols else Allocation.flat(x)
        for x in written
        if x
    ]
    made += [Allocation.of(x, grad.shape[-1:]) for x in (problem.of_bias,) if x]
    plan = library.plan(library.epilogue_gradient, problem, device_for((grad,), None))
    launch: Launch = plan.launch(grad.device, made)
    return launch


def _epilogue_of(activation: str | None, preactivation: Any, up: Any) -> Epilogue:
    kept = {"preactivation": preactivation, "up": up}
    operands = {name: Operand.of(name, x) for name, x in kept.items() if x is not None}
    return Epilogue(None, activation, **operands)


def _only_aligns_grad(copy: Copy) -> bool:
    x, temporary = copy
    return x.tensor == "grad" and (x.transposed == temporary.transposed or not x.pitch)


def _padded_like(x: Operand, name: str, transposed: bool = False) -> Operand:
    return Operand.dense(name, x.dtype, x.rows, x.cols, transposed, padded=True)
