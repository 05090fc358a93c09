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

struct Slabs {
  // Stored N x K, B's slab is one box like A's. Stored K x N, it is several side by side.
  static constexpr int B_BOXES = B_TRANSPOSED ? 1 : BN / BOX_COLS;

  SwizzledTile<In, BM, BOX_COLS> a;
  SwizzledTile<In, B_TRANSPOSED ? BN : BK, BOX_COLS> b[B_BOXES];

  // One thread starts the copies. `full` completes its phase when every byte has landed.
  __device__ void load(const TensorMap& a_map, const TensorMap& b_map, Tile tile, int step,
                       Mbarrier& full) {
    full.arrive_and_expect(sizeof(Slabs));
    tma_load(&a, a_map, tile.row * BM, step * BK, full);
    if constexpr (B_TRANSPOSED) {
      tma_load(&b[0], b_map, tile.col * BN, step * BK, full);
    } else {
#pragma unroll
      for (int box = 0; box < B_BOXES; ++box) {
        tma_load(&b[box], b_map, step * BK, tile.col * BN + box * BOX_COLS, full);
      }
    }
  }

  // A warpgroup starts multiplying its 64 rows of A by all of B, as one wgmma group.
  // The first step overwrites the accumulators, which saves zeroing them.
  __device__ void multiply(Accumulators& acc, int warpgroup, bool first_step) const {
    const WgmmaOperand a_rows(a.address(64 * warpgroup, 0));
    const WgmmaOperand b_all(b[0].address(0, 0), sizeof(b[0]));
    constexpr int B_BYTES_PER_K = B_TRANSPOSED ? sizeof(In) : BOX_COLS * sizeof(In);
    wgmma_fence();
#pragma unroll
    for (int k = 0; k < BK; k += 16) {
      wgmma<In, !B_TRANSPOSED>(acc, a_rows.advanced(k * sizeof(In)),
                               b_all.advanced(k * B_BYTES_PER_K), k > 0 || !first_step);
    }
    wgmma_commit();
  }
};

// Read through a shuffle so that the compiler knows the whole warp agrees, and can keep what
// follows from it in the uniform registers that wgmma and the TMA take their operands from.
__device__ inline int warp_index() { return __shfl_sync(~0u, threadIdx.x / WARP_SIZE, 0); }
