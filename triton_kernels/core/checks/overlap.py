"""Whether two tensors share memory."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.autograd.graph import increment_version

from ..launch import Run


def require_apart(inputs: Sequence[torch.Tensor], out: torch.Tensor) -> None:
    if any(x.device == out.device and not x.is_meta and may_overlap(out, x) for x in inputs):
        raise ValueError("out overlaps an input")
    if out.numel() and any(n > 1 and s == 0 for n, s in zip(out.shape, out.stride(), strict=True)):
        raise ValueError("out is broadcast, so its elements overlap each other")


def guarded(run: Run, inputs: Mapping[str, torch.Tensor], out: torch.Tensor) -> Run:
    """Adds what must be done for a caller's `out` on every call, as it depends on addresses."""
    spans, out_span = [(name, span(x)) for name, x in inputs.items()], span(out)

    def guarded_run(tensors: dict[str, Any]) -> dict[str, Any]:
        out = tensors["out"]
        for name, size in spans:
            if -out_span < out.data_ptr() - tensors[name].data_ptr() < size:
                require_apart([tensors[name]], out)
        increment_version(out)  # or autograd would not notice that a saved tensor has changed
        return run(tensors)

    return guarded_run


def may_overlap(x: torch.Tensor, y: torch.Tensor) -> bool:
    """Never misses an overlap. Sees that slices of one buffer, along any dimension, have none."""
    if x.numel() == 0 or y.numel() == 0:
        return False
    distance = y.data_ptr() - x.data_ptr()
    if distance >= span(x) or -distance >= span(y):
        return False
    # Modulo a common pitch, each covers one arc of a circle. Arcs that don't meet settle it.
    pitches = {stride * z.itemsize for z in (x, y) for stride in z.stride() if stride}
    return not any(
        span(x, pitch) <= distance % pitch <= pitch - span(y, pitch) for pitch in pitches
    )


def span(x: torch.Tensor, modulo: int | None = None) -> int:
    """Bytes from the first element to the end of the last."""
    steps = [stride * x.itemsize for stride in x.stride()]
    if modulo:
        steps = [step % modulo for step in steps]
    return sum((size - 1) * step for size, step in zip(x.shape, steps, strict=True)) + x.itemsize
