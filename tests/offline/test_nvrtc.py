"""Compiling, and the disk cache behind it."""

import os
import re
import shutil
from concurrent.futures import ProcessPoolExecutor

import pytest
import torch
from cuda.pathfinder import DynamicLibNotFoundError

from gemm_suite.cuda import nvrtc, sources
from gemm_suite.cuda.errors import CompileError
from gemm_suite.cuda.sources import Source
from gemm_suite.measuring.isolation import process_context

TEXT = """#include "value.cuh"
extern "C" __global__ void __launch_bounds__(64) put(int* out) { *out = VALUE + EXTRA; }
"""


def build(text=TEXT, header="#define VALUE 1000", arch="sm_80", extra=1):
    source = Source("put.cu", text, {"value.cuh": header})
    return nvrtc.compile_source(source, arch, {"EXTRA": extra})


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMM_SUITE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def forbid_compiling(monkeypatch):
    monkeypatch.setattr(nvrtc, "_compile", lambda *_: pytest.fail("compiled again"))


def test_a_binary_knows_its_launch():
    binary = build()
    assert (binary.kernels, binary.dynamic_shared_bytes) == ({"put": 64}, 0)
    assert binary.cubin.startswith(b"\x7fELF")
    assert "1001" in binary.ptx


def test_an_error_carries_the_log(cache):
    with pytest.raises(CompileError, match=r'put\.cu\(2\): error: identifier "VALUE" is undefined'):
        build(header="")
    assert not cache.exists()


@pytest.mark.parametrize(("release", "major"), [("12.8", 12), ("13.0", 13)])
def test_a_missing_nvrtc_or_header_names_what_goes_with_this_torch(monkeypatch, release, major):
    def not_found(*_):
        raise DynamicLibNotFoundError

    monkeypatch.setattr(torch.version, "cuda", release)
    monkeypatch.setattr(nvrtc.nvrtc, "nvrtcCreateProgram", not_found)
    monkeypatch.setattr(sources, "find_nvidia_header_directory", lambda name: None)
    advice = f"pip install 'cuda-bindings=={major}.*' 'cuda-toolkit[cudart,nvrtc]=={release}.*'"
    for uncached in (
        nvrtc.nvrtc_version.__wrapped__,
        sources.toolkit_include_directory.__wrapped__,
    ):
        with pytest.raises(FileNotFoundError, match=re.escape(advice)):
            uncached()


def test_the_cache_can_move(cache, tmp_path, monkeypatch):
    binary = build()
    monkeypatch.setenv("GEMM_SUITE_CACHE", str(shutil.move(cache, tmp_path / "else where")))
    forbid_compiling(monkeypatch)
    assert build() == binary


def test_every_ingredient_is_in_the_key(cache, monkeypatch):
    build()
    assert "999" in build(text=TEXT.replace("+", "-")).ptx
    assert "2001" in build(header="#define VALUE 2000").ptx
    assert "1002" in build(extra=2).ptx
    assert ".target sm_90a" in build(arch="sm_90a").ptx
    monkeypatch.setattr(nvrtc, "nvrtc_version", lambda: "another compiler")
    build()
    monkeypatch.setattr(nvrtc, "_toolkit_headers_digest", lambda: "other headers")
    build()
    assert len(list(cache.iterdir())) == 7


def test_headers_are_gathered_transitively(tmp_path):
    (tmp_path / "include").mkdir()
    (tmp_path / "top.cu").write_text('#include "outer.cuh"\n#include <cuda_fp16.h>\n')
    (tmp_path / "include/outer.cuh").write_text('#include "inner.cuh"\n')
    (tmp_path / "include/inner.cuh").write_text('#include "outer.cuh"\n')
    (tmp_path / "include/unused.cuh").write_text("")
    assert set(Source.read("top.cu", tmp_path).headers) == {"outer.cuh", "inner.cuh"}


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:100], lambda data: data.replace(b"1001", b"1002")],
    ids=["empty", "cut short", "altered"],
)
def test_a_damaged_entry_is_rebuilt(cache, damage, monkeypatch):
    binary = build()
    (entry,) = cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert build().ptx == binary.ptx
    forbid_compiling(monkeypatch)
    assert build().ptx == binary.ptx


def test_an_unwritable_cache_only_warns(cache, monkeypatch):
    cache.write_text("a file is in the way")
    with pytest.warns(UserWarning, match="GEMM_SUITE_CACHE"):
        binary = build()
    forbid_compiling(monkeypatch)
    assert build() == binary
    assert cache.read_text() == "a file is in the way"


def build_many(barrier, cache):
    os.environ["GEMM_SUITE_CACHE"] = str(cache)
    barrier.wait()
    return [build(extra=extra).cubin for extra in range(10)]


def test_processes_can_race_to_fill_it(cache):
    context = process_context()
    with context.Manager() as manager, ProcessPoolExecutor(3, mp_context=context) as pool:
        first, *others = pool.map(build_many, [manager.Barrier(3)] * 3, [cache] * 3)
    assert others == [first, first]
    assert len(list(cache.iterdir())) == 10
