// The scales and the bias of a product in FP8, for accumulators in strips of 16 rows.
#pragma once

#include "config.cuh"
#include "matrix.cuh"
#include "ptx/shuffle.cuh"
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
};

// The bias, and the scales that hold for all of K, of a warp's strip of COLS columns. All eight
// quads of lanes need the same columns, so each reads an eighth. That few can be read a tile ahead.
template <int COLS>
class StripScales {
 public:
  __device__ __forceinline__ void read(const Scales& scales, const Matrix<Out>& c, int top,
                                       int left) {
    const int lane = threadIdx.x % WARP_SIZE;
    if constexpr (ROW_WISE) {
      of_rows_[0] = *scales.of_row(c, top + lane / 4, 0);
      of_rows_[1] = *scales.of_row(c, top + lane / 4 + 8, 0);
    } else if constexpr (!BLOCK_WISE) {
      of_rows_[0] = *scales.a.data, of_cols_[0] = *scales.b.data;
    }
#pragma unroll
    for (int i = 0; i < OWN; ++i) {
      const int col = min(left + i / 2 * 64 + 2 * lane + i % 2, c.cols - 1);
      if constexpr (ROW_WISE) of_cols_[i] = scales.b.data[col];
      if constexpr (HAS_BIAS) bias_[i] = scales.bias[col];
    }
  }

  __device__ __forceinline__ void apply_rows(float (&acc)[COLS / 2]) const {
#pragma unroll
    for (int i = 0; i < COLS / 2; ++i) {
      if constexpr (ROW_WISE) {
        acc[i] *= of_rows_[i / 2 % 2];
      } else if constexpr (!BLOCK_WISE) {
        acc[i] *= of_rows_[0] * of_cols_[0];
      }
    }
  }

  // And the bias. `acc` has WIDTH columns from `first` on. A whole warp calls.
  template <int WIDTH>
  __device__ __forceinline__ void apply_cols(float* acc, int first) const {
#pragma unroll
    for (int i = 0; i < WIDTH / 4; ++i) {
      const int col = first + i / 2 * 8, own = col / 64 * 2 + i % 2, quad = col % 64 / 8;
      float &upper = acc[i / 2 * 4 + i % 2], &lower = acc[i / 2 * 4 + i % 2 + 2];
      if constexpr (ROW_WISE) {
        const float scale = from_quad(of_cols_[own], quad);
        upper *= scale, lower *= scale;
      }
      if constexpr (HAS_BIAS) {
        const float bias = from_quad(float(bias_[own]), quad);
        upper += bias, lower += bias;
      }
    }
  }

 private:
  static constexpr int OWN = (COLS + 63) / 64 * 2;
  float of_rows_[2], of_cols_[OWN];
  Bias bias_[OWN];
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
