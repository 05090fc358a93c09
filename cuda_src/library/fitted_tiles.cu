// 16-bit or TF32 on Hopper: persistent and warp-specialized, with multicast, a deferred epilogue
// and PDL. The cost model chooses the tile, which way it lies, the cluster and the switches.
//
// If it is gated, each warpgroup multiplies the same columns of both weights, so that an element's
// gate and its `up` meet in one thread.
#include "library/cluster_pipeline.cuh"
#include "library/swapped_epilogue.cuh"
#include "library/unswapped_epilogue.cuh"

constexpr bool DEFERS_STORES = CONFIG_DEFERS_STORES;
constexpr int BUFFERS = CONFIG_BUFFERS;  // for a chunk of each warpgroup's results
#if CONFIG_SWAPPED
using TileEpilogue = SwappedEpilogueOf<TensorMap, BUFFERS>;
#else
using TileEpilogue = UnswappedEpilogueOf<BUFFERS>;
#endif

// The chunks whose epilogue is deferred: as many as fit in the registers beside the accumulators,
// the addresses and an activation's values.
constexpr bool LOADS = PRODUCTS == 1 && (HAS_UP || (HAS_RESIDUAL && !RESIDUAL_IN_RING));
constexpr bool IS_LEAN = (!HAS_ACTIVATION || PRODUCTS == 2) && TileEpilogue::USES_TMA;
constexpr int IN_USE = LOADS || (!ALIGNED_OUTPUT && HAS_ACTIVATION) ? 72 : IS_LEAN ? 40 : 56;
constexpr int SPARE = CONSUMER_REGISTERS - ACCUMULATORS - IN_USE - B_IN_REGISTERS * BK;
constexpr int ROOM = DEFERS_STORES && SPARE > 0 ? SPARE / (PRODUCTS * CHUNK_VALUES) : 0;
constexpr int HELD = ROOM < STRIP_LENGTH / CHUNK_LENGTH ? ROOM : STRIP_LENGTH / CHUNK_LENGTH;

// Each copy of a step costs compile time, and a tall tile's steps hide the loop's overhead anyway.
constexpr int UNROLLED_STEPS = ACCUMULATORS < 96 ? 2 : 1;

// The first of two warpgroups takes a tile's last LEAD steps before the second does, so that its
// epilogue overlaps the other's multiplying.
constexpr int LEAD = CONFIG_LEAD, LEAD_BARRIER = 15;

struct Shared {
  ClusterPipeline pipeline;  // first, so that what wgmma reads past a low slab is still in here
  TileEpilogue::Buffers buffers[WARPS / 4];
};
DECLARE_SHARED_MEMORY(Shared);

__device__ inline void produce(ClusterPipeline& pipeline, const TensorMap& a, const TensorMap& b,
                               const TensorMap& third, const Epilogue& c, ClusterScheduler tiles,
                               Tile tile, int steps) {
  Ring<STAGES> write;
  do {
    pipeline.fill<CONFIG_READS_B_ONCE>(write, a, b, corner_inside(tile, c), 0, steps, &third);
    if constexpr (RESIDUAL_IN_RING) pipeline.fill_with_tile(write, third, corner_inside(tile, c));
  } while (tiles.next(tile));
  pipeline.drain(write);
}

// Not a loop: CUDA 12 would leave that rolled, with the accumulators in local memory.
template <int FIRST>
__device__ __forceinline__ void finish_from(auto& epilogue, const auto& acc) {
  if constexpr (FIRST < STRIPS * CHUNKS) {
    epilogue.finish(FIRST % CHUNKS, acc[FIRST / CHUNKS], FIRST / CHUNKS);
    finish_from<FIRST + 1>(epilogue, acc);
  }
}

