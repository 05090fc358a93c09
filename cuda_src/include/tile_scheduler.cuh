// The tiles of one persistent block, in grouped order.
#pragma once

#include "config.cuh"
#include "tile_order.cuh"

class TileScheduler {
 public:
  __device__ TileScheduler(int m, int n)
      : grid_{ceil_div(m, BM), ceil_div(n, BN)}, index_(blockIdx.x) {}

  // False when this block has no tiles left.
  __device__ bool next(Tile& tile) {
    if (index_ >= grid_.row * grid_.col) return false;
    tile = grouped_order(index_, grid_, GROUP_M);
    index_ += gridDim.x;
    return true;
  }

 private:
  Tile grid_;
  int index_;
};
