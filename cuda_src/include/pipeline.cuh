// The ring of slots between a producer warpgroup and its consumers, with two barriers for each.
#pragma once

#include "hopper_slabs.cuh"
#include "ptx/setmaxnreg.cuh"
#include "ring.cuh"

// Registers move between whole warpgroups, so the producer is one although a single thread works.
constexpr int THREADS = WARPS * WARP_SIZE + WARPGROUP_SIZE;
constexpr int PRODUCER_REGISTERS = 40;
constexpr int CONSUMER_REGISTERS = 232;

static_assert(WARPS == 8, "the register split is for two consumer warpgroups: WARPS must be 8");
static_assert(STAGES >= 2, "the pipeline needs at least 2 stages");

struct Pipeline {
  Slabs ring[STAGES];
  Mbarrier full[STAGES];   // the TMA has filled the slot
  Mbarrier empty[STAGES];  // every consumer warp is done with it

  // Called by the whole block.
  __device__ void init() {
    if (threadIdx.x == 0) {
      for (Mbarrier& barrier : full) barrier.init(1);
      for (Mbarrier& barrier : empty) barrier.init(WARPS);
      fence_for_tma();
    }
    __syncthreads();  // nobody may use a barrier before it is set up
  }

  // Called by each consumer warp, once its wgmmas on the slot are complete.
  __device__ void release(int slot) {
    if (threadIdx.x % WARP_SIZE == 0) empty[slot].arrive();
  }
};
