"""Whether two tensors share memory."""

from collections.abc import Callable, Sequence

import torch
from torch.autograd.graph import increment_version


def require_apart(inputs: Sequence[torch.Tensor], out: torch.Tensor) -> None:
    if any(x.device == out.device and not x.is_meta and may_overlap(out, x) for x in inputs):
        raise ValueError("out overlaps an input")
    if out.numel() and any(n > 1 and s == 0 for n, s in zip(out.shape, out.stride(), strict=True)):
        raise ValueError("out is broadcast, so its elements overlap each other")


def output_guard(inputs: Sequence[torch.Tensor], out: torch.Tensor) -> Callable[..., None]:
    """What must be done for a caller's `out` on every call, because it depends on addresses."""
    spans, out_span = [span(x) for x in inputs], span(out)

    def guard(inputs: Sequence[torch.Tensor], out: torch.Tensor) -> None:
        for x, size in zip(inputs, spans, strict=True):
            if -out_span < out.data_ptr() - x.data_ptr() < size:
                require_apart(inputs, out)
        increment_version(out)  # or autograd would not notice that a saved tensor has changed

    return guard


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
