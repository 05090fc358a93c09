"""What every public function has: a torch operator, and a memory of the forms of its calls."""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.utils.flop_counter import register_flop_formula

from ..launch import Run

FORMS_PER_THREAD = 1024


class Prepared(threading.local):
    """A form of call is checked and planned once. Callers look in `by_form` themselves, to save
    the host a call.
    """

    def __init__(self) -> None:
        self.by_form: dict[object, Run] = {}

    def remember(self, form: object, run: Run) -> Run:
        self.by_form[form] = run
        if len(self.by_form) > FORMS_PER_THREAD:
            del self.by_form[next(iter(self.by_form))]
        return run


class Operation:
    """The methods that a subclass adds take the arguments in its `schema`."""

    schema: str
    """Of its operator, which is what `torch.compile` and other tracers see."""
    compute: Callable[..., Any]
    allocate: Callable[..., Any]
    record: Callable[..., Any] | None = None
    """For autograd. It first takes the operator as it is below autograd."""
    shortcut: Callable[..., Any] | None = None
    """As `compute`, but None unless the call is plain."""
    count_flops: Callable[..., int] | None = None
    """Takes shapes in place of tensors."""

    def __init__(self, api: Any) -> None:
        # Not `torch.library.custom_op`: its first call imports the compiler, which takes seconds,
        # and `torch.func` cannot differentiate it.
        self.api, self.prepared, library = api, Prepared(), api.operators
        self._name = library.define(self.schema, tags=[torch.Tag.pt2_compliant_tag])
        packet = getattr(getattr(torch.ops, library.ns), self._name)
        self.operator = packet.default
        library.impl(self._name, self.compute, "CompositeExplicitAutograd")
        torch.library.register_fake(self.operator, self.allocate, lib=library)
        if self.record:
            library.impl(self._name, self._under_autograd, "Autograd", with_keyset=True)
        if count := self.count_flops:
            register_flop_formula(packet)(lambda *shapes, out_shape: count(*shapes))
        if self.shortcut:
            self.operator._op = _skipping(self.operator._op, self.shortcut)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.api, f"{self._name}_op")

    def _under_autograd(self, keys: Any, *arguments: Any) -> Any:
        modes = torch.is_grad_enabled(), forward_ad._is_fwd_grad_enabled()
        records = modes[0] and torch._C._any_requires_grad(*arguments)

        def below(*arguments: Any) -> Any:
            # A Function turns both modes off, and an outer transform of `torch.func` needs them.
            with (
                torch.set_grad_enabled(modes[0]),
                forward_ad._set_fwd_grad_enabled(modes[1]),
                torch._C._AutoDispatchBelowAutograd(),
            ):
                return self.operator.redispatch(keys & torch._C._after_autograd_keyset, *arguments)

        if self.record and (records or forward_ad._current_level >= 0):
            with enable_single_level_autograd_function():
                return self.record(below, *arguments)
        return below(*arguments)


def _skipping(dispatcher: Callable[..., Any], shortcut: Callable[..., Any]) -> Callable[..., Any]:
    """For a compiled program. The way from Python through the dispatcher and back into Python would
    double what each of its calls costs the host.
    """

    def call(*arguments: Any, **keywords: Any) -> Any:
        is_plain = not (
            keywords
            or torch._C._is_torch_function_mode_enabled()
            or (torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments))
        )
        result = shortcut(*arguments) if is_plain else None
        return dispatcher(*arguments, **keywords) if result is None else result

    return call
