// A row-major matrix in global memory, and stores that stay inside it.
#pragma once

template <class T>
struct Matrix {
  T* data;
  long long pitch;  // elements from row to row; 64 bits wide, and so is every offset
  int rows;
  int cols;

  __device__ T* at(int row, int col) const { return data + row * pitch + col; }
  __device__ bool contains(int row, int col) const { return row < rows && col < cols; }
};

// Two neighbours in a row, which is how tensor cores hand a thread its results.
template <class T>
struct alignas(2 * sizeof(T)) Pair {
  T left, right;
};

// Stores a warp's 16 x COLS strip of tensor-core results. Of each 16 x 8 fragment, lane i holds
// columns 2(i % 4) and the next, in row i / 4 and in the row 8 below it.
template <int COLS, class T>
__device__ void store_strip(const Matrix<T>& c, int top, int left, const float (&acc)[COLS / 2]) {
  const int lane = threadIdx.x % 32;
  const int row = top + lane / 4, col = left + lane % 4 * 2;
  const bool pairs_aligned =
      c.pitch % 2 == 0 && reinterpret_cast<unsigned long long>(c.data) % sizeof(Pair<T>) == 0;

  if (pairs_aligned && c.contains(top + 15, left + COLS - 1)) {
#pragma unroll
    for (int i = 0; i < COLS / 2; i += 2) {
      T* target = c.at(row + i % 4 * 4, col) + i / 4 * 8;
      *reinterpret_cast<Pair<T>*>(target) = {T(acc[i]), T(acc[i + 1])};
    }
  } else {
#pragma unroll
    for (int i = 0; i < COLS / 2; ++i) {
      const int down = i / 2 % 2 * 8, across = i / 4 * 8 + i % 2;
      if (c.contains(row + down, col + across)) c.at(row + down, col)[across] = T(acc[i]);
    }
  }
}
