"""The tile orders of both languages: the CUDA header built for the host, and Triton interpreted."""

import itertools

import pytest
import torch
import triton
import triton.language as tl
from hypothesis import example, given
from hypothesis import strategies as st

from docs.tools.on_host import walk as cuda_walk
from gemm_suite.triton_kernels.include.tile_order import (
    grouped_order,
    hilbert_order,
    row_major_order,
)
from tests.marks import exhaustive

ROW_MAJOR, GROUPED, HILBERT = ORDERS = range(3)


@triton.jit
def record_tile(tiles, rows, cols, ORDER: tl.constexpr, GROUP: tl.constexpr):
    index = tl.program_id(0)
    if ORDER == 0:
        row, col = row_major_order(index, rows, cols)
    elif ORDER == 1:
        row, col = grouped_order(index, rows, cols, GROUP)
    else:
        row, col = hilbert_order(index, rows, cols)
    tl.store(tiles + 2 * index, row)
    tl.store(tiles + 2 * index + 1, col)


def triton_walk(order, rows, cols, group):
    tiles = torch.full((rows * cols, 2), -1, dtype=torch.int32)
    record_tile[(rows * cols,)](tiles, rows, cols, order, group)
    return list(map(tuple, tiles.tolist()))


@pytest.mark.parametrize("order", ORDERS)
@given(rows=st.integers(1, 300), cols=st.integers(1, 300), group=st.integers(1, 20))
@example(rows=3, cols=5, group=2)
@example(rows=6, cols=12, group=4)
def test_cuda_visits_every_tile_once(order, rows, cols, group):
    every_tile = list(itertools.product(range(rows), range(cols)))
    assert sorted(cuda_walk(order, rows, cols, group)) == every_tile


@pytest.mark.parametrize("order", ORDERS)
@given(rows=st.integers(1, 9), cols=st.integers(1, 9), group=st.integers(1, 5))
@example(rows=3, cols=5, group=2)
@example(rows=6, cols=12, group=4)
@exhaustive
def test_triton_walks_as_cuda_does(interpret, order, rows, cols, group):
    assert interpret(triton_walk, order, rows, cols, group) == cuda_walk(order, rows, cols, group)


@pytest.mark.parametrize("order", ORDERS)
def test_triton_walks_a_ragged_grid_as_cuda_does(interpret, order):
    assert interpret(triton_walk, order, 3, 5, 2) == cuda_walk(order, 3, 5, 2)


@pytest.mark.parametrize(
    ("rows", "heights"), [(1, [1]), (8, [4, 4]), (9, [4, 5]), (10, [4, 6]), (11, [4, 4, 3])]
)
def test_a_low_last_band_joins_the_one_before(rows, heights):
    columns = itertools.groupby(col for _, col in cuda_walk(GROUPED, rows, 2, 4))
    assert [len(list(run)) for col, run in columns if col == 0] == heights


@pytest.mark.parametrize("side", [2, 4, 8, 64])
def test_hilbert_steps_only_to_neighbours_on_a_power_of_two_square(side):
    steps = itertools.pairwise(cuda_walk(HILBERT, side, side))
    assert {abs(r0 - r1) + abs(c0 - c1) for (r0, c0), (r1, c1) in steps} == {1}


@pytest.mark.parametrize("order", [GROUPED, HILBERT])
def test_a_wave_touches_far_fewer_rows_and_columns_than_in_row_major_order(order):
    def slabs_read(tiles):
        waves = (tiles[start : start + 132] for start in range(0, len(tiles), 132))
        return sum(len({r for r, _ in wave}) + len({c for _, c in wave}) for wave in waves)

    assert slabs_read(cuda_walk(order, 75, 110, 12)) < slabs_read(cuda_walk(ROW_MAJOR, 75, 110)) / 3
