// One thread's share of a step's 16-bit slabs, in registers on their way to shared memory.
#pragma once

#include "vector_access.cuh"
#include "warp_mma.cuh"

struct FetchedStep {
  FetchedSlab<In, BM, BK> a;
  FetchedSlab<In, B_ROWS, B_COLS> b;

  __device__ FetchedStep(const Matrix<const In>& a_matrix, const Matrix<const In>& b_matrix,
                         int top, int left, int k)
      : a(a_matrix, top, k), b(b_matrix, B_TRANSPOSED ? left : k, B_TRANSPOSED ? k : left) {}

  template <class Slabs>
  __device__ void store_to(Slabs& slabs) const {
    a.store_to(slabs.a);
    b.store_to(slabs.b);
  }
};
