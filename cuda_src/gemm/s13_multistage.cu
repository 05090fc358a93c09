// Multistage cp.async pipeline.
//
// Limit:  with two buffers filled through registers, a load has one step's time to arrive, and
//         global memory takes longer than that.
// Idea:   cp.async copies straight into a ring of STAGES slots, so STAGES - 1 steps are in flight
//         while the tensor cores work, at no cost in registers.
// Inputs: fp16 or bf16, rows aligned to 16 bytes, B row-major or transposed. sm_80 and later.
#include "config.cuh"
#include "direct_epilogue.cuh"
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

static_assert(WN % 32 == 0 && WARPS * WM * WN == BM * BN && BN % WN == 0,
              "the warps must divide the tile into parts 64 high and a multiple of 32 wide");
static_assert(SLICES % 2 == 0, "BK must be a multiple of 32");
static_assert(STAGES >= 2, "the pipeline needs at least 2 stages");

struct Slabs {
  SwizzledTile<In, BM, BK> a;
  SwizzledTile<In, B_TRANSPOSED ? BN : BK, B_TRANSPOSED ? BK : BN> b;
};

struct Shared {
  Slabs ring[STAGES];
};
DECLARE_SHARED_MEMORY(Shared);

// One thread's copies of an operand's slabs, step after step. K runs along the rows or down them.
template <int ROWS, int COLS, bool K_ALONG_ROWS>
class SlabCopier {
 public:
  using Slab = SwizzledTile<In, ROWS, COLS>;

  // `start` is the tile's first row of A, or its first column of B.
  __device__ SlabCopier(const Matrix<const In>& from, int start) : pitch_(from.pitch) {
    const int top = row() + (K_ALONG_ROWS ? start : 0), left = col() + (K_ALONG_ROWS ? 0 : start);
    source_ = from.at(top, left);
    rows_left_ = from.rows - top;
    cols_left_ = from.cols - left;
  }

  // Starts the next of a slab's SLICES parts. What lies past the matrix's edge arrives as zeros.
  __device__ void start(Slab& slab, int part) {
    const int bytes = clamp(cols_left_, 0, CHUNK) * sizeof(In);
#pragma unroll
    for (int pass = part * PASSES / SLICES; pass < (part + 1) * PASSES / SLICES; ++pass) {
      const int down = pass * ROWS_PER_PASS;
      cp_async(slab.address(row() + down, col()), source_, down < rows_left_ ? bytes : 0);
      source_ += ROWS_PER_PASS * pitch_;
    }
    if (part < SLICES - 1) return;
    if constexpr (K_ALONG_ROWS) {
      source_ += COLS - ROWS * pitch_;
      cols_left_ -= COLS;
    } else {
      rows_left_ -= ROWS;
    }
  }

 private:
  static constexpr int CHUNK = 16 / sizeof(In);
  static constexpr int ROWS_PER_PASS = THREADS * CHUNK / COLS;
  static constexpr int PASSES = ROWS / ROWS_PER_PASS;
  static_assert(ROWS % ROWS_PER_PASS == 0, "the threads must divide a slab evenly");

  __device__ static int row() { return threadIdx.x * CHUNK / COLS; }
  __device__ static int col() { return threadIdx.x * CHUNK % COLS; }

  const In* source_;
  long long pitch_;
  int rows_left_, cols_left_;
};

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
  SlabCopier<BM, BK, true> a_copier(a, top);
  SlabCopier<B_TRANSPOSED ? BN : BK, B_TRANSPOSED ? BK : BN, B_TRANSPOSED> b_copier(b, left);
  auto start_copies = [&](int part) {
    a_copier.start(ring[write.slot].a, part);
    b_copier.start(ring[write.slot].b, part);
    if (part == SLICES - 1) {
      cp_async_commit();
      write.advance();
    }
  };
  for (int step = 0; step < STAGES - 1; ++step) {
#pragma unroll
    for (int part = 0; part < SLICES; ++part) start_copies(part);
  }

  // The registers are a pipeline too: a slice loads while the one before it multiplies.
  float acc[WM / 16][WN / 2] = {};
  Fragments fragments[2] = {};

  for (int step = 0; step < ceil_div(a.cols, BK); ++step, read.advance()) {
    cp_async_wait<STAGES - 2>();
    // Each thread waited only for its own copies. Past this barrier the slot is whole, and no warp
    // still reads the one before it, which is the next to be overwritten.
    __syncthreads();
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice) {
      fragments[slice % 2].load(ring[read.slot], warp_top, warp_left, slice);
      start_copies(slice);  // STAGES - 1 steps ahead, and in parts, to hide among the multiplies
      fragments[(slice + 1) % 2].multiply(acc);
    }
  }
  fragments[1].multiply(acc);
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
