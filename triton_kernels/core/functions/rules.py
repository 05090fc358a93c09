"""How the `matmul` operator treats the batches of `vmap`, and the shards of DTensors."""

import functools
from collections.abc import Callable
from typing import Any

from torch import Tensor

from .modes import untraced


def vmap_matmul(matmul: Any, info: Any, dims: Any, a: Tensor, b: Tensor, *options: Any) -> Any:
    """With a matrix for `b`, a batch of `a` is more rows, and one of `b` is more columns."""
    in_a, in_b, *_ = dims
    rank_a, rank_b = a.ndim - (in_a is not None), b.ndim - (in_b is not None)
    if rank_b == 2 and in_b is None:
        return matmul(a.movedim(in_a, 0), b, *options), 0
    if rank_b == 2 and in_a is None:
        side_by_side = b.movedim(in_b, 1)
        wide = matmul(a, side_by_side.flatten(1), *options)
        return wide.unflatten(-1, side_by_side.shape[1:]), wide.ndim - 1

    def batch_first(x: Tensor, dim: int | None) -> Tensor:
        x = x[None] if dim is None else x.movedim(dim, 0)
        return x[(slice(None), *[None] * (max(rank_a, rank_b) + 1 - x.ndim))]

    result = matmul(batch_first(a, in_a), batch_first(b, in_b), *options)
    return result.squeeze(-2) if rank_a == 1 else result, 0


def sharding_teacher(matmul: Any) -> Callable[[], None]:
    """To be called once a DTensor is met, so that others need not wait for its imports."""

    @functools.cache
    def teach() -> None:
        from torch.distributed.tensor import Partial, Replicate, Shard
        from torch.distributed.tensor.experimental import register_sharding

        def placements(a: Any, b: Any, *_: object) -> Any:
            whole, rank = Replicate(), a.ndim if b.ndim == 2 else max(a.ndim, b.ndim)

            def split(x: Any, dim: int) -> Any:
                """Along a dimension of the result's batch, unless it is broadcast there."""
                own = dim - rank + x.ndim
                return Shard(own) if own >= 0 and x.shape[own] > 1 else whole

            batches = [(Shard(dim), split(a, dim), split(b, dim)) for dim in range(rank - 2)]
            of_result_a_and_b = [
                (whole, whole, whole),
                (Shard(rank - 1), whole, Shard(b.ndim - 1)),
                (Partial(), Shard(a.ndim - 1), Shard(b.ndim - 2)),
                (Partial(), Partial(), whole),
                (Partial(), whole, Partial()),
                *(each for each in batches if each[1:] != (whole, whole)),
                *([(Shard(rank - 2), Shard(a.ndim - 2), whole)] if a.ndim > 1 else []),
            ]
            return [([result], [*inputs, None, None]) for result, *inputs in of_result_a_and_b]

        register_sharding(matmul)(placements)

    return untraced(lambda: teach())
