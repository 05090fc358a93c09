// A batch as more tiles.
//
// Limit:  with a launch for each product of a batch, small ones leave most SMs idle, and each pays
//         for starting, for filling the ring and for its last stores.
// Idea:   number the tiles of all products in one sequence, and let the persistent blocks walk it.
//         The tensor maps get a dimension for the batch, so the TMA minds each matrix's own edges.
// Inputs: as for the persistent stage, but A row-major, and a batch of each without broadcasting.
#include "ptx/tma_window.cuh"
#include "roles.cuh"

extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_batched(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                 const __grid_constant__ TensorMap c, int m, int n, int k, int count) {
  const Tile grid = {ceil_div(m, BM), ceil_div(n, BN)};
  const int tiles = grid.row * grid.col, steps = ceil_div(k, BK);
  auto tile_of = [&](int index) { return grouped_order(index % tiles, grid, GROUP_M); };
  auto matrix_of = [&](const TensorMap& x, int index) { return Window{&x, {0, 0, index / tiles}}; };

  Ring<STAGES> position;
  auto produce = [&](Pipeline& pipeline) {
    for (int index = blockIdx.x; index < count * tiles; index += gridDim.x) {
      pipeline.fill(position, matrix_of(a, index), matrix_of(b, index), tile_of(index), 0, steps);
    }
  };
  take_roles(produce, [&](Pipeline& pipeline, TmaEpilogue& epilogue, int warp) {
    Accumulators acc;
    wgmma_prepare(acc);
    for (int index = blockIdx.x; index < count * tiles; index += gridDim.x) {
      const Tile tile = tile_of(index);
      pipeline.multiply(position, acc, steps, warp);
      epilogue.store_strip(matrix_of(c, index), tile.row * BM + 16 * warp, tile.col * BN, acc);
    }
  });
}
