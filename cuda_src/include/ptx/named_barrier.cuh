// bar.sync with a name: a barrier for some of a block's warps.
#pragma once

// Waits until THREADS threads have called with this `id`, from 1 to 15. __syncthreads() is 0.
template <int THREADS>
__device__ void named_barrier(int id) {
  asm volatile("bar.sync %0, %1;" ::"r"(id), "n"(THREADS) : "memory");
}

// Counts toward that barrier, but does not wait.
template <int THREADS>
__device__ void arrive_at_named_barrier(int id) {
  asm volatile("bar.arrive %0, %1;" ::"r"(id), "n"(THREADS) : "memory");
}
