// A matrix of floats with any strides.
#pragma once

struct Strided {
  const float* data;
  long long down, across;

  __device__ const float* at(int row, int col) const { return data + row * down + col * across; }
};
