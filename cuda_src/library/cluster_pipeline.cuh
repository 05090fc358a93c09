// The pipeline of the Hopper kernels: either operand may be multicast, and the two swapped.
#pragma once

#include "library/cluster_loads.cuh"
#include "library/edge_tiles.cuh"
#include "library/tf32_fragments.cuh"
#include "pipeline.cuh"

constexpr bool SWAPPED = CONFIG_SWAPPED;
constexpr int PRODUCTS = CONFIG_GATED ? 2 : 1;  // of one A, each with its own B and accumulators
constexpr bool B_IN_REGISTERS = sizeof(In) == 4 && !B_TRANSPOSED;
static_assert(SWAPPED || !B_IN_REGISTERS, "only swapped tiles take a row-major fp32 B");

using SlabOfA = Slab<BM, !A_TRANSPOSED>;

struct Slot {
  SlabOfA a;
  Slab<BN, B_TRANSPOSED> b[PRODUCTS];
};

class ClusterPipeline {
 public:
  using Accumulators = float[PRODUCTS][(SWAPPED ? BM : BN) / 2];

  // Called by the whole block, first.
  __device__ void join_cluster() {
    pipeline_.init(WARPS * CLUSTER);
    if constexpr (CLUSTER > 1) {
      fence_barriers_for_cluster();
      cluster_meet();  // no block may signal another's barriers before they are set up
    }
  }

  __device__ void leave_cluster() {
    if constexpr (CLUSTER > 1) cluster_meet();  // nor exit while others still signal its own
  }

  // The producer loads steps [begin, end) of a tile.
  __device__ void fill(Ring<STAGES>& write, const TensorMap& a, const TensorMap& b, Corner corner,
                       int begin, int end, bool b_once = false, const TensorMap* up = nullptr) {
    for (int step = begin; step < end; ++step, write.advance()) {
      Mbarrier& full = claim(write, sizeof(Slot));
      Slot& slabs = pipeline_.ring[write.slot];
      load_slab<SharersOfA>(slabs.a, a, corner.top, step * BK, full);
#pragma unroll
      for (int i = 0; i < PRODUCTS; ++i) {
        load_slab<SharersOfB>(slabs.b[i], i ? *up : b, corner.left, step * BK, full, b_once);
      }
    }
  }

  // The producer loads a tile of a matrix like C, with a slot for each warpgroup's columns.
  __device__ void fill_with_tile(Ring<STAGES>& write, const TensorMap& x, Corner corner) {
    for (int left = corner.left; left < corner.left + BN; left += 64, write.advance()) {
      Mbarrier& full = claim(write, sizeof(SlabOfA));
      tma_load(&pipeline_.ring[write.slot].a, x, corner.top, left, full);
    }
  }

  // A consumer passes those slots, and gives its own to `use`.
  __device__ void read_tile(Ring<STAGES>& read, int warp, auto use) {
#pragma unroll 1
    for (int warpgroup = 0; warpgroup < WARPS / 4; ++warpgroup, read.advance()) {
      pipeline_.full[read.slot].wait(read.phase);
      if (warpgroup == warp / 4) use(pipeline_.ring[read.slot].a);
      fence_for_tma();  // which overwrites what was just read
      __syncwarp();
      release(read.slot);
    }
  }

  // A consumer starts a step, and releases the slot of the one before.
  __device__ void multiply_step(Ring<STAGES>& read, int& previous_slot, Accumulators& acc, int step,
                                int warp) {
    pipeline_.full[read.slot].wait(read.phase);
    const Slot& slabs = pipeline_.ring[read.slot];
#pragma unroll
    for (int i = 0; i < PRODUCTS; ++i) multiply_product(acc[i], slabs.a, slabs.b[i], warp, step);
    wgmma_wait<PRODUCTS>();
    if (step > 0) release(previous_slot);
    previous_slot = read.slot;
    read.advance();
  }

  // A consumer accumulates the next `steps` slots, at least one.
  __device__ void multiply(Ring<STAGES>& read, Accumulators& acc, int steps, int warp) {
    int previous_slot = 0;
    for (int step = 0; step < steps; ++step) multiply_step(read, previous_slot, acc, step, warp);
    wgmma_finish(acc[0]);
    release(previous_slot);
  }

  __device__ void release(int slot) { release_in_cluster(pipeline_.empty[slot]); }

 protected:
  __device__ Mbarrier& claim(Ring<STAGES> write, unsigned bytes) {
    pipeline_.empty[write.slot].wait(write.phase ^ 1);
    pipeline_.full[write.slot].arrive_and_expect(bytes);
    return pipeline_.full[write.slot];
  }

  __device__ static void multiply_product(auto& acc, auto& a, auto& b, int warp, int step) {
    if constexpr (B_IN_REGISTERS) {
      Tf32Fragments(b, warp).multiply(acc, a, step == 0);
    } else if constexpr (SWAPPED) {
      multiply_slabs(acc, b, a, warp / 4, step == 0);
    } else {
      multiply_slabs(acc, a, b, warp / 4, step == 0);
    }
  }

  PipelineOf<Slot> pipeline_;
};
