// The two roles of the persistent stage, for the stages that change what they do.
#pragma once

#include "pipeline.cuh"
#include "tma_epilogue.cuh"

struct Shared {
  TmaEpilogue epilogues[WARPS];
  Pipeline pipeline;
};
DECLARE_SHARED_MEMORY(Shared);

// One thread calls `produce` with the pipeline. Each consumer warp calls `consume` with that, its
// epilogue and its number.
__device__ __forceinline__ void take_roles(auto produce, auto consume) {
  Shared& shared = shared_memory<Shared>();
  const int warp = warp_index();
  shared.pipeline.init();
  if (warp >= WARPS) {
    shrink_registers_to<PRODUCER_REGISTERS>();
    if (is_producer(warp)) produce(shared.pipeline);
  } else {
    grow_registers_to<CONSUMER_REGISTERS>();
    consume(shared.pipeline, shared.epilogues[warp], warp);
    shared.epilogues[warp].drain();
  }
}
