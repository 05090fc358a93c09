// The tiles of one persistent block: every gridDim.x-th, in grouped order.
#pragma once

#include "config.cuh"
#include "tile_order.cuh"

class TileScheduler {
 public:
  __device__ explicit TileScheduler(Tile grid) : grid_(grid), index_(blockIdx.x) {}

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
