"""Seeded random shapes, strides, offsets and types, against fp64."""

import math

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.operands import DTYPES, SENTINEL, assert_exact

sizes = st.one_of(st.sampled_from([1, 8, 64, 128, 2112]), st.integers(1, 300))


def view(data, shape, dtype, device, fill, may_broadcast):
    """A buffer full of `fill`, and a view of it: in any order, with gaps, at any offset."""
    strides, extent = [0] * len(shape), data.draw(st.sampled_from([1, 1, 1, 2]))
    for dim in data.draw(st.permutations(range(len(shape))[::-1])):
        if not (may_broadcast and data.draw(st.integers(0, 9)) == 9):
            strides[dim] = extent
            extent *= shape[dim]
            extent += data.draw(st.sampled_from([0, -extent % 8, 1]))
    offset = data.draw(st.sampled_from([0, 8, 1]))
    buffer = torch.full((offset + extent + 64,), fill, dtype=dtype, device=device)
    return buffer, buffer.as_strided(shape, strides, offset)


def random_input(data, shape, dtype, device):
    _, x = view(data, shape, dtype, device, math.nan, may_broadcast=True)
    x[tuple(slice(None if stride else 1) for stride in x.stride())].random_(-3, 4)
    return x


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_the_product_is_right_and_nothing_else_is_read_or_written(api, dtype, data):
    batch = data.draw(st.lists(st.integers(1, 3), max_size=2))
    m, n, k = data.draw(st.tuples(sizes, sizes, sizes).filter(lambda s: math.prod(s) < 2**29))
    out_dtype = data.draw(st.sampled_from([dtype, torch.float32]))
    a = random_input(data, (*batch, m, k), dtype, api.device)
    b = random_input(data, (k, n), dtype, api.device)
    buffer, out = view(data, (*batch, m, n), out_dtype, api.device, SENTINEL, may_broadcast=False)

    api.matmul(
        a, b, out=out.fill_(math.nan), precision=data.draw(st.sampled_from(["ieee", "tf32"]))
    )

    assert_exact(out, a, b)
    out.fill_(SENTINEL)
    assert (buffer == SENTINEL).all(), "wrote outside the view"


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(data=st.data())
def test_so_is_a_batch(api, dtype, data):
    batch = data.draw(st.lists(st.integers(1, 3), min_size=1, max_size=4))
    m, n, k = data.draw(st.tuples(*[st.sampled_from([1, 8, 64, 70])] * 3))
    own = [size if data.draw(st.integers(0, 3)) else 1 for size in batch]
    own = own[data.draw(st.integers(0, len(batch))) :]
    of_a, of_b = data.draw(st.permutations([batch, own]))
    a = random_input(data, (*of_a, m, k), dtype, api.device)
    b = random_input(data, (*of_b, k, n), dtype, api.device)
    buffer, out = view(data, (*batch, m, n), dtype, api.device, SENTINEL, may_broadcast=False)

    api.matmul(a, b, out=out.fill_(math.nan))

    assert_exact(out, a, b)
    out.fill_(SENTINEL)
    assert (buffer == SENTINEL).all(), "wrote outside the view"
