"""Whether two tensors share memory."""

import torch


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
