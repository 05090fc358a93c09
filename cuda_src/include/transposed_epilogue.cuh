// The epilogue for swapped operands, whose accumulators hold the transpose of the tile.
#pragma once

#include "ptx/mma.cuh"
#include "ptx/named_barrier.cuh"
#include "shared_memory.cuh"
#include "vector_access.cuh"

// A warpgroup stores 16 rows of its 64 columns of the tile. Each warp has 16 of the columns. Of
// each 8 rows, lane i holds rows 2(i % 4) and the next, in columns i / 4 and i / 4 + 8.
template <class T>
__device__ void store_transposed(const Matrix<T>& c, int top, int left, const float* acc,
                                 int warp) {
  const int lane = threadIdx.x % WARP_SIZE, warpgroup = warp / 4;
  if constexpr (sizeof(T) == 4) {  // as they are, a warp's stores fill whole sectors
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int row = top + i / 4 * 8 + lane % 4 * 2 + i % 2;
      const int col = left + 16 * warp + lane / 4 + i / 2 % 2 * 8;
      if (c.contains(row, col)) *c.at(row, col) = acc[i];
    }
  } else {  // stmatrix transposes them into shared memory, which they leave in whole cache lines
    __shared__ SwizzledTile<T, 16, 64> buffers[WARPS / 4];
    auto& buffer = buffers[warpgroup];
    unsigned blocks[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) blocks[i] = pack<T>(acc[2 * i], acc[2 * i + 1]);
    named_barrier<128>(1 + warpgroup);  // everyone has read the rows before
    stmatrix_transposed(buffer.address(lane / 16 * 8 + lane % 8, warp % 4 * 16 + lane / 8 % 2 * 8),
                        blocks);
    named_barrier<128>(1 + warpgroup);  // these rows are whole
    const int row = threadIdx.x % 128 / 8, col = lane % 8 * 8;
    const uint4 vector = reinterpret_cast<uint4&>(buffer.elements[buffer.index(row, col)]);
    store_vector(c, top + row, left + 64 * warpgroup + col, vector);
  }
}
