// Moving a matrix 16 bytes at a time, and element by element where an edge or misalignment forbids.
#pragma once

#include "arithmetic.cuh"
#include "config.cuh"
#include "matrix.cuh"

template <class T>
constexpr int VECTOR = 16 / sizeof(T);

__device__ inline void copy_four(float* to, const float* from) {
  *reinterpret_cast<float4*>(to) = *reinterpret_cast<const float4*>(from);
}

// Elements past the edge become zeros, which add nothing to a sum.
template <class T>
__device__ uint4 read_elements(const Matrix<const T>& from, int row, int col) {
  alignas(16) T elements[VECTOR<T>];
#pragma unroll
  for (int i = 0; i < VECTOR<T>; ++i) {
    elements[i] = from.contains(row, col + i) ? from.at(row, col)[i] : T{};
  }
  return reinterpret_cast<const uint4&>(elements);
}

// Not inlined, or this rare path would take registers from the main loops.
template <class T>
__device__ __noinline__ uint4 gather_vector(Matrix<const T> from, int row, int col) {
  return read_elements(from, row, col);
}

template <class T>
__device__ uint4 load_vector(const Matrix<const T>& from, int row, int col) {
  const bool is_whole = from.has_aligned_rows() && from.contains(row, col + VECTOR<T> - 1);
  return is_whole ? *reinterpret_cast<const uint4*>(from.at(row, col))
                  : gather_vector(from, row, col);
}

template <class T>
__device__ void store_vector(const Matrix<T>& to, int row, int col, uint4 vector) {
  if (to.has_aligned_rows() && to.contains(row, col + VECTOR<T> - 1)) {
    *reinterpret_cast<uint4*>(to.at(row, col)) = vector;
  } else {
#pragma unroll
    for (int i = 0; i < VECTOR<T>; ++i) {
      if (to.contains(row, col + i)) to.at(row, col)[i] = reinterpret_cast<const T*>(&vector)[i];
    }
  }
}

struct Position {
  int row, col;
};

// For kernels in which each thread of the grid takes the next COUNT elements of a row.
template <int COUNT>
__device__ Position position_of_thread(int cols) {
  const long long index = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  const int per_row = ceil_div(cols, COUNT), row = index / per_row;
  return {row, int(index - static_cast<long long>(row) * per_row) * COUNT};
}

// One thread's share of a ROWS x COLS slab, in registers on its way to shared memory.
template <class T, int ROWS, int COLS>
class FetchedSlab {
 public:
  // Only starts the loads: nothing waits for them until `store_to`.
  __device__ FetchedSlab(const Matrix<const T>& from, int top, int left) {
    if (from.has_aligned_rows() && from.contains(top + ROWS - 1, left + COLS - 1)) {
      const T* first = from.at(top + row(0), left + col());
#pragma unroll
      for (int pass = 0; pass < PASSES; ++pass) {
        vectors_[pass] = __ldg(reinterpret_cast<const uint4*>(first + pass * STRIDE * from.pitch));
      }
    } else {
#pragma unroll
      for (int pass = 0; pass < PASSES; ++pass) {
        vectors_[pass] = gather_vector(from, top + row(pass), left + col());
      }
    }
  }

  template <class Slab>
  __device__ void store_to(Slab& slab) const {
#pragma unroll
    for (int pass = 0; pass < PASSES; ++pass) slab.put(row(pass), col(), vectors_[pass]);
  }

 private:
  static constexpr int PER_ROW = COLS / VECTOR<T>;
  static constexpr int STRIDE = THREADS / PER_ROW;
  static constexpr int PASSES = ROWS / STRIDE;
  static_assert(PASSES * THREADS == ROWS * PER_ROW, "the threads must divide a slab evenly");

  __device__ static int row(int pass) { return pass * STRIDE + threadIdx.x / PER_ROW; }
  __device__ static int col() { return threadIdx.x % PER_ROW * VECTOR<T>; }

  uint4 vectors_[PASSES];
};
