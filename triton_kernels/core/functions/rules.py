"""How the `matmul` operator treats the batches of `vmap`, and the shards of DTensors."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .modes import untraced


def vmap_matmul(matmul: Any, info: Any, dims: Any, a: Tensor, b: Tensor, *options: Any) -> Any:
    """A batch of `a` is more rows, and one of `b` is more columns. Both at once take a loop."""
    in_a, in_b, *_ = dims
    if in_b is None:
        return matmul(a.movedim(in_a, 0), b, *options), 0
    if in_a is None:
        side_by_side = b.movedim(in_b, 1)
        wide = matmul(a, side_by_side.flatten(1), *options)
        return wide.unflatten(-1, side_by_side.shape[1:]), wide.ndim - 1
    pairs = zip(a.unbind(in_a), b.unbind(in_b), strict=True)
    return torch.stack([matmul(*pair, *options) for pair in pairs]), 0


def sharding_teacher(matmul: Any) -> Callable[[], None]:
    """To be called once a DTensor is met, so that others need not wait for its imports."""

    @functools.cache
    def teach() -> None:
        from torch.distributed.tensor import Partial, Replicate, Shard
        from torch.distributed.tensor.experimental import register_sharding

        def placements(a: Any, *_: object) -> Any:
            whole, last = Replicate(), a.ndim - 1
            of_result_a_and_b = [
                (whole, whole, whole),
                (Shard(last), whole, Shard(1)),
                (Partial(), Shard(last), Shard(0)),
                (Partial(), Partial(), whole),
                (Partial(), whole, Partial()),
                *((Shard(dim), Shard(dim), whole) for dim in range(last)),
            ]
            return [([result], [*inputs, None, None]) for result, *inputs in of_result_a_and_b]

        register_sharding(matmul)(placements)

    return untraced(lambda: teach())
