// Split-K.
//
// Limit:  a small C has fewer tiles than the GPU has SMs, however deep K is.
// Idea:   split K, with a block for each split of each tile. The blocks write fp32 partial sums to
//         a workspace, and a second kernel reduces them in a fixed order, so results repeat bit for
//         bit, as they would not with atomics.
// Inputs: fp16 or bf16, rows aligned to 16 bytes, A and B row-major or transposed. sm_90a.
#include "direct_epilogue.cuh"
#include "partial_sums.cuh"
#include "pipeline.cuh"

DECLARE_SHARED_MEMORY(Pipeline);

extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_split_k(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                 Matrix<Out> c, int k, float* partials) {
  Pipeline& pipeline = shared_memory<Pipeline>();
  const Tile grid = {ceil_div(c.rows, BM), ceil_div(c.cols, BN)};
  const int tiles = grid.row * grid.col, splits = gridDim.x / tiles, split = blockIdx.x / tiles;
  const Tile tile = grouped_order(blockIdx.x % tiles, grid, GROUP_M);
  const long long steps = ceil_div(k, BK);
  const int begin = steps * split / splits, end = steps * (split + 1) / splits;
  const int warp = warp_index();
  pipeline.init();

  Ring<STAGES> position;
  if (warp < WARPS) {
    Accumulators acc;
    wgmma_prepare(acc);
    pipeline.multiply(position, acc, end - begin, warp);
    store_strip<BN>(partial_sums(partials, c, split), tile.row * BM + 16 * warp, tile.col * BN,
                    acc);
  } else if (is_producer(warp)) {
    pipeline.fill(position, a, b, tile, begin, end);
  }
}

// A thread adds four neighbours.
extern "C" __global__ void __launch_bounds__(128)
    add_partials(float* partials, Matrix<Out> c, int splits) {
  const long long index = 4 * (static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x);
  const long long pitch = partial_sums(partials, c, 0).pitch;
  const int row = index / pitch, col = index % pitch;
  if (row >= c.rows) return;

  float total[4] = {};
  add_splits(total, partials, c, row, col, splits);
  store_four(c, row, col, total);
}
