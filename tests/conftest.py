import os
import warnings

import pytest
import torch
from hypothesis import settings

pytest.register_assert_rewrite("tests.operands")

if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has one core
    torch.set_num_threads(1)
    os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def no_fallback():
    """Or a fast kernel that stopped compiling would pass its tests on a slower one."""
    warnings.filterwarnings("error", ".*Falling back", RuntimeWarning)


@pytest.fixture
def user_allows_tf32():
    torch.set_float32_matmul_precision("high")
    yield
    torch.set_float32_matmul_precision("highest")
