// PDL with a choice of when the next kernel may start. The later that is, the more SMs are free at
// once, and the more of its blocks land in order, so that neighbours share a GPC.
#pragma once

enum Trigger { AT_START = 1, AFTER_MAIN_LOOP, AT_EXIT };

template <Trigger NOW>
__device__ void let_next_kernel_start() {
  if constexpr (CONFIG_DEPENDENT_LAUNCH && CONFIG_TRIGGER == NOW) {
    asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
  }
}

// In place of await_earlier_kernels.
__device__ inline void await_dependencies() {
  if constexpr (CONFIG_DEPENDENT_LAUNCH) asm volatile("griddepcontrol.wait;" ::: "memory");
  let_next_kernel_start<AT_START>();
}
