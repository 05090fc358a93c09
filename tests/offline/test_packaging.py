"""The package works away from the checkout."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.command import outside_pytest
from tests.files import ROOT
from tests.marks import exhaustive

COMPILE_A_STAGE = """
import sys, torch, gemm_suite
from gemm_suite.triton_kernels import matmul
from gemm_suite.registry.stages import STAGES
from gemm_suite.triton_kernels.core.problem import Device
from gemm_suite.triton_kernels.core.problem import Problem

problem = Problem.dense(256, 256, 256, torch.float16, layout="nt")
device = Device(90, 132, 232448)
binary = STAGES["persistent"].cuda.plan(problem, device).calls()[0].compile()
assert gemm_suite.kernels() and not torch.cuda.is_initialized()
assert "pytest" not in sys.modules
print(gemm_suite.__file__, *binary.kernels)
"""

COMMAND = """
import sys, gemm_suite.cli
sys.argv[1:] = {}
gemm_suite.cli.main()
"""

IMPORT_THE_COPY = """
import importlib, pkgutil, sys, my_kernels
for module in pkgutil.walk_packages(my_kernels.__path__, "my_kernels."):
    importlib.import_module(module.name)
from my_kernels.gemm.s22_fitted_tiles import matmul
print(callable(my_kernels.matmul), "gemm_suite" in sys.modules)
"""


def python_in(folder, code):
    environment = outside_pytest(PYTHONPATH=str(folder), GEMM_SUITE_CACHE=f"{folder}/cache")
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True).split()


@exhaustive
@pytest.mark.parametrize("route", [["--wheel"], []], ids=["from the tree", "through the sdist"])
def test_the_wheel_compiles_kernels_by_itself(tmp_path, route):
    build = [sys.executable, "-m", "build", "--no-isolation", *route, "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        wheel.extractall(site)
    assert [path.name for path in site.iterdir() if not path.suffix] == ["gemm_suite"]
    assert python_in(site, COMPILE_A_STAGE) == [f"{site}/gemm_suite/__init__.py", "gemm_persistent"]
    (entry_points,) = site.glob("*.dist-info/entry_points.txt")
    assert "gemm-suite = gemm_suite.cli:main" in entry_points.read_text()
    assert {"benchmarks.py", "calibrate.py", "prices.json", "correction.json"} <= {
        x.name for x in site.rglob("*")
    }
    assert "FFMA" in python_in(site, COMMAND.format(["inspect", "naive"]))
    assert "sectors" in python_in(site, COMMAND.format(["inspect", "naive", "coalesced"]))
    shutil.copytree(ROOT / "tests", site / "tests")
    shutil.copytree(ROOT / "results", site / "results")  # the stand-in describes its GPU from them
    bench = ["bench", "-p", "tests.offline.stand_in_bench", "--shape=8", "-k", "matmul-cuda"]
    assert "Saved" in python_in(site, COMMAND.format(bench))


def test_triton_kernels_import_when_copied_under_another_name(tmp_path):
    shutil.copytree(ROOT / "triton_kernels", tmp_path / "my_kernels")
    assert python_in(tmp_path, IMPORT_THE_COPY) == ["True", "False"]
