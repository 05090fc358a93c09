// Where in C a tile starts, with edge tiles moved back inside.
#pragma once

#include "config.cuh"
#include "matrix.cuh"
#include "tile_order.cuh"

struct Corner {
  int top, left;

  __device__ Corner(Tile tile) : top(tile.row * BM), left(tile.col * BN) {}
};

// The TMA is slow to fill a row with zeros. So a tile that hangs over the edge moves back, and
// repeats some of its neighbour's results, bit for bit. Along memory it moves by whole cache lines,
// if the others start at one.
__device__ inline Corner corner_inside(Tile tile, const Matrix<Out>& c) {
  constexpr int LINE = 128 / sizeof(In), DOWN = A_TRANSPOSED ? LINE : 1;
  constexpr int ACROSS = BN % LINE == 0 ? LINE : 8;
  Corner corner = tile;
  corner.top = min(corner.top, ceil_div(max(c.rows - BM, 0), DOWN) * DOWN);
  corner.left = min(corner.left, ceil_div(max(c.cols - BN, 0), ACROSS) * ACROSS);
  return corner;
}
