"""`gemm-suite models`."""

import torch
from typer.testing import CliRunner

from gemm_suite.cli.app import app
from gemm_suite.measuring.models import compare
from tests.gpu.requirements import require_memory

COMMAND = ["models", "llama-decode-1", "--mode=eager", "--layers=1", "--profile"]


def test_times_each_contender(monkeypatch):
    require_memory(4)
    monkeypatch.setattr(compare, "_TURN_SECONDS", 1e-3)
    done = CliRunner().invoke(app, COMMAND)
    rows = [line.split() for line in done.stdout.splitlines() if line.startswith("llama")]
    assert [row[2] for row in rows] == ["torch", "CUDA", "Triton"], done.output
    assert all(float(row[3]) > 0 and 0.5 < float(row[6]) < 1 for row in rows)
    assert done.stdout.count("GPU ms: products") == 3


def test_a_wrong_model_gets_no_time(monkeypatch):
    def spoiled(model):
        torch.nn.init.zeros_(model.blocks[0].feed_forward[1].down.weight)
        return model

    require_memory(4)
    monkeypatch.setitem(compare.CONTENDERS, "triton", spoiled)
    done = CliRunner().invoke(app, COMMAND)
    assert done.exit_code == 1
    assert "triton: an error of" in done.stderr
    assert "llama" not in done.stdout
