// Multistage cp.async pipeline.
//
// Limit:  with two buffers filled through registers, a load has one step's time to arrive, and
//         global memory takes longer than that.
// Idea:   cp.async copies straight into a ring of STAGES slots, so STAGES - 1 steps are in flight
//         while the tensor cores work, at no cost in registers.
// Inputs: fp16 or bf16, rows aligned to 16 bytes, A and B row-major or transposed. sm_80 and later.
#include "ptx/cp_async.cuh"
#include "ring.cuh"
#include "tile_order.cuh"
#include "warp_mma.cuh"

static_assert(STAGES >= 2, "the pipeline needs at least 2 stages");

using Slabs = SlabPair<SwizzledTile>;

struct Shared {
  Slabs ring[STAGES];
};
DECLARE_SHARED_MEMORY(Shared);

// One thread's copies of an operand's slabs, step after step. If K_MAJOR, K runs along memory.
template <int ROWS, int COLS, bool K_MAJOR>
class SlabCopier {
 public:
  using Slab = SwizzledTile<In, ROWS, COLS>;

  // `start` is the tile's first row of A, or its first column of B.
  __device__ SlabCopier(const Matrix<const In>& from, int start) : pitch_(from.pitch) {
    const int top = row() + (K_MAJOR ? start : 0), left = col() + (K_MAJOR ? 0 : start);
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
    if constexpr (K_MAJOR) {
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

__device__ void multistage_tile(const Matrix<const In>& a, const Matrix<const In>& b, const auto& c,
                                Tile tile) {
  Slabs* ring = shared_memory<Shared>().ring;
  const int top = tile.row * BM, left = tile.col * BN;
  const int steps = ceil_div(A_TRANSPOSED ? a.rows : a.cols, BK);

  // Steps past the end of K read nothing. They still commit, so the count of groups holds.
  Ring<STAGES> write, read;
  SlabCopier<A_ROWS, A_COLS, !A_TRANSPOSED> a_copier(a, top);
  SlabCopier<B_ROWS, B_COLS, B_TRANSPOSED> b_copier(b, left);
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
  WarpAccumulators acc = {};
  Fragments fragments[2] = {};

  for (int step = 0; step < steps; ++step, read.advance()) {
    cp_async_wait<STAGES - 2>();
    // Each thread waited only for its own copies. Past this barrier the slot is whole, and no warp
    // still reads the one before it, which is the next to be overwritten.
    __syncthreads();
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice) {
      fragments[slice % 2].load(ring[read.slot], slice);
      start_copies(slice);  // STAGES - 1 steps ahead, and in parts, to hide among the multiplies
      fragments[(slice + 1) % 2].multiply(acc);
    }
  }
  fragments[1].multiply(acc);
  cp_async_wait<0>();  // zeros may still be on their way into this block's shared memory
  store_warp_tile(c, top, left, acc);
}

// Other kernels include this file for its loop alone.
#ifndef MULTISTAGE_LOOP_ONLY
extern "C" __global__ void __launch_bounds__(THREADS)
    gemm_multistage(Matrix<const In> a, Matrix<const In> b, Matrix<Out> c) {
  const Tile grid = {ceil_div(c.rows, BM), ceil_div(c.cols, BN)};
  multistage_tile(a, b, c, row_major_order(blockIdx.x, grid));
}
#endif
