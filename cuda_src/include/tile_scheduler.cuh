// The tiles of one persistent block, in grouped order. The blocks of a cluster take tiles that lie
// one above the other, and all take as many, so the last row of tiles may lie outside C.
#pragma once

#include "config.cuh"
#include "tile_order.cuh"

class TileScheduler {
 public:
  __device__ explicit TileScheduler(Tile grid)
      : grid_{ceil_div(grid.row, CLUSTER), grid.col}, index_(blockIdx.x / CLUSTER) {}

  // False when this block has no tiles left.
  __device__ bool next(Tile& tile) {
    if (index_ >= grid_.row * grid_.col) return false;
    tile = grouped_order(index_, grid_, GROUP_M);
    tile.row = tile.row * CLUSTER + blockIdx.x % CLUSTER;
    index_ += gridDim.x / CLUSTER;
    return true;
  }

 private:
  Tile grid_;
  int index_;
};
