import statistics
from argparse import Namespace

import pytest
import torch

import gemm_suite
from gemm_suite.measuring.cases import cases
from gemm_suite.measuring.dtypes import parse_dtype
from gemm_suite.measuring.options import SCALINGS, SELECTORS, find_gpu
from gemm_suite.measuring.selection import selected_jobs
from gemm_suite.measuring.shapes import (
    SET_NAMES,
    parse_batch,
    parse_shapes,
    parse_sides,
    parse_sides_to_quantize,
)
from tests.files import RELEASED

GPUS = ["NVIDIA H100 80GB HBM3", "NVIDIA H100 80GB HBM3", "NVIDIA GeForce RTX 4090"]


def sizes(text):
    return [shape for shape, _ in parse_shapes(text).members]


@pytest.mark.parametrize("text", ["16x32x64", "16X32X64", "16×32×64", "16,32,64", " 16 x 32, 64 "])
def test_every_separator(text):
    assert sizes(text) == [(16, 32, 64)]


def test_a_cube_and_the_named_sets():
    assert sizes("4096") == [(4096, 4096, 4096)]
    assert sizes("Small") == [(32, 32, 32), (256, 256, 256), (512, 512, 512)]
    assert all(len(sizes(name)) > 1 for name in SET_NAMES)


@pytest.mark.parametrize(
    "text", ["", "8x8", "8x8x8x8", "8xx8", "0", "-8", "8.5", "1e3", "1_0", "²", "1,024,000", "huge"]
)
def test_a_malformed_shape_is_quoted_with_the_right_form(text):
    with pytest.raises(ValueError, match=f"'{text}' is not a shape.*MxNxK"):
        parse_shapes(text)


@pytest.mark.parametrize("parse", [parse_sides, parse_shapes])
def test_a_comma_that_may_mark_thousands_is_ambiguous(parse):
    with pytest.raises(ValueError, match=r"ambiguous.*16384.*16x384"):
        parse("16,384")


def test_commas_with_one_reading_are_read_so():
    assert parse_sides("4,096") == (4096, 4096)
    assert parse_sides("16,384 x 512") == (16384, 512)
    assert parse_sides("16, 384") == parse_sides("16x384") == (16, 384)
    assert sizes("4,096x16,384x512") == [(4096, 16384, 512)]
    assert sizes("128,256,512") == [(128, 256, 512)]


@pytest.mark.parametrize(
    ("text", "dtype"),
    [("half", torch.half), ("torch.bfloat16", torch.bfloat16), (" Float ", torch.float32)],
)
def test_a_dtype_by_any_of_torchs_names(text, dtype):
    assert parse_dtype(text) is dtype


def test_a_size_past_32_bits_is_refused():
    with pytest.raises(ValueError, match="too big"):
        parse_shapes("1x1x4000000000")


@pytest.mark.parametrize(("wanted", "index"), [("1", 1), ("h100", 0), ("4090", 2), ("RTX 4", 2)])
def test_a_gpu_by_index_or_name(wanted, index):
    assert find_gpu(wanted, GPUS) == index


@pytest.mark.parametrize(
    ("wanted", "fault"),
    [("3", "no GPU"), ("", "no GPU"), ("a100", "no GPU"), ("nvidia", "several")],
)
def test_a_bad_gpu_lists_the_choices(wanted, fault):
    with pytest.raises(pytest.UsageError, match=rf"{fault}.*2 \(NVIDIA GeForce RTX 4090\)"):
        find_gpu(wanted, GPUS)


def jobs(**options):
    return selected_jobs(Namespace(**dict.fromkeys(SELECTORS) | options))


def test_the_released_benchmark_ids_still_exist():
    released = set((RELEASED / "benchmark_ids.txt").read_text(encoding="utf-8").split())
    assert released
    assert not released - {case.key.id for case in cases(jobs() | jobs(survey=True))}


def test_repeats_are_timed_once():
    selected = jobs(
        shape=[parse_shapes("8")] * 2, dtype=[torch.float16] * 2, layout=["nn", "tt", "nn"]
    )
    assert [job.layout for job in selected] == ["nn", "tt"]


def test_naming_one_operation_leaves_out_the_other():
    assert {job.op for job in jobs(shape=[parse_shapes("8")])} == {"matmul"}
    assert {job.shape for job in jobs(transpose=[parse_sides("16x48")])} == {(16, 48)}
    with pytest.raises(ValueError, match="ROWSxCOLUMNS"):
        parse_sides("8x8x8")


