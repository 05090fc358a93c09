// The pipeline of the Hopper kernels: either operand may be multicast, and the two swapped.
#pragma once

#include "library/cluster_loads.cuh"
#include "library/edge_tiles.cuh"
#include "library/strips.cuh"
#include "library/tf32_fragments.cuh"
#include "library/trigger.cuh"
#include "pipeline.cuh"

constexpr int PRODUCTS = CONFIG_GATED ? 2 : 1;  // of one A, each with its own B and accumulators
constexpr bool B_IN_REGISTERS = sizeof(In) == 4 && !B_TRANSPOSED;
static_assert((SWAPPED && STRIPS == 1 && BM <= 256) || !B_IN_REGISTERS,
              "only swapped tiles of one strip for each warpgroup take a row-major fp32 B");
static_assert(SWAPPED || PRODUCTS == 1, "only swapped tiles can be gated");

using SlabOfA = Slab<BM, !A_TRANSPOSED>;

struct Slot {
  SlabOfA a;
  Slab<B_TRANSPOSED ? BN : (BN + BOX_COLS - 1) / BOX_COLS * BOX_COLS, B_TRANSPOSED> b[PRODUCTS];
};

class ClusterPipeline {
 public:
  using Accumulators = float[STRIPS][PRODUCTS][STRIP_LENGTH / 2];

  __device__ __forceinline__ static void prepare(Accumulators& acc) { wgmma_prepare(all_of(acc)); }
  __device__ __forceinline__ static void finish(Accumulators& acc) { wgmma_finish(all_of(acc)); }

  // Called by the whole block, first.
  __device__ void join_cluster() {
    pipeline_.init(WARPS * CLUSTER);
    if constexpr (CLUSTER > 1) {
      fence_barriers_for_cluster();
      cluster_meet();  // no block may signal another's barriers before they are set up
    }
  }

  __device__ void drain(Ring<STAGES> write) { await_last_releases(pipeline_.empty, write); }

  // The producer loads steps [begin, end) of a tile.
  template <bool B_ONCE = false>
  __device__ void fill(Ring<STAGES>& write, const TensorMap& a, const TensorMap& b, Corner corner,
                       int begin, int end, const TensorMap* up = nullptr) {
    for (int step = begin; step < end; ++step, write.advance()) {
      Mbarrier& full = claim(write, sizeof(Slot));
      if (step == begin) await_dependencies();  // last, so that all else is ready by then
      Slot& slabs = pipeline_.ring[write.slot];
      load_slab<SharersOfA>(slabs.a, a, corner.top, step * BK, full);
#pragma unroll
      for (int i = 0; i < PRODUCTS; ++i) {
        load_slab<SharersOfB>(slabs.b[i], i ? *up : b, corner.left, step * BK, full, B_ONCE);
      }
    }
  }

  // The producer loads a tile of a matrix like C, with a slot for each strip.
  __device__ void fill_with_tile(Ring<STAGES>& write, const TensorMap& x, Corner corner) {
    for (int left = corner.left; left < corner.left + BN; left += 64, write.advance()) {
      Mbarrier& full = claim(write, sizeof(SlabOfA));
      tma_load(&pipeline_.ring[write.slot].a, x, corner.top, left, full);
    }
  }

  // A consumer passes those slots, and gives its own to `use`, with their strips' numbers.
  __device__ __forceinline__ void read_tile(Ring<STAGES>& read, int warp, auto use) {
#pragma unroll 1
    for (int warpgroup = 0; warpgroup < WARPS / 4; ++warpgroup) {
#pragma unroll
      for (int strip = 0; strip < STRIPS; ++strip, read.advance()) {
        pipeline_.full[read.slot].wait(read.phase);
        if (warpgroup == warp / 4) use(pipeline_.ring[read.slot].a, strip);
        fence_for_tma();  // which overwrites what was just read
        __syncwarp();
        release(read.slot);
      }
    }
  }

  // A consumer starts a step, and releases the slot of the one before.
  __device__ void multiply_step(Ring<STAGES>& read, int& previous_slot, Accumulators& acc, int step,
                                int warp) {
    pipeline_.full[read.slot].wait(read.phase);
    const Slot& slabs = pipeline_.ring[read.slot];
    multiply_slot(acc, slabs, warp, step == 0);
    wgmma_wait<1>();
    if (step > 0) release(previous_slot);
    previous_slot = read.slot;
    read.advance();
  }

  // A consumer accumulates the next `steps` slots, at least one.
  __device__ void multiply(Ring<STAGES>& read, Accumulators& acc, int steps, int warp) {
    int previous_slot = 0;
    for (int step = 0; step < steps; ++step) multiply_step(read, previous_slot, acc, step, warp);
    finish(acc);
    release(previous_slot);
  }

  __device__ void release(int slot) { release_in_cluster(pipeline_.empty[slot]); }

 protected:
  __device__ Mbarrier& claim(Ring<STAGES> write, unsigned bytes) {
    pipeline_.empty[write.slot].wait(write.phase ^ 1);
    pipeline_.full[write.slot].arrive_and_expect(bytes);
    return pipeline_.full[write.slot];
  }

  __device__ __forceinline__ static auto all_of(Accumulators& acc) -> float (&)[sizeof(acc) / 4] {
    return reinterpret_cast<float (&)[sizeof(acc) / 4]>(acc);
  }

  __device__ __forceinline__ static void multiply_slot(auto& acc, const auto& slabs, int warp,
                                                       bool is_first) {
    if constexpr (B_IN_REGISTERS) {
      Tf32Fragments(slabs.b[0], warp).multiply(acc[0][0], slabs.a, is_first);
    } else {
      wgmma_fence();
#pragma unroll
      for (int n = 0; n < STRIPS * PRODUCTS; ++n) {
        const int strip = n / PRODUCTS, i = n % PRODUCTS, start = start_of_strip(warp, strip);
        if constexpr (SWAPPED) {
          multiply_strip(acc[strip][i], slabs.b[i], start, slabs.a, is_first);
        } else {
          multiply_strip(acc[strip][i], slabs.a, start, slabs.b[i], is_first);
        }
      }
      wgmma_commit();
    }
  }

  PipelineOf<Slot> pipeline_;
};

constexpr int ACCUMULATORS = sizeof(ClusterPipeline::Accumulators) / sizeof(float);

// A block that takes all the registers leaves no room for PDL to start the next kernel.
template <bool HOLDS_MORE = false>
constexpr bool NEEDS_REGISTERS = (WARPS == 8 || WARPS == 12) && (HOLDS_MORE || ACCUMULATORS > 64);
