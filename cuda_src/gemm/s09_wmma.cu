// Tensor cores through WMMA.
//
// Limit:  a CUDA core does one multiply-add per instruction and lane.
// Idea:   with 16-bit inputs, a warp multiplies whole 16 x 16 fragments. WMMA is the portable
//         interface to that, and keeps secret which lane holds which element.
// Inputs: fp16, or bf16 on sm_80 and later. B row-major or transposed.
#include <mma.h>

#include "fetched_step.cuh"
#include "tile_order.cuh"

namespace wmma = nvcuda::wmma;

template <bool TRANSPOSED>
struct Order {
  using Type = wmma::row_major;
};
template <>
struct Order<true> {
  using Type = wmma::col_major;
};

using AFragment = wmma::fragment<wmma::matrix_a, 16, 16, 16, In, wmma::row_major>;
using BFragment = wmma::fragment<wmma::matrix_b, 16, 16, 16, In, Order<B_TRANSPOSED>::Type>;
using Accumulator = wmma::fragment<wmma::accumulator, 16, 16, 16, float>;

struct Shared {
  SlabPair<PlainTile> slabs;
  float results[WARPS][16 * 16];
};
DECLARE_SHARED_MEMORY(Shared);

// To be rounded and to stop at the edge, results must first go where their positions are known.
__device__ inline void store_fragment(const Matrix<Out>& c, int top, int left,
                                      const Accumulator& acc, float* results) {
  wmma::store_matrix_sync(results, acc, 16, wmma::mem_row_major);
  __syncwarp();  // each lane reads what others wrote
  for (int i = threadIdx.x % WARP_SIZE; i < 16 * 16; i += WARP_SIZE) {
    const int row = top + i / 16, col = left + i % 16;
    if (c.contains(row, col)) *c.at(row, col) = Out(results[i]);
  }
  __syncwarp();  // the next fragment overwrites these
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    gemm_wmma(Matrix<const In> a, Matrix<const In> b, Matrix<Out> c) {
  auto& [slabs, results] = shared_memory<Shared>();
  const Tile tile = row_major_order(blockIdx.x, {ceil_div(c.rows, BM), ceil_div(c.cols, BN)});
  const int top = tile.row * BM, left = tile.col * BN;

  Accumulator acc[WM / 16][WN / 16];
#pragma unroll
  for (auto& strip : acc) {
#pragma unroll
    for (Accumulator& fragment : strip) wmma::fill_fragment(fragment, 0.0f);
  }

  for (int k0 = 0; k0 < a.cols; k0 += BK) {
    FetchedStep(a, b, top, left, k0).store_to(slabs);
    __syncthreads();  // every warp reads what others copied
#pragma unroll
    for (int k = 0; k < BK; k += 16) {
      BFragment b_fragments[WN / 16];
#pragma unroll
      for (int j = 0; j < WN / 16; ++j) {
        const int n = warp_left() + 16 * j;
        const In* corner = B_TRANSPOSED ? slabs.b.at(n, k) : slabs.b.at(k, n);
        wmma::load_matrix_sync(b_fragments[j], corner, B_COLS);
      }
#pragma unroll
      for (int i = 0; i < WM / 16; ++i) {
        AFragment a_fragment;
        wmma::load_matrix_sync(a_fragment, slabs.a.at(warp_top() + 16 * i, k), BK);
#pragma unroll
        for (int j = 0; j < WN / 16; ++j) {
          wmma::mma_sync(acc[i][j], a_fragment, b_fragments[j], acc[i][j]);
        }
      }
    }
    __syncthreads();  // the next copy overwrites what others may still be reading
  }

#pragma unroll
  for (int i = 0; i < WM / 16; ++i) {
#pragma unroll
    for (int j = 0; j < WN / 16; ++j) {
      store_fragment(c, top + warp_top() + 16 * i, left + warp_left() + 16 * j, acc[i][j],
                     results[threadIdx.x / WARP_SIZE]);
    }
  }
}
