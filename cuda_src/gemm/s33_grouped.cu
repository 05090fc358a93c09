// A scheduler over groups: each group of A's rows has its own B, as in a mixture of experts.
//
// Limit:  the groups' sizes differ, and only the GPU knows them. A batch would pad all to the
//         largest, and a launch for each would have to wait until the host has read them.
// Idea:   each block walks the offsets as it walks the tiles, and so finds each tile's group.
//         A tile may read into the next group's rows, but stores only its own.
// Inputs: as for the batched stage, with one A and one C, whose rows need no alignment. Rows past
//         the last offset are multiplied by zeros.
#include "direct_epilogue.cuh"
#include "ptx/tma_window.cuh"
#include "roles.cuh"

struct GroupScheduler {
  const int* offsets;  // where each group ends
  int groups, rows, tiles_across;
  int group = -1, first = 0, end = 0;
  int index = blockIdx.x;  // of the next tile, counted from this group's first

  // False when this block has no tiles left.
  __device__ bool next(Tile& tile) {
    while (index >= grid().row * grid().col) {
      if (group == groups) return false;
      index -= grid().row * grid().col;
      first = end;
      end = ++group < groups ? clamp(offsets[group], first, rows) : rows;
    }
    tile = grouped_order(index, grid(), GROUP_M);
    index += gridDim.x;
    return true;
  }

  __device__ Tile grid() const { return {ceil_div(end - first, BM), tiles_across}; }
};

extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_grouped(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                 Matrix<Out> c, int k, const int* offsets, int groups) {
  GroupScheduler tiles = {offsets, groups, c.rows, ceil_div(c.cols, BN)};
  const int steps = ceil_div(k, BK);

  Ring<STAGES> position;
  auto produce = [&](Pipeline& pipeline) {
    for (Tile tile; tiles.next(tile);) {
      const Window own_rows = {&a, {}, tiles.first}, own_b = {&b, {0, 0, tiles.group}};
      pipeline.fill(position, own_rows, own_b, tile, 0, steps);
    }
  };
  take_roles(produce, [&](Pipeline& pipeline, TmaEpilogue&, int warp) {
    Accumulators acc;
    wgmma_prepare(acc);
    for (Tile tile; tiles.next(tile);) {
      pipeline.multiply(position, acc, steps, warp);
      const Matrix<Out> own = {c.at(tiles.first, 0), c.pitch, tiles.end - tiles.first, c.cols};
      store_strip<BN>(own, tile.row * BM + 16 * warp, tile.col * BN, acc);
    }
  });
}
