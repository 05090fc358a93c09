"""`gemm-suite inspect`, and its arithmetic against NVIDIA's occupancy calculator."""

import ctypes
import itertools
import re
import subprocess

import pytest
import torch
from typer.testing import CliRunner

from gemm_suite import __version__
from gemm_suite.analysis.inspection.architectures import ARCHITECTURES
from gemm_suite.analysis.inspection.device_code import cuda_lines, triton_lines
from gemm_suite.analysis.inspection.subjects import stage_name
from gemm_suite.analysis.inspection.twins import MATRIX_OPCODES, inspect_stage
from gemm_suite.analysis.sources import lines_of_code
from gemm_suite.cli.app import app
from gemm_suite.cuda.sources import Source, toolkit_include_directory
from gemm_suite.registry.stages import STAGES
from gemm_suite.triton_kernels.core.problem import Problem
from gemm_suite.triton_kernels.gemm.s03_shared_tiling import gemm_shared_tiling
from gemm_suite.triton_kernels.gemm.s05_register_tile_2d import gemm_register_tile_2d
from tests.marks import quick_among, quick_if

CALCULATOR = """
#include <cuda_occupancy.h>
extern "C" int blocks(int sm, int warps, int most_shared, int threads, int registers, int shared) {
  cudaOccDeviceProp gpu;
  gpu.computeMajor = sm / 10, gpu.computeMinor = sm % 10, gpu.numSms = 1, gpu.warpSize = 32;
  gpu.maxThreadsPerBlock = 1024, gpu.maxThreadsPerMultiprocessor = 32 * warps;
  gpu.regsPerBlock = gpu.regsPerMultiprocessor = 65536;
  gpu.sharedMemPerBlock = 49152, gpu.sharedMemPerBlockOptin = most_shared;
  gpu.reservedSharedMemPerBlock = sm >= 80 ? 1024 : 0;
  gpu.sharedMemPerMultiprocessor = most_shared + gpu.reservedSharedMemPerBlock;
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = 1024, kernel.numRegs = registers;
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN, kernel.maxDynamicSharedSizeBytes = most_shared;
  cudaOccDeviceState state;
  cudaOccResult result;
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &gpu, &kernel, &state, threads, shared))
    return -1;
  return result.activeBlocksPerMultiprocessor;
}
"""


def inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *arguments])


def test_blocks_per_sm_are_those_of_nvidias_calculator(tmp_path):
    library, headers = tmp_path / "calculator.so", toolkit_include_directory()
    build = ["g++", "-shared", "-fPIC", "-xc++", f"-I{headers}", "-o", library, "-"]
    subprocess.run(build, input=CALCULATOR, text=True, check=True)
    theirs = ctypes.CDLL(library).blocks
    blocks = itertools.product(
        (32, 96, 128, 288, 384, 1024), (14, 32, 33, 81, 168, 255), range(0, 240_000, 1_111)
    )
    for (sm, architecture), block in itertools.product(ARCHITECTURES.items(), blocks):
        gpu = sm, architecture.max_warps, architecture.device.shared_bytes
        assert min(architecture.block_limits(*block).values()) == theirs(*gpu, *block), (sm, block)


@pytest.mark.parametrize("sm", quick_among([80, 90], 90))
@pytest.mark.parametrize("name", ["shared_tiling", "register_tile_2d"])
def test_registers_and_shared_memory_are_what_ptxas_says(name, sm):
    device, cube = ARCHITECTURES[sm].device, Problem.dense(4096, 4096, 4096, torch.float32)
    log = STAGES[name].cuda.plan(cube, device).calls()[0].compile().log
    registers, shared = re.search(r"Used (\d+) registers.* (\d+) bytes smem", log).groups()
    twin = inspect_stage(name, ARCHITECTURES[sm]).twins["cuda"]
    assert (twin.registers, twin.shared_bytes) == (int(registers), int(shared))


@pytest.mark.parametrize(
    ("sm", "tritons"), [quick_if(False, 80, "HMMA"), (90, "HGMMA"), quick_if(False, 100, "UTCHMMA")]
)
def test_instructions_are_those_that_were_emitted(sm, tritons):
    families = {
        backend: {opcode.partition(".")[0] for opcode in twin.instructions(MATRIX_OPCODES)}
        for backend, twin in inspect_stage("multistage", ARCHITECTURES[sm]).twins.items()
    }
    assert families == {"cuda": {"HMMA"}, "triton": {tritons}}


