// mbarrier: a barrier in shared memory on which arriving and waiting are separate. A phase
// completes when the set number of threads, and all the bytes they announced, have arrived.
#pragma once

#include "shared_memory.cuh"

class Mbarrier {
 public:
  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals)
                 : "memory");
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  __device__ void arrive_and_expect(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()),
                 "r"(bytes)
                 : "memory");
  }

  // Arrives once all of this thread's cp.async so far have landed.
  __device__ void arrive_after_cp_async() {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(address())
                 : "memory");
  }

  // Waits until the phase of this parity has completed. On a new barrier, phase 1 counts as done.
  __device__ void wait(int phase) {
    asm volatile(
        "{\n"
        "  .reg .pred done;\n"
        "retry:\n"
        "  mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "  @!done bra retry;\n"
        "}" ::"r"(address()),
        "r"(phase)
        : "memory");
  }

  __device__ unsigned address() const { return shared_address(&state_); }

 private:
  unsigned long long state_;
};
