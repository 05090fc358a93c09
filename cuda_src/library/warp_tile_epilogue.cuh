// The fused epilogue for the warp tiles of the tensor-core lessons.
#pragma once

#include "library/strip_epilogue.cuh"
#include "warp_mma.cuh"

// The lessons' loops find this overload when they are given an Epilogue for C.
__device__ inline void store_warp_tile(const Epilogue& c, int top, int left,
                                       WarpAccumulators& acc) {
#pragma unroll
  for (int i = 0; i < WM / 16; ++i) {
    c.apply(StripLayout<WN>(), acc[i], top + warp_top() + 16 * i, left + warp_left());
  }
}
