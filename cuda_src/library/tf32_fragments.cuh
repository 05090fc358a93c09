// wgmma transposes only 16-bit operands. But its first operand may come from registers, so a
// swapped tile can take a row-major fp32 B, which each warp transposes as it loads.
#pragma once

#include "hopper_slabs.cuh"

// A warp's 16 columns of one slab of B.
class Tf32Fragments {
 public:
  // Odd lanes load their two values of K in the other order, so that no two lanes share a bank.
  __device__ Tf32Fragments(const auto& b, unsigned warp) {
    const unsigned lane = threadIdx.x % WARP_SIZE, col = warp % 2 * 16 + lane / 4;
    const auto& box = b.boxes[warp / 2];
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      const int k = lane % 4 + (n / 2 ^ lane) % 2 * 4;
      const float* first = &box.elements[box.index(k, col + n % 2 * 8)];
#pragma unroll
      for (int i = 0; i < BK / 8; ++i) loaded_[i][n] = __float_as_uint(first[i * 8 * BOX_COLS]);
    }
  }

  // Waits for the step before, whose registers it takes, and starts this one.
  __device__ void multiply(auto& acc, const auto& a, bool first_step) const {
    unsigned fragments[BK / 8][4];
    wgmma_wait<0>();
#pragma unroll
    for (int n = 0; n < BK / 2; ++n) {
      unsigned& fragment = fragments[n / 4][n % 4];
      fragment = threadIdx.x % 2 ? loaded_[n / 4][n % 4 ^ 2] : loaded_[n / 4][n % 4];
      asm volatile("" : "+r"(fragment));  // between the wait and the fence
    }
    wgmma_fence();
#pragma unroll
    for (int i = 0; i < BK / 8; ++i) {
      wgmma_tf32(acc, fragments[i], a.operand(0, 8 * i), i > 0 || !first_step);
    }
    wgmma_commit();
  }

 private:
  unsigned loaded_[BK / 8][4];
};
