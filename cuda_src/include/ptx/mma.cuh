// The tensor-core instructions of one warp, and moves between its fragments and shared memory.
#pragma once

#include "ptx/type_name.cuh"

// Loads four 8 x 8 blocks. Lanes 8i to 8i + 7 give the addresses of the rows of block i.
__device__ inline void ldmatrix(unsigned (&blocks)[4], unsigned row_address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(blocks[0]), "=r"(blocks[1]), "=r"(blocks[2]), "=r"(blocks[3])
               : "r"(row_address));
}

// The same, transposing each block.
__device__ inline void ldmatrix_transposed(unsigned (&blocks)[4], unsigned row_address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(blocks[0]), "=r"(blocks[1]), "=r"(blocks[2]), "=r"(blocks[3])
               : "r"(row_address));
}

// The reverse of ldmatrix. sm_90 and later.
__device__ inline void stmatrix(unsigned row_address, const unsigned (&blocks)[4]) {
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row_address),
      "r"(blocks[0]), "r"(blocks[1]), "r"(blocks[2]), "r"(blocks[3])
      : "memory");
}

// The same, transposing each block.
__device__ inline void stmatrix_transposed(unsigned row_address, const unsigned (&blocks)[4]) {
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row_address),
      "r"(blocks[0]), "r"(blocks[1]), "r"(blocks[2]), "r"(blocks[3])
      : "memory");
}

// acc (16 x 8, four floats a lane) += a (16 x 16) @ b (16 x 8).
template <class T>
__device__ void mma_sync(float* acc, const unsigned* a, const unsigned* b) {
#if __CUDA_ARCH__ < 800
  // Turing takes 8 of K at a time, and only fp16.
  for (int half = 0; half < 2; ++half) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.%7.%7.f32 "
        "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])
        : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(b[half]), "C"(PtxType<T>::name));
  }
#else
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.%10.%10.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "C"(PtxType<T>::name));
#endif
}

// acc (16 x 8) += a (16 x 8) @ b (8 x 8), in TF32. sm_80 and later.
__device__ inline void mma_sync_tf32(float* acc, const unsigned* a, unsigned b0, unsigned b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// acc (16 x 8) += a (16 x 32) @ b (32 x 8), in FP8. sm_89 and later.
template <class A, class B>
__device__ void mma_sync_fp8(float* acc, const unsigned* a, const unsigned* b) {
  asm volatile(
      "mma.sync.aligned.m16n8k32.row.col.f32.%10.%11.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "C"(PtxType<A>::name),
        "C"(PtxType<B>::name));
}

// By themselves the tensor cores would truncate, which shrinks every product.
__device__ inline unsigned round_to_tf32(unsigned bits) {
#if __CUDA_ARCH__ < 900
  asm("cvt.rna.tf32.f32 %0, %0;" : "+r"(bits));
#else
  asm("cvt.rn.tf32.f32 %0, %0;" : "+r"(bits));  // one instruction instead of several
#endif
  return bits;
}

// Rounds two neighbours in a row into one register of a 16-bit fragment.
template <class T>
__device__ unsigned pack(float left, float right) {
  unsigned packed;
#if __CUDA_ARCH__ < 800
  reinterpret_cast<__half2&>(packed) = __floats2half2_rn(left, right);
#else
  asm("cvt.rn.%3x2.f32 %0, %1, %2;" : "=r"(packed) : "f"(right), "f"(left), "C"(PtxType<T>::name));
#endif
  return packed;
}

// The same for FP8, where what is too large becomes the largest finite number. sm_89 and later.
template <class T>
__device__ unsigned short pack_fp8(float left, float right) {
  unsigned short packed;
  asm("cvt.rn.satfinite.%3x2.f32 %0, %1, %2;"
      : "=h"(packed)
      : "f"(right), "f"(left), "C"(PtxType<T>::name));
  return packed;
}
