"""`gemm-suite models`, as far as it needs no GPU."""

import math

import pytest
import torch
from typer.testing import CliRunner

from gemm_suite.cli.app import app
from gemm_suite.measuring.check import WrongResult
from gemm_suite.measuring.models import gpt2, llama
from gemm_suite.measuring.models.compare import check


@pytest.mark.parametrize("factor", [0.9, 0, math.nan])
def test_a_wrong_gradient_fails_although_the_loss_is_right(factor):
    expected = {"loss": torch.tensor(10.9), "gradients": torch.randn(100)}
    assert (
        0 < check("cuda", expected | {"gradients": expected["gradients"] * 1.01}, expected) < 0.02
    )
    with pytest.raises(WrongResult, match=r"cuda: an error of .* in the gradients"):
        check("cuda", expected | {"gradients": expected["gradients"] * factor}, expected)


def test_the_models_have_the_real_ones_sizes():
    with torch.device("meta"):
        assert sum(x.numel() for x in gpt2.Gpt2().parameters()) == 124_439_808
        assert sum(x.numel() for x in llama.Block().parameters()) == 218_112_000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gpt3"], "there is no job 'gpt3'. There are: gpt2-train, "),
        (["--mode", "graph"], "there is no mode 'graph'"),
        ([" Llama_Prefill", "--mode", "EAGER"], "need a CUDA GPU"),
    ],
)
def test_a_bad_request_is_named(arguments, message, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    done = CliRunner().invoke(app, ["models", *arguments])
    assert done.exit_code == 1
    assert message in done.output
