// The fused epilogue for the accumulators of the CUDA cores.
#pragma once

#include "library/epilogue.cuh"
#include "warp_tile.cuh"

struct LaneTileLayout {
  const LaneTile& tile;

  __device__ void add_bias(const Epilogue& c, float (&acc)[TM][TN], int top, int left) const {
#pragma unroll
    for (int j = 0; j < TN; ++j) {
      const float bias = c.bias_at(left + j / 4 * 4 * LANE_COLS + j % 4);
#pragma unroll
      for (int i = 0; i < TM; ++i) acc[i][j] += bias;
    }
  }

  __device__ void visit(auto function, float (&acc)[TM][TN], int top, int left) const {
#pragma unroll
    for (int i = 0; i < TM; ++i) {
#pragma unroll
      for (int j = 0; j < TN; ++j) {
        function(acc[i][j], top + i / 4 * 4 * LANE_ROWS + i % 4,
                 left + j / 4 * 4 * LANE_COLS + j % 4);
      }
    }
  }

  __device__ void store(const Matrix<float>& to, const auto&, int top, int left) const {
    tile.store(to, top, left);
  }
};

// The lessons' loops find this overload when they are given an Epilogue for C.
__device__ inline void store_thread_tile(const Epilogue& c, int top, int left, LaneTile& tile) {
  c.apply(LaneTileLayout{tile}, tile.acc, top, left);
}
