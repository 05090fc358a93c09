// A cp.async pipeline with partial barriers, in Hilbert order.
//
// Limit:  slabs pass through registers, which the sums need, and in every step each warp waits for
//         all the others.
// Idea:   cp.async fills a ring of STAGES slots directly. The 2 x 4 warps cut the slabs into
//         strips. A row of warps (half the block) copies and reads one strip of A, and a column (a
//         quarter) one strip of B, so a warp waits only for those, on two named barriers.
//         PARTIAL_BARRIERS and HILBERT turn these barriers and the tile order on and off.
// Inputs: fp32, row-major, rows aligned to 16 bytes. sm_80 and later.
#include "ptx/cp_async.cuh"
#include "ptx/named_barrier.cuh"
#include "ring.cuh"
#include "shared_memory.cuh"
#include "tile_order.cuh"
#include "warp_tile.cuh"

constexpr int ROW_THREADS = WARP_COLS * WARP_SIZE, COL_THREADS = WARP_ROWS * WARP_SIZE;

static_assert(STAGES >= 2, "the pipeline needs at least 2 stages");
static_assert(BK % 8 == 0, "BK must be a multiple of 8");

// A is kept transposed. A warp copies 8 of K for 4 rows at once: the padding spreads those over
// all the banks.
using AStrip = float[BK][WM + 4];
using BStrip = float[BK][WN];

struct alignas(16) Shared {
  AStrip a[WARP_ROWS][STAGES];
  BStrip b[WARP_COLS][STAGES];
};
DECLARE_SHARED_MEMORY(Shared);

// One thread's copies of A's strips. cp.async can transpose only by moving single floats.
class ACopier {
 public:
  __device__ ACopier(const Matrix<const float>& a, int top) : k_left_(a.cols - k()) {
#pragma unroll
    for (int pass = 0; pass < PASSES; ++pass) {
      // Rows past the edge repeat the last one, and their sums are never stored.
      sources_[pass] = a.at(min(top + row(pass), a.rows - 1), k());
    }
  }

  __device__ void start_next(AStrip& strip) {
#pragma unroll
    for (int pass = 0; pass < PASSES; ++pass) {
#pragma unroll
      for (int along = 0; along < BK; along += 8) {
        const unsigned target = shared_address(&strip[k() + along][row(pass)]);
        cp_async_float(target, sources_[pass] + along, along < k_left_);
      }
      sources_[pass] += BK;
    }
    k_left_ -= BK;
  }

 private:
  static constexpr int STRIDE = ROW_THREADS / 8, PASSES = WM / STRIDE;

  __device__ static int k() { return threadIdx.x % 8; }
  __device__ static int row(int pass) { return pass * STRIDE + threadIdx.x % ROW_THREADS / 8; }

  const float* sources_[PASSES];
  int k_left_;
};

// One thread's copies of B's strips.
class BCopier {
 public:
  __device__ BCopier(const Matrix<const float>& b, int left)
      : source_(b.at(k(), left + col())),
        pitch_(b.pitch),
        k_left_(b.rows - k()),
        bytes_(clamp(b.cols - left - col(), 0, 4) * sizeof(float)) {}

  __device__ void start_next(BStrip& strip) {
#pragma unroll
    for (int down = 0; down < BK; down += STRIDE) {
      cp_async(shared_address(&strip[k() + down][col()]), source_, down < k_left_ ? bytes_ : 0);
      source_ += STRIDE * pitch_;
    }
    k_left_ -= BK;
  }

 private:
  static constexpr int STRIDE = COL_THREADS * 4 / WN;
  static_assert(BK % STRIDE == 0, "a column of warps must divide its strip of B evenly");

  __device__ static int rank() { return warp_row() * WARP_SIZE + threadIdx.x % WARP_SIZE; }
  __device__ static int k() { return rank() * 4 / WN; }
  __device__ static int col() { return rank() * 4 % WN; }

  const float* source_;
  long long pitch_;
  int k_left_, bytes_;
};

// Not inlined, so that switching the order leaves the main loop's registers as they are.
__device__ __noinline__ Tile own_tile(Tile grid) {
  return HILBERT ? hilbert_order(blockIdx.x, grid) : row_major_order(blockIdx.x, grid);
}

__device__ inline void meet_warps_that_share_strips() {
  if constexpr (PARTIAL_BARRIERS) {
    named_barrier<ROW_THREADS>(1 + warp_row());
    named_barrier<COL_THREADS>(1 + WARP_ROWS + warp_col());
  } else {
    __syncthreads();
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    gemm_pipelined(Matrix<const float> a, Matrix<const float> b, Matrix<float> c) {
  AStrip* a_ring = shared_memory<Shared>().a[warp_row()];
  BStrip* b_ring = shared_memory<Shared>().b[warp_col()];
  const Tile tile = own_tile({ceil_div(c.rows, BM), ceil_div(c.cols, BN)});
  const int top = tile.row * BM + warp_row() * WM, left = tile.col * BN + warp_col() * WN;

  // Steps past the end of K read nothing. They still commit, so the count of groups holds.
  Ring<STAGES> write, read;
  ACopier a_copier(a, top);
  BCopier b_copier(b, left);
  auto start_copies = [&] {
    a_copier.start_next(a_ring[write.slot]);
    b_copier.start_next(b_ring[write.slot]);
    cp_async_commit();
    write.advance();
  };
  for (int step = 0; step < STAGES - 1; ++step) start_copies();

  // The registers are a pipeline too: one k loads while the one before it multiplies.
  LaneTile sums;
  LaneTile::Factors factors[2] = {};

  for (int step = 0; step < ceil_div(a.cols, BK); ++step, read.advance()) {
    cp_async_wait<STAGES - 2>();
    // Each thread waited only for its own copies. Past the barriers this warp's two strips are
    // whole, and nobody still reads the two before them, which are the next to be overwritten.
    meet_warps_that_share_strips();
#pragma unroll
    for (int k = 0; k < BK; ++k) {
      factors[k % 2].load(&a_ring[read.slot][k][lane_top()], &b_ring[read.slot][k][lane_left()]);
      if (k == 0) start_copies();
      sums.add_outer_product(factors[(k + 1) % 2]);
    }
  }
  sums.add_outer_product(factors[1]);
  cp_async_wait<0>();  // zeros may still be on their way into this block's shared memory
  sums.store(c, top + lane_top(), left + lane_left());
}
