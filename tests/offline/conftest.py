import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest


@pytest.fixture(scope="session")
def interpret():
    """Calls a function in a process whose Triton interprets kernels: that is decided at import."""
    if np.lib.NumpyVersion(np.__version__) >= "2.4.0":
        pytest.skip("Triton's interpreter needs numpy<2.4")
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as worker:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TRITON_INTERPRET", "1")
            worker.submit(int).result()  # starts the process
        yield lambda function, *arguments: worker.submit(function, *arguments).result()
