// One pipeline slot of the Hopper stages: how the TMA fills it and how wgmma reads it.
#pragma once

#include "config.cuh"
#include "ptx/mbarrier.cuh"
#include "ptx/tma.cuh"
#include "ptx/wgmma.cuh"
#include "shared_memory.cuh"
#include "tile_order.cuh"

constexpr int WARPGROUP_SIZE = 4 * WARP_SIZE;
constexpr int BOX_COLS = 128 / sizeof(In);  // a swizzled TMA box is at most 128 bytes wide

static_assert(BK == BOX_COLS, "BK must be 64, one swizzled row");
static_assert(BM % 64 == 0 && BM == 16 * WARPS, "each warpgroup of 4 warps must own 64 rows of BM");

// A thread's share of its warpgroup's 64 x BN results.
using Accumulators = float[BN / 2];

// One step of SIDE rows of A, or columns of B, laid out as in global memory. Where K runs along
// the rows that is one box, and otherwise several side by side.
template <int SIDE, bool K_ALONG_ROWS>
struct Slab {
  static constexpr int BOXES = K_ALONG_ROWS ? 1 : SIDE / BOX_COLS;

  SwizzledTile<In, K_ALONG_ROWS ? SIDE : BK, BOX_COLS> boxes[BOXES];

  __device__ void load(const TensorMap& map, int first, int k, Mbarrier& full) {
    if constexpr (K_ALONG_ROWS) {
      tma_load(&boxes[0], map, first, k, full);
    } else {
#pragma unroll
      for (int box = 0; box < BOXES; ++box) {
        tma_load(&boxes[box], map, k, first + box * BOX_COLS, full);
      }
    }
  }

  // Both layouts keep each 64 of the side together, so `first` must be a multiple of that.
  __device__ WgmmaOperand operand(int first, int k) const {
    const WgmmaOperand start(shared_address(boxes) + first * BK * sizeof(In), sizeof(boxes[0]));
    return start.advanced(k * (K_ALONG_ROWS ? 1 : BOX_COLS) * sizeof(In));
  }
};

struct Slabs {
  Slab<BM, !A_TRANSPOSED> a;
  Slab<BN, B_TRANSPOSED> b;

  // One thread starts the copies. `full` completes its phase when every byte has landed.
  __device__ void load(const TensorMap& a_map, const TensorMap& b_map, Tile tile, int step,
                       Mbarrier& full) {
    full.arrive_and_expect(sizeof(Slabs));
    a.load(a_map, tile.row * BM, step * BK, full);
    b.load(b_map, tile.col * BN, step * BK, full);
  }

  // A warpgroup starts multiplying its 64 rows of A by all of B, as one wgmma group.
  // The first step overwrites the accumulators, which saves zeroing them.
  __device__ void multiply(Accumulators& acc, int warpgroup, bool first_step) const {
    wgmma_fence();
#pragma unroll
    for (int k = 0; k < BK; k += 16) {
      wgmma<In, A_TRANSPOSED, !B_TRANSPOSED>(acc, a.operand(64 * warpgroup, k), b.operand(0, k),
                                             k > 0 || !first_step);
    }
    wgmma_commit();
  }
};

// Read through a shuffle so that the compiler knows the whole warp agrees, and can keep what
// follows from it in the uniform registers that wgmma and the TMA take their operands from.
__device__ inline int warp_index() { return __shfl_sync(~0u, threadIdx.x / WARP_SIZE, 0); }
