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

  // For what `StripScales` will read. A whole warp calls.
  __device__ void prefetch_for(const Matrix<Out>& c, int top, int left) const {
    const int lane = threadIdx.x % WARP_SIZE, col = min(left + lane * (BN / WARP_SIZE), c.cols - 1);
    if constexpr (!BLOCK_WISE) {
      prefetch_line(a.at(ROW_WISE ? min(top + lane % 16, c.rows - 1) : 0, 0));
      prefetch_line(b.data + (ROW_WISE ? col : 0));
    }
    if constexpr (HAS_BIAS) prefetch_line(bias + col);
  }
};

// A lane's scales that hold for all of K. Its COUNT accumulators lie in two rows.
template <int COUNT>
class StripScales {
 public:
  __device__ __forceinline__ StripScales(const Scales& scales, const Matrix<Out>& c, int top,
                                         int left)
      : col_(left + threadIdx.x % 4 * 2), inside_(c.cols - col_) {
    if constexpr (ROW_WISE) {
      const int row = top + threadIdx.x % WARP_SIZE / 4;
      of_rows_[0] = *scales.of_row(c, row, 0), of_rows_[1] = *scales.of_row(c, row + 8, 0);
#pragma unroll
      for (int i = 0; i < COUNT / 2; ++i) of_cols_[i] = at_column(scales.b.data, i);
    } else if constexpr (!BLOCK_WISE) {
      of_rows_[0] = of_rows_[1] = *scales.a.data * *scales.b.data;
    }
  }

  // Then adds the bias.
  __device__ __forceinline__ void apply(float (&acc)[COUNT], const Bias* bias) const {
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
      const int column = i / 4 * 2 + i % 2;
      if constexpr (ROW_WISE) acc[i] *= of_cols_[column];
      if constexpr (!BLOCK_WISE) acc[i] *= of_rows_[i / 2 % 2];
      if constexpr (HAS_BIAS) acc[i] += at_column(bias, column);
    }
  }

 private:
  __device__ float at_column(const auto* values, int i) const {
    const int across = i / 2 * 8 + i % 2;
    return across < inside_ ? float((values + col_)[across]) : 0.0f;
  }

  int col_, inside_;
  float of_rows_[2], of_cols_[COUNT / 2];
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
