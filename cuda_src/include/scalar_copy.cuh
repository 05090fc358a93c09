// Copying a slab into shared memory, an element at a time.
#pragma once

#include "config.cuh"
#include "matrix.cuh"

// Called by the whole block. Elements past the edge become zeros, which add nothing to a sum.
template <int ROWS, int COLS>
__device__ void copy_slab(float (&slab)[ROWS][COLS], const Matrix<const float>& from, int top,
                          int left) {
  constexpr int ROWS_PER_PASS = THREADS / COLS;
  static_assert(THREADS % COLS == 0 && ROWS % ROWS_PER_PASS == 0,
                "the threads must divide a slab evenly");
  const int col = threadIdx.x % COLS;
#pragma unroll
  for (int down = 0; down < ROWS; down += ROWS_PER_PASS) {
    const int row = down + threadIdx.x / COLS;
    slab[row][col] = from.contains(top + row, left + col) ? *from.at(top + row, left + col) : 0.0f;
  }
}
