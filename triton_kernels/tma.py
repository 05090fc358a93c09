"""TMA descriptors. They are made on the host, so kernels need no scratch memory or allocator."""

from collections.abc import Callable

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from .common.config import Config
from .common.layout import as_stored, is_transposed, pitch


def descriptor(x: torch.Tensor, box: list[int]) -> object:
    return TensorDescriptor(x, list(x.shape), [pitch(x), 1], box)


def slab_descriptors(
    a: torch.Tensor,
    b: torch.Tensor,
    config: Config,
    make: Callable[[torch.Tensor, list[int]], object] = descriptor,
) -> tuple[object, object]:
    """Descriptors of A, and of B as it is stored, whose boxes are one step's slabs."""
    b_box = [config.bn, config.bk] if is_transposed(b) else [config.bk, config.bn]
    return make(a, [config.bm, config.bk]), make(as_stored(b), b_box)


@triton.jit
def load_b_slab(
    b: tl.tensor_descriptor, k: tl.tensor, left: tl.tensor, B_TRANSPOSED: tl.constexpr
) -> tl.tensor:
    """BK × BN. The transpose moves nothing: wgmma reads either layout."""
    return b.load([left, k]).T if B_TRANSPOSED else b.load([k, left])
