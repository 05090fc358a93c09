// Reads 16 bytes of a row that may start at any element.
#pragma once

#include "vector_access.cuh"

// Inside a row, it takes the two aligned vectors that hold them, and shifts those into place.
template <class T>
__device__ uint4 read_any_vector(const Matrix<const T>& from, int row, int col) {
  const auto address = reinterpret_cast<unsigned long long>(from.at(row, col));
  const unsigned offset = address % 16;
  const uint4* aligned = reinterpret_cast<const uint4*>(address - offset);
  if (offset == 0 && from.contains(row, col + VECTOR<T> - 1)) return *aligned;
  if (col == 0 || !from.contains(row, col + 2 * VECTOR<T> - 1))
    return read_elements(from, row, col);

  const uint4 low = aligned[0], high = aligned[1];
  unsigned words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
  for (int by = 2; by > 0; --by) {
#pragma unroll
    for (int i = 0; i < 4 + by; ++i) words[i] = offset & 4 * by ? words[i + by] : words[i];
  }
  auto word = [&](int i) { return __funnelshift_r(words[i], words[i + 1], offset % 4 * 8); };
  return {word(0), word(1), word(2), word(3)};
}
