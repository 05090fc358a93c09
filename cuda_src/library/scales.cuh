// The scales and the bias of a product in FP8, for accumulators in strips of 16 rows.
#pragma once

#include "config.cuh"
#include "matrix.cuh"
#include "ptx/prefetch.cuh"
#include "strided.cuh"

using InB = CONFIG_IN_B;
using Bias = CONFIG_BIAS;

constexpr bool ROW_WISE = CONFIG_ROW_WISE, BLOCK_WISE = CONFIG_BLOCK_WISE;
constexpr bool HAS_BIAS = CONFIG_HAS_BIAS;
constexpr int SCALE_BLOCK = 128;

static_assert(BK == SCALE_BLOCK, "a step must be one block of scales deep");

// Gives `apply` a lane's two accumulators in each of its columns, and that column's value.
template <int COUNT>
__device__ __forceinline__ void for_each_column(float (&acc)[COUNT], const auto* values, int inside,
                                                auto apply) {
#pragma unroll
  for (int i = 0; i < COUNT / 2; ++i) {
    const int across = i / 2 * 8 + i % 2, upper = i / 2 * 4 + i % 2;
    apply(acc[upper], acc[upper + 2], across < inside ? float(values[across]) : 0.0f);
  }
}

struct Scales {
  Strided a, b;
  const Bias* bias;

  // Block-wise. Past an edge of C any scale will do.
  __device__ const float* of_row(const Matrix<Out>& c, int row, int step) const {
    return a.at(min(row, c.rows - 1), step);
  }
  __device__ const float* of_col(const Matrix<Out>& c, int col, int step) const {
    return b.at(step, min(col, c.cols - 1) / SCALE_BLOCK);
  }

  // For what `finish` will read. A whole warp calls.
  __device__ void prefetch_for(const Matrix<Out>& c, int top, int left) const {
    const int lane = threadIdx.x % WARP_SIZE, col = min(left + lane * (BN / WARP_SIZE), c.cols - 1);
    if constexpr (!BLOCK_WISE) {
      prefetch_line(a.at(ROW_WISE ? min(top + lane % 16, c.rows - 1) : 0, 0));
      prefetch_line(b.data + (ROW_WISE ? col : 0));
    }
    if constexpr (HAS_BIAS) prefetch_line(bias + col);
  }

  // Applies the scales that hold for all of K, and then the bias.
  template <int COUNT>
  __device__ __forceinline__ void finish(float (&acc)[COUNT], const Matrix<Out>& c, int top,
                                         int left) const {
    const int lane = threadIdx.x % WARP_SIZE, row = top + lane / 4, col = left + lane % 4 * 2;
    if constexpr (ROW_WISE) {
      const float first = *of_row(c, row, 0), second = *of_row(c, row + 8, 0);
      for_each_column(acc, b.data + col, c.cols - col,
                      [&](float& upper, float& lower, float scale) {
                        upper *= first * scale, lower *= second * scale;
                      });
    } else if constexpr (!BLOCK_WISE) {
      const float scale = *a.data * *b.data;
#pragma unroll
      for (float& each : acc) each *= scale;
    }
    if constexpr (HAS_BIAS) {
      for_each_column(acc, bias + col, c.cols - col,
                      [](float& upper, float& lower, float x) { upper += x, lower += x; });
    }
  }
};

// Adds one step's sums, of COUNT accumulators, to those of the steps before. The scales are those
// of a lane's upper and lower row.
template <int COUNT>
__device__ __forceinline__ void promote(float* acc, const float (&sums)[COUNT], float upper,
                                        float lower) {
#pragma unroll
  for (int i = 0; i < COUNT; ++i)
    acc[i] += BLOCK_WISE ? sums[i] * (i & 2 ? lower : upper) : sums[i];
}
