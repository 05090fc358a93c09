// Asks for a cache line that will be read later.
#pragma once

__device__ inline void prefetch_line(const void* global) {
  asm volatile("prefetch.global.L1 [%0];" ::"l"(global));
}
