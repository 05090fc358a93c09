// A flag in global memory, with which one block tells another that its writes are ready.
#pragma once

__device__ inline void raise_flag(int* flag) {
  asm volatile("st.release.gpu.global.b32 [%0], 1;" ::"l"(flag) : "memory");
}

__device__ inline void wait_for_flag(const int* flag) {
  int raised;
  do {
    asm volatile("ld.acquire.gpu.global.b32 %0, [%1];" : "=r"(raised) : "l"(flag) : "memory");
  } while (!raised);
}
