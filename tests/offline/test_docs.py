"""The tutorial is current and whole, links lead somewhere, and misspelt options are caught."""

import re
from typing import get_args

import pytest
from markdown_it import MarkdownIt
from mypy import api as mypy

from docs.tools.__main__ import main
from docs.tools.blocks import PAGES, lesson
from gemm_suite.registry.stages import GEMM_STAGES, TRANSPOSES
from gemm_suite.triton_kernels.core.checks.arguments import ActivationName
from gemm_suite.triton_kernels.library.activations import ACTIVATIONS
from tests.files import ROOT
from tests.marks import exhaustive

MISSPELT = """
import torch, gemm_suite, gemm_suite.triton_kernels as triton
x = torch.ones(1)
gemm_suite.linear(x, x, activation="gelu", precision="tf32")
gemm_suite.linear(x, x, activation="gelU")
triton.gated_linear(x, x, x, activation="swish")
triton.matmul(x, x, precision="tf23")
"""


def test_the_generated_parts_are_current():
    assert main(check=True) == 0, "run `make docs`"


def test_every_stage_has_a_section():
    text = "".join(page.read_text("utf-8") for page in PAGES.glob("*.md"))
    assert sorted(re.findall(r'cog lesson\("(\w+)"', text)) == sorted([*GEMM_STAGES, *TRANSPOSES])


@pytest.mark.parametrize(
    ("marker", "assumed", "cause"), [("gone", {}, "has 0 lines"), ("sum = 0", {"bm": 7}, "assumes")]
)
def test_a_section_cannot_outlive_its_code_or_config(marker, assumed, cause):
    with pytest.raises(ValueError, match=cause):
        lesson("naive", (marker, 1), ("acc +=", 1), **assumed)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings}


def test_every_link_leads_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("results/**/*.md")]
    for page in pages:
        html = MarkdownIt().enable("table").render(page.read_text("utf-8"))
        for file, anchor in re.findall(r'(?:href|src)="(?!http)([^"#]*)#?([^"]*)"', html):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            assert target.suffix != ".md" or anchor in {"", *anchors(target)}, (page, file, anchor)


def test_the_type_of_an_activation_has_the_librarys_names():
    assert set(get_args(ActivationName)) == set(ACTIVATIONS)


@exhaustive
def test_a_misspelt_option_fails_a_type_check(monkeypatch):
    monkeypatch.chdir(ROOT)
    report, *_ = mypy.run(["--config-file=", "--follow-imports=silent", "-c", MISSPELT])
    assert re.findall(r"^<string>:(\d+): error", report, re.MULTILINE) == ["5", "6", "7"], report
