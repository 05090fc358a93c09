// Split-K through distributed shared memory (DSMEM).
//
// Limit:  with few rows, even the narrowest tiles leave SMs idle. But the whole product then takes
//         a few microseconds, and split-K's second kernel adds one more.
// Idea:   the blocks of a cluster take a split of K each. They leave their partial sums in shared
//         memory, and each reduces a part of the tile from there, in a fixed order.
// Inputs: fp16 or bf16, rows aligned to 16 bytes, A and B row-major or transposed. sm_90a.
#define SWAPPED_LOOPS_ONLY
#include "gemm/s22_swapped_operands.cu"
#include "partial_sums.cuh"
#include "ptx/cluster.cuh"
#include "ptx/dependent_launch.cuh"
#include "shared_partials.cuh"

constexpr int SPLITS = CONFIG_SPLITS;
constexpr int ALL_THREADS = THREADS + WARPGROUP_SIZE;

static_assert(SPLITS <= 8, "a cluster can have at most 8 blocks");
static_assert(sizeof(SharedPartials) <= sizeof(SwappedPipeline::ring),
              "the ring must have room for the partial sums");

// A thread adds four neighbours.
__device__ inline void reduce_own_part(const SharedPartials& partials, const Matrix<Out>& c,
                                       Tile tile, int split) {
  const int top = tile.row * BM, left = tile.col * BN;
  const int vectors = min(c.rows - top, BM) * (BN / 4), end = vectors * (split + 1) / SPLITS;
  for (int index = vectors * split / SPLITS + threadIdx.x; index < end; index += ALL_THREADS) {
    const int row = index / (BN / 4), col = index % (BN / 4) * 4;
    float4 parts[SPLITS];
#pragma unroll
    for (int i = 0; i < SPLITS; ++i) parts[i] = load_from_block(&partials[row][col], i);
    float total[4] = {};
    add_parts(total, parts);
    store_four(c, top + row, left + col, total);
  }
}

extern "C" __global__ void __launch_bounds__(ALL_THREADS, 1)
    gemm_cluster_split_k(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                         Matrix<Out> c, int k) {
  SwappedPipeline& pipeline = shared_memory<SwappedPipeline>();
  SharedPartials& partials = shared_memory<SharedPartials>();  // in the ring's place
  const Tile grid = {ceil_div(c.rows, BM), ceil_div(c.cols, BN)};
  const Tile tile = grouped_order(blockIdx.x / SPLITS, grid, GROUP_M);
  const int steps = ceil_div(k, BK), split = blockIdx.x % SPLITS, warp = warp_index();
  const int begin = steps * split / SPLITS, end = steps * (split + 1) / SPLITS;
  pipeline.init();
  await_earlier_kernels();

  Ring<STAGES> position;
  SwappedAccumulators acc;
  wgmma_prepare(acc);
  if (warp < WARPS) {
    pipeline.multiply(position, acc, end - begin, warp);
  } else if (is_producer(warp)) {
    pipeline.fill(position, a, b, tile, begin, end);
  }
  __syncthreads();  // every warpgroup is done with the ring
  if (warp < WARPS) store_partials(partials, acc, warp);
  cluster_sync();  // all the partial sums are there
  reduce_own_part(partials, c, tile, split);
  cluster_sync();  // and stay until they have been read
}
