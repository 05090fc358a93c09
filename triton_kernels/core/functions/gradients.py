"""The first-order gradients of a product, all by our kernels."""

import math
from typing import Any

import torch
from torch import Tensor

from ..checks.arguments import device_for
from ..launch import Allocation, Copy, Launch, Run, in_turn
from ..plan import Plan
from ..problem import Epilogue, EpilogueGradient, Operand, Problem
from .modes import Form, form_of, needs_pieces, plain_form
from .operation import Operation
from .recording import Saved, Wanted

_RESULTS = "of x", "of weight", "of up_weight", "of bias"


class Gradients(Operation):
    """Its operator takes the incoming gradient, `Saved` and `Wanted`, and returns those wanted."""

    schema = (
        "gradients(Tensor grad, Tensor? x, Tensor? weight, Tensor? up_weight, Tensor? slope_from, "
        "Tensor? up, str precision, str? activation, bool flips_weights, ScalarType? of_x, "
        "ScalarType? of_weight, ScalarType? of_up_weight, ScalarType? of_bias, "
        "bool weight_is_k_major, bool up_weight_is_k_major) -> Tensor[]"
    )

    def run(self, form: Form, wanted: tuple[Any, ...], grad: Tensor, *saved: Any) -> list[Any]:
        """Those of x, of the two weights and of the bias."""
        run = self.prepared.by_form.get(key := (form, wanted)) or self.prepared.remember(
            key, self._prepare(Wanted(*wanted), Saved(*saved), grad)
        )
        x, weight, up_weight, slope_from, up = saved
        tensors = {"grad": grad, "x": x, "weight": weight, "up_weight": up_weight}
        tensors["preactivation"], tensors["up"] = slope_from, up
        return list(map(run(tensors).get, _RESULTS))

    def traced(self, wanted: Wanted, saved: Saved, grad: Tensor) -> Any:
        """The same, through the dispatcher."""
        tensors = [x for x in (grad, *saved) if x is not None]
        is_empty = any(isinstance(size, int) and size == 0 for x in tensors for size in x.shape)
        if is_empty or needs_pieces(grad) or torch._C._functorch.is_legacy_batchedtensor(grad):
            return self.api.backward_in_pieces(wanted, saved, grad, None, None)
        gradients = iter(self.operator(grad, *saved, *wanted))
        return [next(gradients) if dtype else None for dtype in wanted[3:7]]

    def compute(self, *arguments: Any) -> list[Tensor]:
        if form := form_of(*arguments[:6]):
            return [x for x in self.run(form, arguments[6:], *arguments[:6]) if x is not None]
        return [x.zero_() for x in self.allocate(*arguments)]  # there are no rows

    def shortcut(self, *arguments: Any) -> list[Tensor] | None:
        if not (form := plain_form(*arguments[:6])):
            return None
        return [x for x in self.run(form, arguments[6:], *arguments[:6]) if x is not None]

    def allocate(self, grad: Tensor, *arguments: Any) -> list[Tensor]:
        saved, wanted = Saved(*arguments[:5]), Wanted(*arguments[5:])
        (*rows, n), made = grad.shape, []
        if wanted.x:
            k = saved.weight.shape[1 if wanted.flips_weights else 0]
            made.append(grad.new_empty(*rows, k, dtype=wanted.x))
        for dtype, is_k_major in zip(wanted[4:6], wanted[7:], strict=True):
            if dtype:
                k = saved.x.shape[-1]
                stored = grad.new_empty((n, k) if is_k_major else (k, n), dtype=dtype)
                made.append(stored if is_k_major == wanted.flips_weights else stored.T)
        return [*made, grad.new_empty(n, dtype=wanted.bias)] if wanted.bias else made

    def count_flops(self, grad: torch.Size, *arguments: Any) -> int:
        saved, wanted = Saved(*arguments[:5]), Wanted(*arguments[5:])
        depths = [x[wanted.flips_weights] for x in (saved.weight, saved.up_weight) if x]
        depths += [saved.x[-1] for dtype in (wanted.weight, wanted.up_weight) if dtype]
        return 2 * math.prod(grad) * int(sum(depths))

    def _prepare(self, wanted: Wanted, saved: Saved, grad: Tensor) -> Run:
        library, device = self.api.library, device_for((grad,), None)
        incoming, launches = Operand.of("grad", grad), []
        kept = {"preactivation": saved.slope_from, "up": saved.up}
        operands = {name: Operand.of(name, x) for name, x in kept.items() if x is not None}
        epilogue = Epilogue(None, wanted.activation, **operands)
        with torch.cuda.device_of(grad):
            problem = gradient_of(epilogue, incoming, wanted.bias)
            products = self._products(wanted, saved, problem, grad)
            copies = [copy for plan, _ in products for copy in plan.copies]
            users = sum(map(_only_aligns_grad, copies)) + bool(wanted.bias and not incoming.pitch)
            if not wanted.activation and users > 1:  # one copy serves them all
                copy = _padded_like(incoming, "aligned grad", incoming.transposed)
                by_us = library.aligned_copy(incoming, copy, device)
                calls = by_us.calls() if by_us else []
                by_torch = [] if by_us else [Copy(incoming, copy)]
                launches.append(Launch(calls, [Allocation.flat(copy)], by_torch, grad.device))
                problem = gradient_of(epilogue, copy, wanted.bias)
                products = self._products(wanted, saved, problem, grad)
        if wanted.activation or wanted.bias:
            written = (problem.c, problem.of_up) if wanted.activation else ()
            made = [Allocation.flat(x) for x in written if x]
            made += [Allocation.of(x, [x.cols]) for x in (problem.of_bias,) if x]
            products.insert(0, (library.plan(library.epilogue_gradient, problem, device), made))
        return in_turn([*launches, *(plan.launch(grad.device, made) for plan, made in products)])

    def _products(
        self, wanted: Wanted, saved: Saved, epilogue: EpilogueGradient, grad: Tensor
    ) -> list[tuple[Plan, list[Allocation]]]:
        def add(a: Operand, b: Operand, c: Operand, made: Allocation, added: Any = None) -> None:
            problem = Problem((a, b), c, Epilogue(residual=added))
            plan = self.api.library.choose(problem, device, wanted.precision, will_run=True)
            steps.append((plan, [made]))

        steps: list[tuple[Plan, list[Allocation]]] = []
        device, so_far = device_for((grad,), None), None
        for name, through in (("weight", epilogue.c), ("up_weight", epilogue.of_up)):
            if through and wanted.x:
                w = Operand.of(name, getattr(saved, name))
                w = w if wanted.flips_weights else w.flipped()
                is_whole = through is (epilogue.of_up or epilogue.c)
                c = Operand.dense(
                    "of x" if is_whole else "part of x", wanted.x, through.rows, w.cols
                )
                add(through, w, c, Allocation.of(c, (*grad.shape[:-1], w.cols)), so_far)
                so_far = c
            if through and (dtype := getattr(wanted, name)):
                x, is_k_major = Operand.of("x", saved.x), getattr(wanted, f"{name}_is_k_major")
                left, right = (through, x) if is_k_major else (x, through)
                c = Operand.dense(f"of {name}", dtype, left.cols, right.cols)
                made = Allocation.of(c, (c.rows, c.cols))
                if is_k_major != wanted.flips_weights:
                    made = made._replace(shape=made.shape[::-1], strides=made.strides[::-1])
                add(left.flipped(), right, c, made)
        return steps


def gradient_of(epilogue: Epilogue, grad: Operand, bias: torch.dtype | None) -> EpilogueGradient:
    return EpilogueGradient(
        (grad,),
        _padded_like(grad, "of preactivation") if epilogue.activation else grad,
        epilogue,
        _padded_like(grad, "of up") if epilogue.up else None,
        Operand.dense("of bias", bias, 1, grad.cols) if bias else None,
    )


def _only_aligns_grad(copy: Copy) -> bool:
    x, temporary = copy
    return x.tensor == "grad" and (x.transposed == temporary.transposed or not x.pitch)


def _padded_like(x: Operand, name: str, transposed: bool = False) -> Operand:
    return Operand.dense(name, x.dtype, x.rows, x.cols, transposed, padded=True)
