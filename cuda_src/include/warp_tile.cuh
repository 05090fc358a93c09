// How the warps of an fp32 kernel divide its tile, and the lanes a warp's part.
#pragma once

#include "thread_tile.cuh"

constexpr int WARP_ROWS = 2, WARP_COLS = WARPS / WARP_ROWS;
constexpr int WM = BM / WARP_ROWS, WN = BN / WARP_COLS;
constexpr int LANE_ROWS = 8, LANE_COLS = 4;
constexpr int TM = WM / LANE_ROWS, TN = WN / LANE_COLS;

static_assert(WARP_ROWS * WARP_COLS == WARPS && WN * WARP_COLS == BN,
              "the warp tiles must divide the tile");
static_assert(WM % (4 * LANE_ROWS) == 0 && WN % (4 * LANE_COLS) == 0,
              "the thread tiles must divide the warp tile");

using LaneTile = ThreadTile<TM, TN, 4 * LANE_ROWS, 4 * LANE_COLS>;

__device__ inline int warp_row() { return threadIdx.x / WARP_SIZE / WARP_COLS; }
__device__ inline int warp_col() { return threadIdx.x / WARP_SIZE % WARP_COLS; }

// Where a lane's first block lies in the warp tile. Each four lanes form a square, so that pairs of
// them read the same 16 bytes of A and of B, which shared memory serves in half the passes.
__device__ inline int lane_top() { return 4 * (threadIdx.x % WARP_SIZE / 8 * 2 + threadIdx.x % 2); }
__device__ inline int lane_left() { return 4 * (threadIdx.x / 2 % LANE_COLS); }

__device__ inline void store_thread_tile(const Matrix<float>& c, int top, int left,
                                         const LaneTile& acc) {
  acc.store(c, top, left);
}