__device__ inline void consume(ClusterPipeline& pipeline, auto epilogue, const Epilogue& c,
                               ClusterScheduler tiles, Tile tile, int steps, int warp) {
  ClusterPipeline::Accumulators acc;
  pipeline.prepare(acc);
  float held[PRODUCTS][HELD * CHUNK_VALUES + 1];
  Ring<STAGES> read;
  int previous_slot = 0;
  auto multiply = [&](int step) { pipeline.multiply_step(read, previous_slot, acc, step, warp); };
  // With fewer steps, one warpgroup could get a whole tile ahead of the other.
  const bool is_staggered = LEAD > 0 && steps > max(STAGES, HELD + LEAD);

  await_dependencies();
  for (bool holds = false;; holds = true) {
    if constexpr (HELD == 0)
      epilogue.move_to(corner_inside(tile, c));  // the bias arrives meanwhile
    // One loop for all steps would compile in half the time, but runs slower, most with a short K.
#pragma unroll
    for (int step = 0; step < HELD; ++step) {
      if (step < steps) multiply(step);
      if (holds) epilogue.finish(step, held);  // of the tile before, while this step is in flight
    }
#pragma unroll UNROLLED_STEPS
    for (int step = HELD; step < steps; ++step) {
      if (is_staggered && warp >= 4 && step == steps - LEAD) named_barrier<THREADS>(LEAD_BARRIER);
      multiply(step);
    }
    if (is_staggered && warp < 4) arrive_at_named_barrier<THREADS>(LEAD_BARRIER);

    if constexpr (HELD > 0) epilogue.move_to(corner_inside(tile, c));
    const bool is_last = !tiles.next(tile);
    if (is_last) let_next_kernel_start<AFTER_MAIN_LOOP>();
    pipeline.finish(acc);
    pipeline.release(previous_slot);
    if constexpr (RESIDUAL_IN_RING) {
      pipeline.read_tile(read, warp, [&](const SlabOfA& x, int strip) {
        epilogue.add(acc[strip][0], x.boxes[0]);
      });
    }
    finish_from<HELD>(epilogue, acc);
    if (is_last) break;
#pragma unroll
    for (int i = 0; i < HELD * CHUNK_VALUES; ++i) {
      held[0][i] = acc[0][0][i], held[PRODUCTS - 1][i] = acc[0][PRODUCTS - 1][i];
    }
  }
#pragma unroll
  for (int chunk = 0; chunk < HELD; ++chunk) epilogue.finish(chunk, acc[0]);
  epilogue.drain();
}

// `third` is the second weight, or else the residual if that goes through the ring.
extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_fitted_tiles(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                      const __grid_constant__ TensorMap third, const __grid_constant__ Epilogue c,
                      int k, const __grid_constant__ TensorMap c_map,
                      const __grid_constant__ TensorMap preactivation_map,
                      const __grid_constant__ TensorMap up_map) {
  auto& [pipeline, buffers] = shared_memory<Shared>();
  const int steps = ceil_div(k, BK), warp = warp_index();
  if (threadIdx.x == THREADS) {
    prefetch(a), prefetch(b);
    if constexpr (PRODUCTS == 2 || RESIDUAL_IN_RING) prefetch(third);
    if constexpr (TileEpilogue::USES_TMA) prefetch(c_map);
  }
  ClusterScheduler tiles(c.rows, c.cols);
  const Tile first = warp <= WARPS ? tiles.take() : Tile{};  // while the barriers are set up
  pipeline.join_cluster();

  if (warp >= WARPS) {
    if constexpr (NEEDS_REGISTERS<HELD != 0>) shrink_registers_to<PRODUCER_REGISTERS>();
    if (is_producer(warp)) produce(pipeline, a, b, third, c, tiles, first, steps);
  } else {
    if constexpr (NEEDS_REGISTERS<HELD != 0>) grow_registers_to<CONSUMER_REGISTERS>();
    const TileEpilogue epilogue(c, {c_map, preactivation_map, up_map}, buffers[warp / 4], warp);
    consume(pipeline, epilogue, c, tiles, first, steps, warp);
  }
}
