// elect.sync: picks one lane of a warp. sm_90 and later.
#pragma once

// Unlike a test of the lane's number, this tells the compiler that only one thread goes on, so it
// puts no loop over the lanes around a TMA instruction. The whole warp must call.
__device__ inline bool is_elected() {
  int elected;
  asm volatile(
      "{\n"
      "  .reg .pred elected;\n"
      "  elect.sync _|elected, ~0;\n"
      "  selp.b32 %0, 1, 0, elected;\n"
      "}"
      : "=r"(elected));
  return elected;
}
