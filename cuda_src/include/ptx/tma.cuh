// The Tensor Memory Accelerator: one thread asks, and it copies a whole box of a matrix, swizzles
// it, and minds the edges. sm_90 and later.
#pragma once

#include "ptx/mbarrier.cuh"
#include "shared_memory.cuh"

// A CUtensorMap, encoded by the host. It must be a __grid_constant__ parameter.
struct alignas(64) TensorMap {
  unsigned char opaque[128];
};

// Fetches the map itself, so that the first copy need not wait for it.
__device__ inline void prefetch(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// Loads the box whose corner is (row, col), and reports its bytes to `landed`.
__device__ inline void tma_load(void* shared, const TensorMap& map, int row, int col,
                                Mbarrier& landed) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(shared)),
      "l"(&map), "r"(col), "r"(row), "r"(landed.address())
      : "memory");
}

// The same, for data that nobody reads again, and that the L2 should therefore give up first.
__device__ inline void tma_load_once(void* shared, const TensorMap& map, int row, int col,
                                     Mbarrier& landed) {
  asm volatile(
      "{\n"
      "  .reg .b64 policy;\n"
      "  createpolicy.fractional.L2::evict_first.b64 policy;\n"
      "  cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      "  [%0], [%1, {%2, %3}], [%4], policy;\n"
      "}" ::"r"(shared_address(shared)),
      "l"(&map), "r"(col), "r"(row), "r"(landed.address())
      : "memory");
}

// Stores a box, as a group of its own.
__device__ inline void tma_store(const TensorMap& map, int row, int col, const void* shared) {
  asm volatile(
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];\n"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(col), "r"(row), "r"(shared_address(shared))
      : "memory");
}

// An empty group, which keeps a count of groups in step with the buffers.
__device__ inline void tma_store_nothing() { asm volatile("cp.async.bulk.commit_group;"); }

// Waits until all but this thread's newest PENDING stores are done reading shared memory.
template <int PENDING>
__device__ void tma_store_wait() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

// Makes this thread's ordinary writes to shared memory visible to the TMA.
__device__ inline void fence_for_tma() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}
