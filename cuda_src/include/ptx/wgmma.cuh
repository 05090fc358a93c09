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

template <class T>
  requires(sizeof(T) != 2)
struct WgmmaOptions<T, false, false> {
  static constexpr char text[] = "1,1";
};

// clang-format off
#define WGMMA(N, COUNT, B, ACCUMULATE, TYPES, OPTIONS, ...)                           \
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
          "C"(WgmmaOptions<T, A_ROWS_ALONG_M, B_ROWS_ALONG_N>::text));

#define WGMMA_FROM_REGISTERS(N, COUNT, A1, A2, A3, B, ACCUMULATE)                     \
  if constexpr (REGISTERS == COUNT)                                                   \
    asm volatile(                                                                     \
        "{\n"                                                                         \
        "  .reg .pred accumulate;\n"                                                  \
        "  setp.ne.b32 accumulate, %" #ACCUMULATE ", 0;\n"                            \
        "  wgmma.mma_async.sync.aligned.m64n" #N "k8.f32.tf32.tf32"                   \
        "  {" WGMMA_NAMES_##COUNT "}, {%" #COUNT ", %" #A1 ", %" #A2 ", %" #A3 "},"   \
        "  %" #B ", accumulate, 1, 1;\n}"                                             \
        : WGMMA_ACC_##COUNT                                                           \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.bits()), "r"(int(accumulate)));
// clang-format on

// acc = a @ b, plus acc if `accumulate`. N is twice REGISTERS.
template <class T, bool A_ROWS_ALONG_M, bool B_ROWS_ALONG_N, int REGISTERS>
__device__ void wgmma(float (&acc)[REGISTERS], WgmmaOperand a, WgmmaOperand b, bool accumulate) {
  static_assert(REGISTERS % 4 == 0 && REGISTERS <= 128, "wgmma's N must be 8, 16, ... or 256");
  WGMMA_FOR_EACH_N(WGMMA)
}

// The same in TF32, with `a` in registers, laid out in each warp as for mma.sync. They must not
// change until it is complete.
template <int REGISTERS>
__device__ void wgmma_tf32(float (&acc)[REGISTERS], const unsigned (&a)[4], WgmmaOperand b,
                           bool accumulate) {
  WGMMA_FOR_EACH_N(WGMMA_FROM_REGISTERS)
}
