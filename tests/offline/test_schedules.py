"""Dividing a product among blocks, and choosing tiles from the device."""

import dataclasses
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gemm_suite.analysis.inspection.architectures import H100
from gemm_suite.registry.stages import STAGES
from gemm_suite.triton_kernels.core.plan import Config
from gemm_suite.triton_kernels.core.plan.schedules import persistent, split_k, stream_k
from gemm_suite.triton_kernels.core.problem import Problem

TILES = Config(bm=128, bn=256, bk=64, warps=8)

sizes = st.integers(1, 20000)
problems = st.builds(lambda *mnk: Problem.dense(*mnk, torch.half, layout="nt"), sizes, sizes, sizes)
devices = st.builds(lambda sms: dataclasses.replace(H100, sm_count=sms), st.integers(2, 200))


@given(problems, devices)
def test_persistent_blocks_come_in_whole_clusters_that_fit(problem, device):
    blocks = persistent(problem, dataclasses.replace(TILES, cluster_m=2), device).blocks
    assert blocks % 2 == 0
    assert 2 <= blocks <= device.sm_count


@given(problems, devices)
def test_every_split_has_its_own_blocks_and_aligned_partial_sums(problem, device):
    config = dataclasses.replace(TILES, splits=3)
    blocks, (partials,) = split_k(problem, config, device)
    assert partials.rows == 3 * problem.m
    assert partials.pitch in range(problem.n, problem.n + 4)
    assert partials.pitch % 4 == 0
    assert blocks == 3 * TILES.tile_count(problem)


@given(problems, devices)
def test_fewer_persistent_blocks_never_mean_another_wave(problem, device):
    tiles, blocks = (
        TILES.tile_count(problem),
        persistent(problem, TILES, device).blocks,
    )
    assert math.ceil(tiles / blocks) == math.ceil(tiles / device.sm_count)


@given(problems, devices)
def test_every_sharer_has_a_step_and_at_most_a_tile_of_them(problem, device):
    partials, flags = stream_k(problem, TILES, device).workspace
    leftover = TILES.tile_count(problem) % device.sm_count
    assert leftover <= partials.rows <= max(1, leftover * TILES.step_count(problem))
    assert partials.rows == flags.rows - 1 <= device.sm_count


@pytest.mark.parametrize("backend", ["cuda", "triton"])
def test_tiles_shrink_with_shared_memory_and_with_too_little_work(backend):
    def area(side, device):
        problem = Problem.dense(side, side, side, torch.half, layout="nt")
        config = getattr(STAGES["multistage"], backend).choose_config(problem, device)
        return config.bm * config.bn

    assert area(4096, dataclasses.replace(H100, shared_bytes=99 * 1024)) < area(4096, H100)
    assert area(1024, H100) < area(1024, dataclasses.replace(H100, sm_count=16))


@pytest.mark.parametrize("backend", ["cuda", "triton"])
def test_the_lessons_fit_their_tiles_to_the_rows_and_to_the_waves(backend):
    def config(name, *sizes):
        return getattr(STAGES[name], backend).plan(Problem.dense(*sizes, torch.half), H100).config

    assert [config("swapped_operands", m, 4096, 4096).bm for m in (1, 17, 3072)] == [16, 32, 256]
    assert [config("fitted_tiles", side, side, side).bm for side in (3072, 4096)] == [
        192 if backend == "cuda" else 128,
        256,
    ]
    assert [config("split_k", 256, 256, k).splits for k in (64, 65536)] == [1, 32]
