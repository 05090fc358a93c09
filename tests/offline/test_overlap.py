"""`may_overlap` against the sets of bytes themselves."""

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gemm_suite.triton_kernels.core.checks.overlap import may_overlap

BUFFER = torch.empty(1024, dtype=torch.uint8)

pairs = st.tuples(st.integers(0, 5), st.integers(0, 12))
views = st.builds(
    lambda dtype, dims, offset: BUFFER.view(dtype).as_strided(*zip(*dims, strict=True), offset),
    st.sampled_from([torch.float16, torch.float32]),
    st.lists(pairs, min_size=1, max_size=3),
    st.integers(0, 30),
)


def covered(x):
    positions = torch.arange(1024).as_strided(x.shape, x.stride(), x.storage_offset())
    return {
        p * x.itemsize + byte for p in positions.flatten().tolist() for byte in range(x.itemsize)
    }


@settings(max_examples=1000)
@given(views, views)
def test_no_overlap_is_missed(x, y):
    assert may_overlap(x, y) or not covered(x) & covered(y)


def test_slices_of_one_buffer_are_told_apart():
    x = torch.empty(4, 6, 8)
    for first, second in [(x[:2], x[2:]), (x[:, :3], x[:, 3:]), (x[..., ::2], x[..., 1::2])]:
        assert not may_overlap(first, second)
        assert may_overlap(x, second)
