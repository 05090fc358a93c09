// Integer helpers.
#pragma once

__device__ constexpr int ceil_div(int x, int y) { return (x + y - 1) / y; }

__device__ constexpr int clamp(int x, int low, int high) {
  return x < low ? low : (x > high ? high : x);
}