def test_the_default_run_has_every_contender():
    assert {case.kernel for case in cases(jobs())} > set(gemm_suite.kernels())


def test_benchmark_ids_are_unique_and_stable():
    default = cases(jobs())
    ids = [case.key.id for case in default]
    assert len(set(ids)) == len(ids)
    assert {
        "bf16-4096x4096x4096-nt-persistent-cuda",
        "bf16-8192x8192x8192-nt-matmul-triton",
        "bf16-8192x8192x8192-nt-cooperative-cutlass",
        "fp32-4096x4096x4096-nn-shared_tiling-triton",
        "fp32-4096x4096x4096-nn-default-cublas",
        "bf16-8192x8192-transpose-vectorized-cuda",
    } <= set(ids)
    assert "fp32-4096x4096x4096-nn-persistent-cuda" not in ids


def test_the_random_set_is_seeded_log_uniform_and_in_both_layouts():
    assert sizes("random") == sizes("random:1") != sizes("random:0")
    drawn = list(jobs(shape=[parse_shapes("random")], dtype=[torch.float16]))
    assert sorted(job.layout for job in drawn) == ["nn"] * 100 + ["nt"] * 100
    ms, ns, ks = zip(*(job.shape for job in drawn), strict=True)
    assert all(1 <= m <= 16384 for m in ms)
    assert all(256 <= size <= 16384 and size % 8 == 0 for size in ns + ks)
    assert 64 < statistics.geometric_mean(ms) < 256
    assert 1700 < statistics.geometric_mean(ns + ks) < 2400


def test_sustained_and_fused_rows_have_ids_of_their_own():
    eight = [parse_shapes("8")]
    ids = [
        case.key.id
        for sustained in (False, True)
        for case in cases(jobs(shape=eight, linear=eight, sustained=sustained))
    ]
    assert len(set(ids)) == len(ids)
    assert {"bf16-8x8x8-nt-sustained-matmul-cuda", "bf16-8x8x8-gelu_tanh-linear-triton"} < set(ids)


def test_fp8_batches_and_quantizing_have_ids_of_their_own():
    options = {"fp8": [parse_shapes("16")], "quantize": [parse_sides_to_quantize("16")]}
    options |= dict.fromkeys(("batched", "grouped"), (parse_batch("2 × 8X8,8"),))
    ids = [case.key.id for case in cases(jobs(**options))]
    assert len(set(ids)) == len(ids)
    assert {
        "e4m3-16x16x16-tensorwise_fast-fp8_wgmma-cuda",
        "e4m3-16x16x16-blockwise-scaled_matmul-triton",
        "e4m3-16x16x16-rowwise-cooperative-cutlass",
        "bf16-2x8x8x8-batched-matmul-cuda",
        "bf16-2x8x8x8-grouped-default-torch",
        "bf16-16x16-1x128-quantize-cuda",
    } < set(ids)
    assert "e4m3-16x16x16-tensorwise-fp8_wgmma-cuda" not in ids  # it never promotes
    with pytest.raises(pytest.UsageError, match="--scaling needs --fp8"):
        jobs(scaling=["rowwise"])


@pytest.mark.parametrize("text", ["8", "8x8x8", "0x8x8x8"])
def test_a_batch_needs_four_sizes(text):
    with pytest.raises(ValueError, match="COUNTxMxNxK"):
        parse_batch(text)


def test_the_survey_times_a_shape_once_for_all_its_families():
    plain = {job: names for job, names in jobs(survey=True).items() if job.op == "matmul"}
    families = {(job.shape, job.sustained): names for job, names in plain.items()}
    assert families[(8192, 8192, 8192), False] == ["large"]
    assert families[(8192, 8192, 8192), True] == ["sustained"]
    twice = jobs(shape=[parse_shapes("default"), parse_shapes("large")], dtype=[torch.half])
    assert next(iter(twice.values())) == ["default", "large"]
    with pytest.raises(pytest.UsageError, match="takes no --layout"):
        jobs(survey=True, layout=["nn"])


def test_the_survey_keeps_to_the_named_types():
    def families(selected):
        return {name for names in selected.values() for name in names}

    whole, halves, singles = (
        jobs(survey=True, dtype=x) for x in (None, [torch.half], [torch.float32])
    )
    assert {job.dtype for job in halves} == {torch.half}
    assert families(singles) == {"fp32", "tf32"}
    assert families(whole) - families(halves) == {"fp32", "tf32", "quantizing", *SCALINGS}
    assert jobs(survey=True, dtype=[torch.float32, torch.half]) == halves | singles
