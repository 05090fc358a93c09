// wgmma: four warps multiply 64 x 16 by 16 x N straight from shared memory, asynchronously. sm_90a.
#pragma once

#include "ptx/type_name.cuh"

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

// Inline PTX has no arrays, so each accumulator must be named.
// clang-format off
#define WGMMA_NAMES_32 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15" \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define WGMMA_NAMES_64 WGMMA_NAMES_32 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47" \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define WGMMA_NAMES_128 WGMMA_NAMES_64 \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79" \
  ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95" \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
  ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define WGMMA_ACC_4(i) "+f"(acc[i]), "+f"(acc[i + 1]), "+f"(acc[i + 2]), "+f"(acc[i + 3])
#define WGMMA_ACC_16(i) WGMMA_ACC_4(i), WGMMA_ACC_4(i + 4), WGMMA_ACC_4(i + 8), WGMMA_ACC_4(i + 12)
#define WGMMA_ACC_32(i) WGMMA_ACC_16(i), WGMMA_ACC_16(i + 16)
#define WGMMA_ACC_64(i) WGMMA_ACC_32(i), WGMMA_ACC_32(i + 32)
#define WGMMA_ACC_128(i) WGMMA_ACC_64(i), WGMMA_ACC_64(i + 64)

// The last six arguments are the numbers of the operands that follow the accumulators.
#define WGMMA(N, COUNT, A, B, ACCUMULATE, TYPE, A_ALONG_M, B_ALONG_N)              \
  asm volatile(                                                                    \
      "{\n"                                                                        \
      "  .reg .pred accumulate;\n"                                                 \
      "  setp.ne.b32 accumulate, %" #ACCUMULATE ", 0;\n"                           \
      "  wgmma.mma_async.sync.aligned.m64n" #N "k16.f32.%" #TYPE ".%" #TYPE        \
      "  {" WGMMA_NAMES_##COUNT "}, %" #A ", %" #B ", accumulate, 1, 1, "          \
      "  %" #A_ALONG_M ", %" #B_ALONG_N ";\n}"                                     \
      : WGMMA_ACC_##COUNT(0)                                                       \
      : "l"(a.bits()), "l"(b.bits()), "r"(int(accumulate)), "C"(PtxType<T>::name), \
        "n"(int(A_ROWS_ALONG_M)), "n"(int(B_ROWS_ALONG_N)))
// clang-format on

// acc = a @ b, plus acc if `accumulate`. N is twice COUNT.
template <class T, bool A_ROWS_ALONG_M, bool B_ROWS_ALONG_N, int COUNT>
__device__ void wgmma(float (&acc)[COUNT], WgmmaOperand a, WgmmaOperand b, bool accumulate) {
  static_assert(COUNT == 32 || COUNT == 64 || COUNT == 128, "BN must be 64, 128 or 256");
  if constexpr (COUNT == 32) WGMMA(64, 32, 32, 33, 34, 35, 36, 37);
  if constexpr (COUNT == 64) WGMMA(128, 64, 64, 65, 66, 67, 68, 69);
  if constexpr (COUNT == 128) WGMMA(256, 128, 128, 129, 130, 131, 132, 133);
}
