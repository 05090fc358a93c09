// The ring of slots between a producer warpgroup and its consumers, with two mbarriers for each.
#pragma once

#include "hopper_slabs.cuh"
#include "ptx/elect.cuh"
#include "ptx/setmaxnreg.cuh"
#include "ring.cuh"

// Registers move between whole warpgroups, so the producer is one although a single thread works.
constexpr int PRODUCER_REGISTERS = WARPS <= 8 ? 40 : 32;
constexpr int CONSUMER_REGISTERS = WARPS <= 8 ? 232 : WARPS == 12 ? 160 : 96;

static_assert(STAGES >= 2, "the pipeline needs at least 2 stages");

__device__ inline bool is_producer(int warp) { return warp == WARPS && is_elected(); }

template <class Slot>
struct PipelineOf {
  Slot ring[STAGES];
  Mbarrier full[STAGES];   // the TMA has filled the slot
  Mbarrier empty[STAGES];  // every consumer warp is done with it

  // Called by the whole block.
  __device__ void init(int consumer_warps = WARPS) {
    if (threadIdx.x == THREADS + WARP_SIZE) {  // of a warp that has nothing else to do
      for (Mbarrier& barrier : full) barrier.init(1);
      for (Mbarrier& barrier : empty) barrier.init(consumer_warps);
      fence_for_tma();
    }
    __syncthreads();  // nobody may use a barrier before it is set up
  }

  // Called by each consumer warp, once its wgmmas on the slot are complete.
  __device__ void release(int slot) {
    if (threadIdx.x % WARP_SIZE == 0) empty[slot].arrive();
  }

  // The loops of the warp-specialized stage, for the stages after it. The producer loads steps
  // [begin, end) of a tile.
  __device__ void fill(Ring<STAGES>& write, const auto& a, const auto& b, Tile tile, int begin,
                       int end) {
    for (int step = begin; step < end; ++step, write.advance()) {
      empty[write.slot].wait(write.phase ^ 1);
      ring[write.slot].load(a, b, tile, step, full[write.slot]);
    }
  }

  // A consumer accumulates the next `steps` slots, at least one.
  __device__ void multiply(Ring<STAGES>& read, auto& acc, int steps, int warp) {
    int previous_slot = 0;
    for (int step = 0; step < steps; ++step, read.advance()) {
      full[read.slot].wait(read.phase);
      ring[read.slot].multiply(acc, warp / 4, step == 0);
      wgmma_wait<1>();
      if (step > 0) release(previous_slot);
      previous_slot = read.slot;
    }
    wgmma_finish(acc);
    release(previous_slot);  // the next tile can use it during the epilogue
  }
};

using Pipeline = PipelineOf<Slabs>;
