// Programmatic dependent launch (PDL): a kernel starts, and runs its prologue, while the one before
// it in the stream is still running. sm_90 and later.
#pragma once

// A thread must call before it touches global memory, and must not use __ldg, which the compiler
// may move to before the call. Then the next kernel may start in turn.
__device__ inline void await_earlier_kernels() {
  if constexpr (CONFIG_DEPENDENT_LAUNCH) {
    asm volatile("griddepcontrol.wait;\ngriddepcontrol.launch_dependents;" ::: "memory");
  }
}
