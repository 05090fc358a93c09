// wgmma: four warps multiply 64 x 16 by 16 x N straight from shared memory, asynchronously. sm_90a.
#pragma once

#include "ptx/type_name.cuh"
#include "ptx/wgmma_operands.cuh"

// Describes to wgmma an operand in 128-byte swizzled rows.
class WgmmaOperand {
 public:
  // `box_bytes` leads to the next 64 columns of an operand whose rows run along M or N.
  __device__ explicit WgmmaOperand(unsigned address, unsigned box_bytes)
      : low_(field(address) | field(box_bytes) << 16) {}

  __device__ WgmmaOperand advanced(unsigned bytes) const {
    WgmmaOperand moved = *this;
    moved.low_ += field(bytes);
    return moved;
  }

  __device__ unsigned long long bits() const {
    const unsigned long long eight_rows = field(8 * 128), swizzle_128_bytes = 1;
    return low_ | eight_rows << 32 | swizzle_128_bytes << 62;
  }

 private:
  __device__ static constexpr unsigned field(unsigned bytes) { return (bytes & 0x3FFFF) >> 4; }

  unsigned low_;
};

// Called once, before the first wgmma. CUDA 12's ptxas serializes every wgmma on accumulators that
// were never written, even if the first overwrites them. A plain `= {}` would sink into the loop's
// branches, with the same effect.
template <int COUNT>
__device__ void wgmma_prepare(float (&acc)[COUNT]) {
#if __CUDACC_VER_MAJOR__ < 13
#pragma unroll
  for (int i = 0; i < COUNT; ++i) asm volatile("mov.f32 %0, 0f00000000;" : "=f"(acc[i]));
#endif
}

// Orders earlier accesses to the accumulators before the wgmmas that follow.
__device__ inline void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

// Closes a group of wgmmas.
__device__ inline void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for all but the newest PENDING groups.
template <int PENDING>
__device__ void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Waits for every group, and stops the compiler from reading the results any earlier.
template <int COUNT>
__device__ void wgmma_finish(float (&acc)[COUNT]) {
  wgmma_wait<0>();
#pragma unroll
  for (float& value : acc) asm volatile("" : "+f"(value)::"memory");
}

// What follows the operands: the signs of A and of B, and whether their rows run along M or N.
template <class T, bool A_ALONG_M, bool B_ALONG_N>
struct WgmmaOptions {
  static_assert(sizeof(T) == 2, "wgmma transposes only 16-bit operands");
  static constexpr char text[] = {'1', ',', '1', ',', '0' + A_ALONG_M, ',', '0' + B_ALONG_N, 0};
};

template <>
struct WgmmaOptions<float, false, false> {
  static constexpr char text[] = "1,1";
};

// Operand COUNT is the first after the accumulators, and the last four arguments are the others.
// clang-format off
#define WGMMA(N, COUNT, B, ACCUMULATE, TYPES, OPTIONS)                                \
  if constexpr (REGISTERS == COUNT)                                                   \
    asm volatile(                                                                     \
        "{\n"                                                                         \
        "  .reg .pred accumulate;\n"                                                  \
        "  setp.ne.b32 accumulate, %" #ACCUMULATE ", 0;\n"                            \
        "  wgmma.mma_async.sync.aligned.m64n" #N "%" #TYPES                           \
        "  {" WGMMA_NAMES_##COUNT "}, %" #COUNT ", %" #B ", accumulate, %" #OPTIONS   \
        ";\n}"                                                                        \
        : WGMMA_ACC_##COUNT                                                           \
        : "l"(a.bits()), "l"(b.bits()), "r"(int(accumulate)), "C"(PtxType<T>::wgmma), \
          "C"(WgmmaOptions<T, A_ROWS_ALONG_M, B_ROWS_ALONG_N>::text))
// clang-format on

// acc = a @ b, plus acc if `accumulate`. N is twice REGISTERS.
template <class T, bool A_ROWS_ALONG_M, bool B_ROWS_ALONG_N, int REGISTERS>
__device__ void wgmma(float (&acc)[REGISTERS], WgmmaOperand a, WgmmaOperand b, bool accumulate) {
  static_assert(REGISTERS % 8 == 0 && REGISTERS <= 128, "wgmma's N must be 16, 32, ... or 256");
  WGMMA(16, 8, 9, 10, 11, 12);
  WGMMA(32, 16, 17, 18, 19, 20);
  WGMMA(48, 24, 25, 26, 27, 28);
  WGMMA(64, 32, 33, 34, 35, 36);
  WGMMA(80, 40, 41, 42, 43, 44);
  WGMMA(96, 48, 49, 50, 51, 52);
  WGMMA(112, 56, 57, 58, 59, 60);
  WGMMA(128, 64, 65, 66, 67, 68);
  WGMMA(144, 72, 73, 74, 75, 76);
  WGMMA(160, 80, 81, 82, 83, 84);
  WGMMA(176, 88, 89, 90, 91, 92);
  WGMMA(192, 96, 97, 98, 99, 100);
  WGMMA(208, 104, 105, 106, 107, 108);
  WGMMA(224, 112, 113, 114, 115, 116);
  WGMMA(240, 120, 121, 122, 123, 124);
  WGMMA(256, 128, 129, 130, 131, 132);
}
