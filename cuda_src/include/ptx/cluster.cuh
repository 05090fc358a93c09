// Clusters: blocks that run at the same time on neighbouring SMs, and can reach each other's
// shared memory. sm_90 and later.
#pragma once

#include "ptx/tma.cuh"

// Every thread of every block in the cluster must call.
__device__ inline void cluster_sync() {
  asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory");
}

// The same, but quicker: it publishes only the writes that a fence below has covered.
__device__ inline void cluster_meet() {
  asm volatile("barrier.cluster.arrive.relaxed;\nbarrier.cluster.wait;" ::: "memory");
}

// Makes this thread's writes to its own block's shared memory visible at the next barrier.
__device__ inline void fence_shared_for_cluster() {
#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 8  // has only the fence for all memory
  asm volatile("fence.acq_rel.cluster;" ::: "memory");
#else
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
#endif
}

// Reads the twin of `local` in the block of this rank.
__device__ inline float4 load_from_block(const float* local, int rank) {
  float4 v;
  asm volatile(
      "{\n"
      "  .reg .b32 remote;\n"
      "  mapa.shared::cluster.u32 remote, %4, %5;\n"
      "  ld.shared::cluster.v4.f32 {%0, %1, %2, %3}, [remote];\n"
      "}"
      : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
      : "r"(shared_address(local)), "r"(rank)
      : "memory");
  return v;
}

// Makes the mbarriers that this thread set up visible to the cluster, at the next barrier.
__device__ inline void fence_barriers_for_cluster() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

// Arrives at the twin of `barrier` in the block of this rank.
__device__ inline void arrive_in_block(const Mbarrier& barrier, int rank) {
  asm volatile(
      "{\n"
      "  .reg .b32 remote;\n"
      "  mapa.shared::cluster.u32 remote, %0, %1;\n"
      "  mbarrier.arrive.shared::cluster.b64 _, [remote];\n"
      "}" ::"r"(barrier.address()),
      "r"(rank)
      : "memory");
}

// Like tma_load, but one read lands at this address, and reports to this barrier, in every block
// whose rank has its bit set.
__device__ inline void tma_multicast(unsigned shared, const TensorMap& map, int row, int col,
                                     Mbarrier& landed, unsigned short ranks) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(shared),
      "l"(&map), "r"(col), "r"(row), "r"(landed.address()), "h"(ranks)
      : "memory");
}
