// 16-bit or TF32 on Hopper, with few tiles and a deep K: split-K through a workspace, with
// multicast and PDL. The reduction applies the epilogue.
#include "library/cluster_pipeline.cuh"
#include "library/reduction_epilogue.cuh"
#include "library/unswapped_sums.cuh"

static_assert(
    !SWAPPED && 64 - (BM - 1) % 64 <= BN,
    "this kernel swaps no operands, and what wgmma reads past A must lie in the slab of B");
DECLARE_SHARED_MEMORY(ClusterPipeline);

extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_split_k(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                 Matrix<Out> c, int k, float* partials) {
  ClusterPipeline& pipeline = shared_memory<ClusterPipeline>();
  const Tile grid = grid_of_clusters(c.rows, c.cols);
  const int tiles = grid.row * grid.col * CLUSTER;
  const int splits = gridDim.x / tiles, split = blockIdx.x / tiles;
  const Corner corner = corner_inside(own_tile(blockIdx.x % tiles / CLUSTER, grid), c);
  const int steps = ceil_div(k, BK), each = steps / splits, rest = steps % splits;
  const int begin = split * each + min(split, rest), end = begin + each + (split < rest);
  const int warp = warp_index();
  if (threadIdx.x == THREADS) prefetch(a), prefetch(b);
  pipeline.join_cluster();

  Ring<STAGES> position;
  if (warp >= WARPS) {
    if constexpr (NEEDS_REGISTERS<>) shrink_registers_to<PRODUCER_REGISTERS>();
    if (is_producer(warp)) {
      pipeline.fill(position, a, b, corner, begin, end);
      pipeline.drain(position);
    }
  } else {
    if constexpr (NEEDS_REGISTERS<>) grow_registers_to<CONSUMER_REGISTERS>();
    ClusterPipeline::Accumulators acc;
    pipeline.prepare(acc);
    await_dependencies();
    pipeline.multiply(position, acc, end - begin, warp);
    let_next_kernel_start<AFTER_MAIN_LOOP>();
    store_sums(partial_sums(partials, c, split), corner, warp, acc);
  }
}

extern "C" __global__ void __launch_bounds__(128)
    add_partials(float* partials, Epilogue c, int splits) {
  reduce_splits(partials, c, splits);
}
