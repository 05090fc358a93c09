"""Every kernel that takes batches and groups, also where another would be chosen."""

import math

import pytest
import torch

from gemm_suite.triton_kernels.core.functions.grouped_matmul import (
    grouped_product,
    product_over_groups,
)
from gemm_suite.triton_kernels.core.functions.matmul import product_of
from tests.gpu.requirements import require_memory, supported_dtype
from tests.operands import (
    SENTINEL,
    assert_exact,
    exact_grouped,
    exact_over_groups,
    integers,
    offsets_of,
)
from tests.routes import BATCHING, run_problem

HOPPER = [name for name in BATCHING if name.endswith("batched_tiles")]
SIZES = [5, 0, 130, 0, 2100, 33, 64, 200, 256, 1]


def framed_batch(batch, rows, cols, dtype, fill=math.nan, transposed=False):
    """A view of integers with aligned rows, with `fill` around each matrix."""
    if transposed:
        frame, x = framed_batch(batch, cols, rows, dtype, fill)
        return frame, x.mT
    frame = torch.full((*batch, rows + 2, cols + -cols % 16 + 32), fill, dtype=dtype, device="cuda")
    x = frame[..., 1:-1, 16 : 16 + cols]
    return frame, x.copy_(integers(*x.shape))


def run_batch(name, shape, layout, out_dtype=None, **changes):
    (m, n, k), dtype = shape, supported_dtype(BATCHING[name].kernel)
    _, a = framed_batch((2, 1, 3), m, k, dtype, transposed=layout[0] == "t")
    _, b = framed_batch((2, 5, 1), k, n, dtype, transposed=layout[1] == "t")
    frame, out = framed_batch((2, 5, 3), m, n, out_dtype or dtype, SENTINEL)
    run_problem(
        name, product_of(a, b, out.fill_(math.nan)), {"a": a, "b": b, "out": out}, **changes
    )
    assert_exact(out, a, b)
    out.fill_(SENTINEL)
    assert (frame == SENTINEL).all(), "wrote outside the view"


def run_groups(name, n, k, b_transposed, **changes):
    dtype, offsets, rows = (
        supported_dtype(BATCHING[name].kernel),
        offsets_of(SIZES),
        sum(SIZES) + 300,
    )
    (_, a), (_, b) = (
        framed_batch((), rows, k, dtype),
        framed_batch((len(SIZES),), k, n, dtype, transposed=b_transposed),
    )
    frame = a.new_full((rows + 512, n), SENTINEL)
    tensors = {"a": a, "b": b, "offsets": offsets, "out": frame[256:-256].fill_(math.nan)}
    run_problem(name, grouped_product(a, b, offsets), tensors, **changes)
    assert torch.equal(tensors["out"], exact_grouped(a, b, offsets).to(dtype))
    assert (frame[:256] == SENTINEL).all()
    assert (frame[-256:] == SENTINEL).all()


def run_over_groups(name, m, n, **changes):
    dtype, offsets = supported_dtype(BATCHING[name].kernel), offsets_of(SIZES)
    a, b = (framed_batch((), sum(SIZES) + 9, cols, dtype)[1] for cols in (m, n))
    a[-9:], b[-9:] = math.nan, math.nan
    out = a.new_full((len(SIZES), m, n), math.nan)
    tensors = {"a": a, "b": b, "offsets": offsets, "out": out}
    run_problem(name, product_over_groups(a, b, offsets), tensors, **changes)
    assert torch.equal(out, exact_over_groups(a, b, offsets).to(dtype))


@pytest.mark.parametrize("layout", ["nn", "tt"])
@pytest.mark.parametrize("name", BATCHING)
def test_a_batch_of_three_dimensions(name, layout):
    run_batch(name, (300, 264, 200), layout)


@pytest.mark.parametrize("name", BATCHING)
def test_groups_of_rows(name):
    run_groups(name, 264, 200, b_transposed=True)


@pytest.mark.parametrize("name", BATCHING)
def test_groups_along_k(name):
    run_over_groups(name, 300, 264)


def tiles():
    for name in HOPPER:
        for bm, bn, pairs in ((32, 64, False), (64, 128, True), (128, 64, False), (256, 128, True)):
            changes = {"bm": bm, "bn": bn, "warps": bn // 16, "stages": 3}
            if name.startswith("cuda"):
                changes |= {"cluster_n": 1 + pairs, "defers_stores": pairs}
            yield pytest.param(name, changes, id=f"{name}-{bm}x{bn}")


@pytest.mark.parametrize(("name", "changes"), list(tiles()))
def test_every_kind_of_tile_on_a_batch(name, changes):
    run_batch(name, (530, 392, 264), "nt", **changes)
    run_batch(name, (197, 197, 64), "nn", torch.float32 if changes["bn"] == 64 else None, **changes)


@pytest.mark.parametrize(("name", "changes"), list(tiles()))
def test_every_kind_of_tile_on_groups(name, changes):
    run_groups(name, 2056, 328, b_transposed=False, **changes)
    run_groups(name, 131, 64, b_transposed=True, **changes)
    if changes["bm"] >= 64:
        run_over_groups(name, 520, 1032, **changes)


@pytest.mark.parametrize("name", [*HOPPER, "cuda.swizzled_order", "triton.swizzled_order"])
def test_offsets_beyond_32_bits(name):
    require_memory(6)
    dtype = supported_dtype(BATCHING[name].kernel)
    memory = torch.empty(2**31 + 2**14, dtype=dtype, device="cuda")
    b = memory.as_strided((3, 64, 64), (2**30, 64, 1)).copy_(integers(3, 64, 64))
    a, out, offsets = integers(3, 64, 64, dtype=dtype), b.new_empty(3, 64, 64), offsets_of([64] * 3)
    run_problem(name, product_of(a, b, out), {"a": a, "b": b, "out": out})
    assert_exact(out, a, b)
    tensors = {"a": a.flatten(0, 1), "b": b, "offsets": offsets, "out": out.zero_()}
    run_problem(name, grouped_product(tensors["a"], b, offsets), tensors)
    assert_exact(out, a, b)
