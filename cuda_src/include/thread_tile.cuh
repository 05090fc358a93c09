// A thread's TM x TN accumulators, for the stages that read shared memory four floats at a time.
#pragma once

#include "vector_access.cuh"

// They lie in 4 x 4 blocks, DOWN rows and ACROSS columns apart, with other threads' blocks in
// between. Neighbouring threads therefore read neighbouring 16 bytes, and no bank is asked twice.
template <int TM, int TN, int DOWN, int ACROSS>
struct ThreadTile {
  static_assert(TM % 4 == 0 && TN % 4 == 0 && TM * TN > 0,
                "a thread tile must be made of 4 x 4 blocks");

  // The factors for one k, from the thread's first row of A and first column of B.
  struct Factors {
    alignas(16) float a[TM];
    alignas(16) float b[TN];

    __device__ void load(const float* a_first, const float* b_first) {
#pragma unroll
      for (int i = 0; i < TM / 4; ++i) copy_four(&a[4 * i], a_first + i * DOWN);
#pragma unroll
      for (int j = 0; j < TN / 4; ++j) copy_four(&b[4 * j], b_first + j * ACROSS);
    }
  };

  float acc[TM][TN] = {};

  // In a zigzag, each multiply-add shares a factor with the one before. That factor is then not
  // read again, and the two banks of the register file can deliver the other two operands at once.
  __device__ void add_outer_product(const Factors& factors) {
#pragma unroll
    for (int n = 0; n < TM * TN; ++n) {
      const int j = n / TM, i = j % 2 ? TM - 1 - n % TM : n % TM;
      acc[i][j] += factors.a[i] * factors.b[j];
    }
  }

  __device__ void store(const Matrix<float>& c, int top, int left) const {
#pragma unroll
    for (int i = 0; i < TM; ++i) {
#pragma unroll
      for (int j = 0; j < TN; j += 4) {
        const uint4 four = {bits(i, j), bits(i, j + 1), bits(i, j + 2), bits(i, j + 3)};
        store_vector(c, top + i / 4 * DOWN + i % 4, left + j / 4 * ACROSS, four);
      }
    }
  }

 private:
  // A vector store needs four consecutive registers. Adding zero makes a copy for that, which
  // leaves the compiler free to keep each value in the register bank that suits the main loop.
  __device__ unsigned bits(int i, int j) const { return __float_as_uint(acc[i][j] + 0.0f); }
};
