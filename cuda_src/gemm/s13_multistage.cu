// Multistage cp.async pipeline.
//
// Limit:  with two buffers filled through registers, a load has one step's time to arrive, and
//         global memory takes longer than that.
// Idea:   cp.async copies straight into a ring of STAGES slots, so STAGES - 1 steps are in flight
//         while the tensor cores work, at no cost in registers.
// Inputs: fp16 or bf16, rows aligned to 16 bytes, B row-major or transposed. sm_80 and later.
#include "config.cuh"
#include "matrix.cuh"
#include "ptx/cp_async.cuh"
#include "ptx/mma.cuh"
#include "ring.cuh"
#include "shared_memory.cuh"
#include "tile_order.cuh"

constexpr int THREADS = WARPS * WARP_SIZE;
constexpr int WM = 64;  // a warp computes WM x WN of the tile
constexpr int WN = BN * (BM / WM) / WARPS;
constexpr int SLICES = BK / 16;  // mma.sync takes 16 of K at a time

static_assert(WN % 16 == 0 && WARPS * WM * WN == BM * BN && BN % WN == 0,
              "the warps must divide the tile into parts 64 high and a multiple of 16 wide");
static_assert(STAGES >= 2, "the pipeline needs at least 2 stages");

struct Slabs {
  SwizzledTile<In, BM, BK> a;
  SwizzledTile<In, B_TRANSPOSED ? BN : BK, B_TRANSPOSED ? BK : BN> b;
};

struct Shared {
  Slabs ring[STAGES];
};
DECLARE_SHARED_MEMORY(Shared);

// Starts copying a slab. Whatever lies past the edge of the matrix arrives as zeros.
template <int ROWS, int COLS>
__device__ void copy_slab(SwizzledTile<In, ROWS, COLS>& slab, const Matrix<const In>& from, int top,
                          int left) {
  constexpr int CHUNK = 16 / sizeof(In), ROWS_PER_PASS = THREADS * CHUNK / COLS;
  static_assert(ROWS % ROWS_PER_PASS == 0, "the threads must divide a slab evenly");
  const int row = threadIdx.x * CHUNK / COLS, col = threadIdx.x * CHUNK % COLS;
  const int bytes = clamp(from.cols - left - col, 0, CHUNK) * sizeof(In);
  const In* source = from.at(top + row, left + col);
#pragma unroll
  for (int down = 0; down < ROWS; down += ROWS_PER_PASS) {
    cp_async(slab.address(row + down, col), source, top + row + down < from.rows ? bytes : 0);
    source += ROWS_PER_PASS * from.pitch;
  }
}

// One warp's operands for one slice, in 16 x 16 blocks.
struct Fragments {
  unsigned a[WM / 16][4];
  unsigned b[WN / 16][4];

  __device__ void load(const Slabs& slabs, int top, int left, int slice) {
    const int lane = threadIdx.x % WARP_SIZE, k = 16 * slice;
#pragma unroll
    for (int i = 0; i < WM / 16; ++i) {
      ldmatrix(a[i], slabs.a.address(top + 16 * i + lane % 16, k + lane / 16 * 8));
    }
#pragma unroll
    for (int j = 0; j < WN / 16; ++j) {
      const int n = left + 16 * j + lane / 16 * 8;
      if constexpr (B_TRANSPOSED) {
        ldmatrix(b[j], slabs.b.address(n + lane % 8, k + lane % 16 / 8 * 8));
      } else {
        ldmatrix_transposed(b[j], slabs.b.address(k + lane % 16, n));
      }
    }
  }

  __device__ void multiply(float (&acc)[WM / 16][WN / 2]) const {
#pragma unroll
    for (int i = 0; i < WM / 16; ++i) {
#pragma unroll
      for (int j = 0; j < WN / 8; ++j) mma_sync<In>(&acc[i][4 * j], a[i], &b[j / 2][j % 2 * 2]);
    }
  }
};

__device__ inline void multistage_tile(const Matrix<const In>& a, const Matrix<const In>& b,
                                       const Matrix<Out>& c, Tile tile) {
  Slabs* ring = shared_memory<Shared>().ring;
  const int top = tile.row * BM, left = tile.col * BN;
  const int warp = threadIdx.x / WARP_SIZE;
  const int warp_top = warp / (BN / WN) * WM, warp_left = warp % (BN / WN) * WN;

  // Steps past the end of K read nothing. They still commit, so the count of groups holds.
  Ring<STAGES> write, read;
  auto start_copies = [&](int step) {
    Slabs& slabs = ring[write.slot];
    copy_slab(slabs.a, a, top, step * BK);
    copy_slab(slabs.b, b, B_TRANSPOSED ? left : step * BK, B_TRANSPOSED ? step * BK : left);
    cp_async_commit();
    write.advance();
  };
  auto await_oldest_copies = [] {
    cp_async_wait<STAGES - 2>();
    // Each thread waited only for its own copies. Past this barrier the slot is whole, and no
    // warp still reads the one before it, which is the next to be overwritten.
    __syncthreads();
  };

  for (int step = 0; step < STAGES - 1; ++step) start_copies(step);
  await_oldest_copies();

  // The registers are a pipeline too: one slice loads while the one before it multiplies.
  float acc[WM / 16][WN / 2] = {};
  Fragments fragments[2];
  fragments[0].load(ring[read.slot], warp_top, warp_left, 0);

  for (int step = 0; step < ceil_div(a.cols, BK); ++step) {
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice) {
      if (slice == SLICES - 1) {
        await_oldest_copies();
        read.advance();
      }
      fragments[(slice + 1) % 2].load(ring[read.slot], warp_top, warp_left, (slice + 1) % SLICES);
      if (slice == 0) start_copies(step + STAGES - 1);
      fragments[slice % 2].multiply(acc);
    }
  }
  cp_async_wait<0>();  // zeros may still be on their way into this block's shared memory

#pragma unroll
  for (int i = 0; i < WM / 16; ++i) {
    store_strip<WN>(c, top + warp_top + 16 * i, left + warp_left, acc[i]);
  }
}

// The next two stages include this file for its loop alone.
#ifndef MULTISTAGE_LOOP_ONLY
extern "C" __global__ void __launch_bounds__(THREADS)
    gemm_multistage(Matrix<const In> a, Matrix<const In> b, Matrix<Out> c) {
  const Tile grid = {ceil_div(c.rows, BM), ceil_div(c.cols, BN)};
  multistage_tile(a, b, c, row_major_order(blockIdx.x, grid));
}
#endif
