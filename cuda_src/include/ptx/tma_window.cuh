// The TMA's copies for one matrix of many, through a map of five dimensions.
#pragma once

#include "ptx/tma.cuh"

// The matrix starts at row `top` of the map, at these indices in the others, outermost first.
struct Window {
  const TensorMap* map;
  int outer[3];
  int top;
  bool evict_first;  // for stores: the L2 should give these lines up first
};

#define WINDOW_OPERANDS \
  "l"(x.map), "r"(col), "r"(x.top + row), "r"(x.outer[2]), "r"(x.outer[1]), "r"(x.outer[0])
#define WINDOW_LOAD "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"

// These are as for a whole map.
__device__ inline void tma_load(void* shared, const Window& x, int row, int col, Mbarrier& landed) {
  asm volatile(WINDOW_LOAD " [%6], [%0, {%1, %2, %3, %4, %5}], [%7];" ::WINDOW_OPERANDS,
               "r"(shared_address(shared)), "r"(landed.address())
               : "memory");
}

__device__ inline void tma_load_once(void* shared, const Window& x, int row, int col,
                                     Mbarrier& landed) {
  asm volatile(
      "{\n"
      "  .reg .b64 policy;\n"
      "  createpolicy.fractional.L2::evict_first.b64 policy;\n" WINDOW_LOAD
      ".L2::cache_hint [%6], [%0, {%1, %2, %3, %4, %5}], [%7], policy;\n"
      "}" ::WINDOW_OPERANDS,
      "r"(shared_address(shared)), "r"(landed.address())
      : "memory");
}

__device__ inline void tma_multicast(unsigned shared, const Window& x, int row, int col,
                                     Mbarrier& landed, unsigned short ranks) {
  asm volatile(WINDOW_LOAD
               ".multicast::cluster [%6], [%0, {%1, %2, %3, %4, %5}], [%7], %8;" ::WINDOW_OPERANDS,
               "r"(shared), "r"(landed.address()), "h"(ranks)
               : "memory");
}

__device__ inline void tma_store(const Window& x, int row, int col, const void* shared) {
  unsigned long long policy;
  if (x.evict_first) {
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
  } else {
    asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(policy));
  }
  asm volatile(
      "cp.async.bulk.tensor.5d.global.shared::cta.bulk_group.L2::cache_hint"
      " [%0, {%1, %2, %3, %4, %5}], [%6], %7;\n"
      "cp.async.bulk.commit_group;" ::WINDOW_OPERANDS,
      "r"(shared_address(shared)), "l"(policy)
      : "memory");
}
