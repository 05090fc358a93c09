// 16-bit or TF32 on Hopper, with few tiles: split-K through distributed shared memory, with
// multicast and PDL.
#include "library/cluster_pipeline.cuh"
#include "library/reduction_epilogue.cuh"
#include "library/unswapped_sums.cuh"
#include "shared_partials.cuh"

static_assert(STRIPS == 1, "this kernel has one strip for each warpgroup");
static_assert(SPLITS * CLUSTER <= 8, "a cluster can have at most 8 blocks");
static_assert(sizeof(SharedPartials) <= STAGES * sizeof(Slot),
              "the ring must have room for the partial sums");

union Shared {
  ClusterPipeline pipeline;
  SharedPartials partials;
  // wgmma reads whole strips, and so past the end of a low slab.
  char readable[STAGES * sizeof(Slot) + (16 * WARPS - ACROSS_STRIPS) * 128];
};
DECLARE_SHARED_MEMORY(Shared);

constexpr int ALL_THREADS = THREADS + WARPGROUP_SIZE;

// Results that a neighbour also has are left to it, because it may add them in another order.
__device__ inline void reduce_own_part(const SharedPartials& partials, const Epilogue& c, Tile tile,
                                       int split) {
  const Corner own = tile, corner = corner_inside(tile, c);
  const int vectors = clamp(c.rows - own.top, 0, BM) * (BN / 4);
  const int end = vectors * (split + 1) / SPLITS;
  for (int index = vectors * split / SPLITS + threadIdx.x; index < end; index += ALL_THREADS) {
    const int row = own.top - corner.top + index / (BN / 4), col = index % (BN / 4) * 4;
    if (corner.left + col < own.left) continue;
    float4 parts[SPLITS] = {reinterpret_cast<const float4&>(partials[row][col])};
#pragma unroll
    for (int i = 1; i < SPLITS; ++i) {
      parts[i] = load_from_block(&partials[row][col],
                                 (rank_in_cluster() + i * CLUSTER) % (SPLITS * CLUSTER));
    }
    float total[4] = {};
    add_parts(total, parts);
    c.apply(ReductionLayout(), total, corner.top + row, corner.left + col);
  }
}

extern "C" __global__ void __launch_bounds__(ALL_THREADS, 1)
    gemm_cluster_split_k(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                         const __grid_constant__ Epilogue c, int k) {
  ClusterPipeline& pipeline = shared_memory<Shared>().pipeline;
  SharedPartials& partials = shared_memory<Shared>().partials;
  const Tile tile = own_tile(blockIdx.x / (SPLITS * CLUSTER), grid_of_clusters(c.rows, c.cols));
  const int steps = ceil_div(k, BK), split = rank_in_cluster() / CLUSTER, warp = warp_index();
  const int begin = steps * split / SPLITS, end = steps * (split + 1) / SPLITS;
  if (threadIdx.x == THREADS) prefetch(a), prefetch(b);
  pipeline.join_cluster();

  Ring<STAGES> position;
  ClusterPipeline::Accumulators acc;
  pipeline.prepare(acc);
  if (warp < WARPS) {
    pipeline.multiply(position, acc, end - begin, warp);
  } else if (is_producer(warp)) {
    pipeline.fill<CONFIG_READS_B_ONCE>(position, a, b, corner_inside(tile, c), begin, end);
    pipeline.drain(position);
  }
  await_dependencies();
  __syncthreads();  // every warpgroup is done with the ring
  let_next_kernel_start<AFTER_MAIN_LOOP>();
  if (warp < WARPS) {
#if CONFIG_SWAPPED
    store_partials(partials, acc[0][0], warp);
#else
    store_sums({partials[0], sizeof(partials[0]) / sizeof(float), BM, BN}, Tile{}, warp, acc);
#endif
  }
  fence_shared_for_cluster();
  cluster_meet();  // all the partial sums are there
  reduce_own_part(partials, c, tile, split);
  cluster_meet();  // and stay until they have been read
}