def test_a_producers_threads_count_and_a_second_kernel_does_not():
    specialized = inspect_stage("warp_specialized", ARCHITECTURES[90]).twins
    assert [twin.compiled.threads for twin in specialized.values()] == [384, 384]
    for twin in inspect_stage("split_k", ARCHITECTURES[90]).twins.values():
        assert "add_partials" in twin.compiled.ptx
        assert "add_partials" not in twin.compiled.sass


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.cu", '// why\n#include "x.cuh"\n\n/* two\nlines */\nint x;  // here\n'),
        ("a.py", '"""Two\nlines."""\n\ndef f():\n    """Doc."""\n    # why\n    return "#"\n'),
    ],
)
def test_comments_are_no_lines_of_code(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert lines_of_code(tmp_path / name) == 2


def test_the_table_has_both_twins_and_the_note():
    output = inspect("multistage").stdout
    assert re.search(r"shared bytes +147456 +147456", output)
    assert re.search(r"multiplies +HMMA\S+ ×\d+ +HGMMA", output)
    assert "tl.dot emits wgmma" in output


@pytest.mark.parametrize(
    "text", ["MULTISTAGE", " s13", "S13_multistage.cu", "cuda_src/gemm/s13_multistage.cu"]
)
def test_a_stage_as_it_is_typed(text):
    assert stage_name(text, transpose=False) == "multistage"


def test_separators_and_numbers_of_stages():
    assert stage_name("Split-K", False) == stage_name("split k", False) == "split_k"
    assert (stage_name("s1", False), stage_name("t3", True)) == ("naive", "swizzled")


def test_the_help_lists_the_stages_and_the_version_is_the_packages():
    assert set(re.findall(r"\w+", inspect("-h").stdout)) >= {*STAGES, "shared_tile"}
    assert CliRunner().invoke(app, ["--version"]).stdout.split() == ["gemm-suite", __version__]


def test_helpers_count_only_if_they_are_used():
    header = """#pragma once
constexpr int A = 1, UNUSED_TOO = 2;
constexpr int UNUSED = A;
template <int N = A>
__device__ int used() {
  return N;  // why
}
__device__ int unused() { return used(); }
"""
    kernel = '#include "h"\n__global__ void __launch_bounds__(32) k() {\n  used();\n}\n'
    assert cuda_lines(Source("k.cu", kernel, {"h": header})) == 3 + 4 + 1
    own, borrowed = (triton_lines([x]) for x in (gemm_shared_tiling, gemm_register_tile_2d))
    assert borrowed == own + 1  # the same loop, and an assertion


def test_matmul_stands_for_the_kernel_that_the_library_picks():
    twins = inspect_stage("matmul", ARCHITECTURES[90], shape=(256, 256, 65536)).twins
    assert all("split_k: bm=" in twin.config for twin in twins.values())
    assert all(twin.compiled.uses("griddepcontrol.wait") for twin in twins.values())


def test_a_twin_that_cannot_run_leaves_the_other():
    done = inspect("mma_sync", "--arch", "7.5")
    assert done.exit_code == 0
    assert "Triton's mma_sync needs sm_80" in done.stderr
    assert "fp16" in done.stdout
    assert "HMMA" in done.stdout


@pytest.mark.parametrize(("listing", "word"), [("ptx", ".entry "), ("sass", "Function : ")])
def test_shows_both_twins_code(listing, word):
    done = inspect("naive", "--transpose", "--shape", "33x65", "--show", listing)
    assert done.stdout.count(f"{word}transpose_naive") == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("persistant", "Did you mean persistent?"),
        ("xyz", "The stages are: naive"),
        ("shared_tile", "add --transpose"),
        ("naive --arch sm_61", "one of sm_75"),
        ("naive --dtype int8", "not one of bf16, fp16, fp32"),
        ("naive --dtype fp16", "needs fp32 inputs"),
        ("naive --dtype BFloat16", "needs fp32 inputs"),
        ("naive --shape 2147418112", "blocks for this shape"),
        ("t03", "add --transpose"),
        ("s99", "there is no stage"),
        ("naive s01", "two different stages"),
        ("naive coalesced --show ptx", "no second stage"),
        ("naive wmma --dtype fp32", "wmma needs"),
        ("naive --shape 0", "not a shape"),
        ("naive --shape large", "a set of shapes"),
        ("persistent --arch sm_80", "needs a Hopper GPU"),
        ("multistage --shape 64x64x511", "aligned to 16 bytes"),
    ],
)
def test_bad_input_names_the_cause(arguments, cause):
    done = inspect(*arguments.split())
    assert (done.exit_code, done.stdout) == (1, "")
    assert cause in done.stderr
