// The tiles of one persistent block, in grouped order. The blocks of a cluster take tiles that lie
// one above the other, or if swapped side by side. All take as many, so some may lie outside C.
#pragma once

#include "config.cuh"
#include "tile_order.cuh"

class TileScheduler {
 public:
  __device__ explicit TileScheduler(Tile grid)
      : grid_{ceil_div(grid.row, DOWN), ceil_div(grid.col, ACROSS)}, index_(blockIdx.x / CLUSTER) {}

  // False when this block has no tiles left.
  __device__ bool next(Tile& tile) {
    if (index_ >= grid_.row * grid_.col) return false;
    tile = grouped_order(index_, grid_, GROUP_M);
    tile.row = tile.row * DOWN + blockIdx.x % DOWN;
    tile.col = tile.col * ACROSS + blockIdx.x % ACROSS;
    index_ += gridDim.x / CLUSTER;
    return true;
  }

 private:
  static constexpr int ACROSS = SWAPPED ? CLUSTER : 1, DOWN = CLUSTER / ACROSS;

  Tile grid_;
  int index_;
};
