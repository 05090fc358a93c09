// The fused epilogue for the accumulators of mma.sync, whose layout direct_epilogue.cuh describes.
#pragma once

#include "direct_epilogue.cuh"
#include "library/epilogue.cuh"

template <int COLS>
struct StripLayout {
  __device__ __forceinline__ void add_bias(const Epilogue& c, float (&acc)[COLS / 2], int top,
                                           int left) const {
    struct alignas(2 * sizeof(Bias)) Pair {
      Bias first, second;
    };
    auto add = [&](int i, float first, float second) {
      acc[i] += first, acc[i + 1] += second, acc[i + 2] += first, acc[i + 3] += second;
    };
    const int col = left + threadIdx.x % 4 * 2;
    if (c.bias.has_aligned_rows() && left + COLS <= c.bias.cols) {
#pragma unroll
      for (int i = 0; i < COLS / 2; i += 4) {
        const Pair pair = reinterpret_cast<const Pair*>(c.bias.data + col)[i];
        add(i, float(In(pair.first)), float(In(pair.second)));
      }
    } else {
#pragma unroll
      for (int i = 0; i < COLS / 2; i += 4)
        add(i, c.bias_at(col + 2 * i), c.bias_at(col + 2 * i + 1));
    }
  }

  __device__ __forceinline__ void visit(auto function, float (&acc)[COLS / 2], int top,
                                        int left) const {
    const int lane = threadIdx.x % WARP_SIZE, row = top + lane / 4, col = left + lane % 4 * 2;
#pragma unroll
    for (int i = 0; i < COLS / 2; ++i)
      function(acc[i], row + i / 2 % 2 * 8, col + i / 4 * 8 + i % 2);
  }

  template <class T>
  __device__ __forceinline__ void store(const Matrix<T>& to, const float (&acc)[COLS / 2], int top,
                                        int left) const {
    store_strip<COLS>(to, top, left, acc);
  }
};
