"""Whatever the cost model may choose can run, and its prices explain the published samples."""

import dataclasses

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gemm_suite.analysis.inspection.architectures import DEVICES, H100
from gemm_suite.registry.public import APIS, MODELLED
from gemm_suite.triton_kernels.core.problem import Problem
from gemm_suite.triton_kernels.core.select.bound import lower_bound
from gemm_suite.triton_kernels.core.select.correction import Correction
from gemm_suite.triton_kernels.core.select.model import essentials_of
from gemm_suite.triton_kernels.core.select.prices import load_prices
from gemm_suite.tuning import samples
from gemm_suite.tuning.fit import score
from tests.files import PUBLISHED_PORTABLE_SAMPLES, PUBLISHED_SAMPLES
from tests.routes import GATED, gated, misaligned

BF16 = torch.bfloat16
sizes = st.floats(0, 17).map(lambda power: round(2**power))


def plan(backend, m, n, k):
    return APIS[backend].library.select(Problem.dense(m, n, k, BF16, layout="nt"), H100)


def copied(backend, *sizes):
    return tuple(copy.original.name for copy in plan(backend, *sizes).copies)


@pytest.fixture(scope="module")
def published():
    return [sample for path in PUBLISHED_SAMPLES for sample in samples.load(path)]


@pytest.mark.parametrize("kernel", MODELLED)
@given(sizes, sizes, sizes, st.sampled_from(["nn", "nt", "tn", "tt"]), st.sampled_from([16, 128]))
def test_every_candidate_fits_and_has_work(kernel, m, n, k, layout, alignment):
    problem = misaligned(Problem.dense(m, n, k, BF16, layout=layout), alignment)
    model = MODELLED[kernel].choose_config
    predictions = list(model.predictions(problem, H100))
    assert predictions
    floor = lower_bound(problem, H100, load_prices()[kernel], model.splits_in_cluster)
    for microseconds, config in predictions:
        priced = load_prices()[kernel].microseconds(model.work(problem, config, H100))
        assert 0 < floor(config) <= priced
        assert 1 / 3 < microseconds / priced < 3  # also far from what the correction has seen
        assert config.pipeline_bytes(2) < H100.shared_bytes
        assert config.splits <= config.step_count(problem)
        assert config.cluster * (config.splits if model.splits_in_cluster else 1) <= 8


@pytest.mark.parametrize("backend", APIS)
@given(
    st.tuples(sizes, sizes, sizes),
    st.sampled_from(["nn", "nt", "tn", "tt"]),
    st.sampled_from([torch.half, torch.float32]),
    st.sampled_from(DEVICES),
)
def test_every_gpu_has_a_priced_plan_within_the_documented_workspace(
    backend, shape, layout, dtype, device
):
    chosen = APIS[backend].library.select(Problem.dense(*shape, dtype, layout=layout), device)
    assert chosen.kernel.choose_config.name in load_prices()
    assert sum(x.extent * x.dtype.itemsize for x in chosen.workspace) <= 2**26


@pytest.mark.parametrize("backend", APIS)
@given(sizes, sizes, sizes, st.sampled_from(["nn", "nt", "tn", "tt"]), st.sampled_from([2, 16]))
def test_a_choice_does_not_depend_on_earlier_ones(backend, m, n, k, layout, alignment):
    warm = dataclasses.replace(APIS[backend].library)
    for more in (0, 1, 7, 8, 15):
        grown = (m, n, k + more) if layout[0] == "t" and n % 2 else (m + more, n, k)
        problem = misaligned(Problem.dense(*grown, BF16, layout=layout), alignment)
        assert warm.select(problem, H100) == dataclasses.replace(warm).select(problem, H100)


@pytest.mark.parametrize("backend", APIS)
@given(sizes, sizes, sizes)
def test_partial_sums_stay_within_the_documented_workspace(backend, m, n, k):
    workspace = plan(backend, m, n, k).workspace
    assert sum(x.extent * x.dtype.itemsize for x in workspace) <= 2**26


@pytest.mark.parametrize("width", [4104, 4103])
@pytest.mark.parametrize("kernel", GATED)
def test_a_gated_tile_fits_in_the_registers_and_can_fill_them(kernel, width):
    problem = essentials_of(gated(Problem.dense(2500, width, 648, BF16, layout="nt")))
    tiles = GATED[kernel].kernel.choose_config.candidates(problem, H100)
    assert max(x.accumulators for x in tiles) == 128


@pytest.mark.parametrize("backend", APIS)
def test_rows_are_not_padded_where_the_copy_cannot_be_repaid(backend):
    assert copied(backend, 8192, 8192, 4096) == ()
    assert "b" not in copied(backend, 1, 8192, 4104)


@pytest.mark.parametrize("backend", APIS)
def test_large_products_of_misaligned_rows_are_multicast(backend):
    assert plan(backend, 8192, 8192, 4104).config.cluster > 1


@pytest.mark.parametrize("sizes", [(6144, 8192, 2048), (16384, 1024, 8192)])
@pytest.mark.parametrize("backend", APIS)
def test_a_long_run_of_full_waves_gets_the_tile_that_takes_the_least_power(backend, sizes):
    config = plan(backend, *sizes).config
    assert (config.bm, config.bn, config.cluster_n, config.swapped) == (256, 128, 2, True)


def test_the_prices_predict_the_published_samples(published):
    seen = [sample.observation() for sample in published]
    fitted = score(seen, load_prices())
    assert fitted.median_error < 0.05
    assert fitted.mean_regret < 0.01
    assert fitted.mean_regret < score(seen, load_prices(), Correction()).mean_regret


def test_those_of_the_kernels_for_any_gpu_predict_theirs():
    seen = [x.observation() for path in PUBLISHED_PORTABLE_SAMPLES for x in samples.load(path)]
    fitted = score(seen, load_prices())
    assert fitted.median_error < 0.06
    assert fitted.mean_regret < 0.035


@pytest.mark.parametrize("backend", APIS)
def test_a_large_fp32_product_gets_the_largest_tile(backend):
    chosen = APIS[backend].library.select(Problem.dense(4096, 4096, 4096, torch.float32), H100)
    assert (chosen.kernel.name, chosen.config.bm, chosen.config.bn) == ("large_fp32", 128, 256)


def test_samples_survive_their_file(published, tmp_path):
    samples.save(published[:50], tmp_path / "samples.csv.gz")
    assert samples.load(tmp_path / "samples.csv.gz") == published[:50]
    (tmp_path / "text").write_text("no samples")
    with pytest.raises(ValueError, match="text holds no samples"):
        samples.load(tmp_path / "text")
