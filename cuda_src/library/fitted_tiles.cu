// 16-bit or TF32 on Hopper: persistent and warp-specialized, with swapped operands, multicast, a
// deferred epilogue and PDL. The cost model chooses the tile, the cluster and the switches.
//
// If it is gated, each warpgroup multiplies the same columns of both weights, so that an element's
// gate and its `up` meet in one thread.
#include "library/cluster_pipeline.cuh"
#include "library/swapped_epilogue.cuh"
#include "ptx/dependent_launch.cuh"

static_assert(SWAPPED, "this kernel swaps its operands");

constexpr bool DEFERS_STORES = CONFIG_DEFERS_STORES;
using SwappedEpilogue = SwappedEpilogueOf<TensorMap, DEFERS_STORES && WARPS <= 8 ? 4 : 2>;

// The chunks whose epilogue is deferred: as many as fit in the registers beside the accumulators,
// the addresses and an activation's values.
constexpr bool LOADS = PRODUCTS == 1 && (HAS_UP || (HAS_RESIDUAL && !RESIDUAL_IN_RING));
constexpr bool IS_LEAN = (!HAS_ACTIVATION || PRODUCTS == 2) && SwappedEpilogue::USES_TMA;
constexpr int IN_USE = LOADS || !ALIGNED_OUTPUT ? 72 : IS_LEAN ? 40 : 56;
constexpr int SPARE = CONSUMER_REGISTERS - PRODUCTS * BM / 2 - IN_USE - B_IN_REGISTERS * BK;
constexpr int ROOM = DEFERS_STORES && SPARE > 0 ? SPARE / (PRODUCTS * CHUNK_VALUES) : 0;
constexpr int HELD = ROOM < BM / CHUNK_ROWS ? ROOM : BM / CHUNK_ROWS;

// Each copy of a step costs compile time, and a tall tile's steps hide the loop's overhead anyway.
constexpr int UNROLLED_STEPS = PRODUCTS * BM < 192 ? 2 : 1;

// A block that takes all the registers leaves no room for PDL to start the next kernel.
constexpr bool TRADES_REGISTERS = (WARPS == 8 || WARPS == 12) && (HELD > 0 || PRODUCTS * BM > 128);

struct Shared {
  SwappedEpilogue::Buffers buffers[WARPS / 4];
  ClusterPipeline pipeline;
};
DECLARE_SHARED_MEMORY(Shared);

__device__ inline void produce(ClusterPipeline& pipeline, const TensorMap& a, const TensorMap& b,
                               const TensorMap& third, const Epilogue& c, ClusterScheduler tiles,
                               Tile tile, int steps) {
  Ring<STAGES> write;
  await_earlier_kernels();
  do {
    pipeline.fill(write, a, b, corner_inside(tile, c), 0, steps, reads_b_once(c), &third);
    if constexpr (RESIDUAL_IN_RING) pipeline.fill_with_tile(write, third, corner_inside(tile, c));
  } while (tiles.next(tile));
}

__device__ inline void consume(ClusterPipeline& pipeline, SwappedEpilogue epilogue,
                               const Epilogue& c, ClusterScheduler tiles, Tile tile, int steps,
                               int warp) {
  ClusterPipeline::Accumulators acc;
  wgmma_prepare(acc[0]);
  if constexpr (PRODUCTS == 2) wgmma_prepare(acc[PRODUCTS - 1]);
  float held[PRODUCTS][HELD * CHUNK_VALUES + 1];
  Ring<STAGES> read;
  int previous_slot = 0;
  auto multiply = [&](int step) { pipeline.multiply_step(read, previous_slot, acc, step, warp); };

  await_earlier_kernels();
  for (bool holds = false;; holds = true) {
    // One loop for all steps would compile in half the time, but runs slower, most with a short K.
#pragma unroll
    for (int step = 0; step < HELD; ++step) {
      if (step < steps) multiply(step);
      if (holds) epilogue.finish(step, held);  // of the tile before, while this step is in flight
    }
#pragma unroll UNROLLED_STEPS
    for (int step = HELD; step < steps; ++step) multiply(step);

    epilogue.move_to(corner_inside(tile, c));
    const bool is_last = !tiles.next(tile);
    wgmma_finish(acc[0]);
    if constexpr (PRODUCTS == 2) wgmma_finish(acc[PRODUCTS - 1]);
    pipeline.release(previous_slot);
    if constexpr (RESIDUAL_IN_RING) {
      pipeline.read_tile(read, warp, [&](const SlabOfA& x) { epilogue.add(acc[0], x.boxes[0]); });
    }
#pragma unroll
    for (int chunk = HELD; chunk < CHUNKS; ++chunk) epilogue.finish(chunk, acc);
    if (is_last) break;
#pragma unroll
    for (int i = 0; i < HELD * CHUNK_VALUES; ++i) {
      held[0][i] = acc[0][i], held[PRODUCTS - 1][i] = acc[PRODUCTS - 1][i];
    }
  }
#pragma unroll
  for (int chunk = 0; chunk < HELD; ++chunk) epilogue.finish(chunk, acc);
  epilogue.drain();
}

// `third` is the second weight, or else the residual if that goes through the ring.
extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_fitted_tiles(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                      const __grid_constant__ TensorMap third, const __grid_constant__ Epilogue c,
                      int k, const __grid_constant__ TensorMap c_map,
                      const __grid_constant__ TensorMap preactivation_map,
                      const __grid_constant__ TensorMap up_map) {
  auto& [buffers, pipeline] = shared_memory<Shared>();
  const int steps = ceil_div(k, BK), warp = warp_index();
  if (threadIdx.x == THREADS) {
    prefetch(a), prefetch(b);
    if constexpr (PRODUCTS == 2 || RESIDUAL_IN_RING) prefetch(third);
    if constexpr (SwappedEpilogue::USES_TMA) prefetch(c_map);
  }
  ClusterScheduler tiles(c.rows, c.cols);
  const Tile first = warp <= WARPS ? tiles.take() : Tile{};  // while the barriers are set up
  pipeline.join_cluster();

  if (warp >= WARPS) {
    if constexpr (TRADES_REGISTERS) shrink_registers_to<PRODUCER_REGISTERS>();
    if (is_producer(warp)) produce(pipeline, a, b, third, c, tiles, first, steps);
  } else {
    if constexpr (TRADES_REGISTERS) grow_registers_to<CONSUMER_REGISTERS>();
    const SwappedEpilogue epilogue(c, {c_map, preactivation_map, up_map}, buffers[warp / 4], warp);
    consume(pipeline, epilogue, c, tiles, first, steps, warp);
  }
  pipeline.leave_cluster();
}
