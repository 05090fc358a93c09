// Loading the slabs that the blocks of a cluster share, and releasing them.
#pragma once

#include "hopper_slabs.cuh"
#include "library/cluster.cuh"
#include "ptx/cluster.cuh"
#include "ring.cuh"

// Each of the sharers loads some rows of every box, and the TMA delivers them to all.
template <class Sharers, int SIDE, bool K_MAJOR>
__device__ void load_slab(Slab<SIDE, K_MAJOR>& slab, const auto& map, int first, int k,
                          Mbarrier& full, bool evict_first = false) {
  constexpr int ROWS = Slab<SIDE, K_MAJOR>::ROWS, BOXES = Slab<SIDE, K_MAJOR>::COLS / BOX_COLS;
  constexpr int EACH = ROWS / Sharers::PARTS, PIECES = (EACH + 255) / 256;  // a box's most rows
  static_assert(ROWS % (Sharers::PARTS * PIECES) == 0, "each sharer must load as many rows");
  const int row = K_MAJOR ? first : k, col = K_MAJOR ? k : first;
#pragma unroll
  for (int n = 0; n < BOXES * PIECES; ++n) {
    const int box = n / PIECES, down = Sharers::part() * EACH + n % PIECES * (EACH / PIECES);
    In* to = &slab.boxes[box].elements[down * BOX_COLS];
    if constexpr (Sharers::PARTS > 1) {
      tma_multicast(shared_address(to), map, row + down, col + box * BOX_COLS, full,
                    Sharers::ranks());
    } else if (evict_first) {
      tma_load_once(to, map, row + down, col + box * BOX_COLS, full);
    } else {
      tma_load(to, map, row + down, col + box * BOX_COLS, full);
    }
  }
}

// A consumer warp arrives at a slot's `empty` in every block that fills the slot.
__device__ inline void release_in_cluster(Mbarrier& empty) {
  const int lane = threadIdx.x % WARP_SIZE;
  if constexpr (CLUSTER == 1) {
    if (lane == 0) empty.arrive();
  } else if (lane < CLUSTER) {
    arrive_in_block(empty, first_sharer() + lane);
  }
}

// Called by a producer, last: no block may exit while others still signal its barriers.
__device__ inline void await_last_releases(Mbarrier (&empty)[STAGES], Ring<STAGES> write) {
  if constexpr (CLUSTER > 1) {
    for (int i = 0; i < STAGES; ++i, write.advance()) empty[write.slot].wait(write.phase ^ 1);
  }
}
