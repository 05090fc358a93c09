"""The kernels' own index arithmetic, built for the CPU: for drawing it, and for testing it."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from gemm_suite.cuda.sources import CUDA_SRC

_SOURCE = """
#define __device__
#define __shared__
#define __align__(bytes)
struct uint4 {};
unsigned long __cvta_generic_to_shared(const void*);
#include "shared_memory.cuh"
#include "tile_order.cuh"

extern "C" int swizzled_index(int row, int col) {
  return SwizzledTile<short, 8, 64>::index(row, col);
}

extern "C" int tile_at(int order, int i, int rows, int cols, int group) {
  const Tile tile = order == 0   ? row_major_order(i, {rows, cols})
                    : order == 1 ? grouped_order(i, {rows, cols}, group)
                                 : hilbert_order(i, {rows, cols});
  return tile.row * cols + tile.col;
}
"""


@functools.cache
def _library() -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "host.so"
        command = ["g++", "-shared", "-fPIC", f"-I{CUDA_SRC}/include", "-xc++", "-", f"-o{path}"]
        subprocess.run(command, input=_SOURCE, text=True, check=True)
        return ctypes.CDLL(str(path))


def swizzled_index(row: int, col: int) -> int:
    """Where an element of a 16-bit slab with 64 columns is kept."""
    return int(_library().swizzled_index(row, col))


def walk(order: int, rows: int, cols: int, group: int = 1) -> list[tuple[int, int]]:
    """The tiles in row-major (0), grouped (1) or Hilbert (2) order."""
    places = (_library().tile_at(order, i, rows, cols, group) for i in range(rows * cols))
    return [divmod(place, cols) for place in places]
