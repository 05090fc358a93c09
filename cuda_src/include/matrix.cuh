// A row-major matrix in global memory.
#pragma once

template <class T>
struct Matrix {
  T* data;
  long long pitch;  // elements from row to row; 64 bits wide, and so is every offset
  int rows;
  int cols;

  __device__ T* at(int row, int col) const { return data + row * pitch + col; }
  __device__ bool contains(int row, int col) const { return row < rows && col < cols; }

  __device__ bool has_aligned_rows() const {
    return (reinterpret_cast<unsigned long long>(data) | pitch * sizeof(T)) % 16 == 0;
  }
};
