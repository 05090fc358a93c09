// setmaxnreg: warpgroups of one block trade registers. All four warps must call. sm_90a.
#pragma once

template <int PER_THREAD>
__device__ void shrink_registers_to() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(PER_THREAD));
}

// Blocks until other warpgroups have given up enough.
template <int PER_THREAD>
__device__ void grow_registers_to() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(PER_THREAD));
}
