"""The kernels as a user would meet them: in a copied folder, and in the examples."""

import shutil
import subprocess
import sys

import pytest
import torch

from tests.files import ROOT

TRAIN_WITH_THE_COPY = """
import sys, torch
sys.modules.update(dict.fromkeys(["cuda.bindings", "gemm_suite"]))  # as if not installed
import my_kernels
del sys.modules["cuda.bindings"], sys.modules["gemm_suite"]
sys.path.append(sys.argv[1])
import gemm_suite.triton_kernels

x = torch.randint(-3, 4, (64, 64), device="cuda").half().requires_grad_()
linears = my_kernels.linear, gemm_suite.triton_kernels.linear, torch.nn.functional.linear
first, *others = (torch.autograd.grad(linear(x, x, x[0]).sum(), x)[0] for linear in linears)
print(*(torch.equal(first, other) for other in others))
"""


def test_a_copy_trains_beside_the_installed_package(tmp_path):
    shutil.copytree(ROOT / "triton_kernels", tmp_path / "my_kernels")
    command = [sys.executable, "-c", TRAIN_WITH_THE_COPY, ROOT]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).split() == ["True", "True"]


def test_the_example_follows_torchs_loss():
    command = [sys.executable, "-m", "examples.train_gpt2", "--layers=1", "--batch=1", "--steps=5"]
    rows = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()[2:]
    assert len(rows) == 6
    assert all(float(row.split()[3]) < float(row.split()[2]) for row in rows)


def test_the_example_of_experts_and_fp8_agrees_with_torch():
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs a Hopper GPU")
    command = [sys.executable, "-m", "examples.experts_and_fp8"]
    rows = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    assert len(rows) == 6
    assert all(float(row.split()[-1]) < 0.01 for row in rows)
