// 16-bit or TF32 on Hopper, with few tiles and a deep K: split-K through a workspace, with
// multicast and PDL. The reduction applies the epilogue.
#include "direct_epilogue.cuh"
#include "library/cluster_pipeline.cuh"
#include "library/reduction_epilogue.cuh"
#include "ptx/dependent_launch.cuh"

static_assert(!SWAPPED && BM == 16 * WARPS, "each warpgroup must own 64 rows");
DECLARE_SHARED_MEMORY(ClusterPipeline);

extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_split_k(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                 Matrix<Out> c, int k, float* partials) {
  ClusterPipeline& pipeline = shared_memory<ClusterPipeline>();
  const Tile grid = grid_of_clusters(c.rows, c.cols);
  const int tiles = grid.row * grid.col * CLUSTER;
  const int splits = gridDim.x / tiles, split = blockIdx.x / tiles;
  const Corner corner = corner_inside(own_tile(blockIdx.x % tiles / CLUSTER, grid), c);
  const long long steps = ceil_div(k, BK);
  const int begin = steps * split / splits, end = steps * (split + 1) / splits;
  const int warp = warp_index();
  if (threadIdx.x == THREADS) prefetch(a), prefetch(b);
  pipeline.join_cluster();
  await_earlier_kernels();

  Ring<STAGES> position;
  if (warp >= WARPS) {
    if (is_producer(warp))
      pipeline.fill(position, a, b, corner, begin, end), pipeline.drain(position);
  } else {
    ClusterPipeline::Accumulators acc;
    pipeline.prepare(acc);
    pipeline.multiply(position, acc, end - begin, warp);
    store_strip<BN>(partial_sums(partials, c, split), corner.top + 16 * warp, corner.left,
                    acc[0][0]);
  }
}

extern "C" __global__ void __launch_bounds__(128)
    add_partials(float* partials, Epilogue c, int splits) {
  reduce_splits(partials, c, splits);
}
