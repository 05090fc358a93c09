// What the kernels with fitted tiles for any GPU share: the ring and split-K.
#pragma once

#include "library/reduction_epilogue.cuh"
#include "library/slab_loader.cuh"
#include "ring.cuh"
#include "tile_order.cuh"

constexpr bool IS_SPLIT = CONFIG_IS_SPLIT;

// A warp computes WM x WN of the tile. With sliced-K, each team of warps covers the whole tile.
constexpr int WM = CONFIG_WM, WN = CONFIG_WN, TEAMS = CONFIG_SLICES, TEAM_THREADS = THREADS / TEAMS;
__device__ inline int team() { return TEAMS == 1 ? 0 : threadIdx.x / TEAM_THREADS; }
__device__ inline unsigned thread_in_team() { return threadIdx.x - team() * TEAM_THREADS; }
__device__ inline int warp_top() {
  return WM == BM ? 0 : thread_in_team() / WARP_SIZE / (BN / WN) * WM;
}
__device__ inline int warp_left() { return threadIdx.x / WARP_SIZE % (BN / WN) * WN; }

static_assert(BM / WM * (BN / WN) * TEAMS == WARPS, "the warps must divide the tile");
static_assert(HAS_CP_ASYNC ? STAGES >= 2 : STAGES == 2, "the ring is too short or too long");

struct Shared {
  Slabs ring[STAGES];
};
DECLARE_SHARED_MEMORY(Shared);

// The epilogue for accumulators that are stored one by one. `place` takes one's index, and gives
// its row and column.
template <class Place>
struct ElementLayout {
  Place place;

  template <int COUNT>
  __device__ __forceinline__ void visit(auto function, float (&acc)[COUNT], int top,
                                        int left) const {
#pragma unroll
    for (int i = 0; i < COUNT; ++i) function(acc[i], top + place(i).x, left + place(i).y);
  }

  __device__ __forceinline__ void add_bias(const Epilogue& c, auto& acc, int top, int left) const {
    visit([&](float& x, int, int col) { x += c.bias_at(col); }, acc, top, left);
  }

  template <class T>
  __device__ __forceinline__ void store(const Matrix<T>& to, auto& acc, int top, int left) const {
    auto put = [&](float x, int row, int col) {
      if (to.contains(row, col)) *to.at(row, col) = T(x);
    };
    visit(put, acc, top, left);
  }
};

// Where a warp's accumulators go, a piece at a time.
struct Destination {
  const Epilogue& c;
  Matrix<float> partials;
  int top, left;

  __device__ __forceinline__ void operator()(auto layout, auto& acc, int down, int across) const {
    if constexpr (IS_SPLIT) {
      layout.store(partials, acc, top + down, left + across);
    } else {
      c.apply(layout, acc, top + down, left + across);
    }
  }
};

// A `WarpTile` multiplies a step's slabs in PARTS parts, and calls back before each.
template <class WarpTile>
__device__ __forceinline__ void fitted_tile(const Matrix<const In>& a, const Matrix<const In>& b,
                                            const Epilogue& c, float* partials, int splits) {
  constexpr int PARTS = HAS_CP_ASYNC ? WarpTile::PARTS : 1;
  Slabs* ring = shared_memory<Shared>().ring;
  const Tile grid = {ceil_div(c.rows, BM), ceil_div(c.cols, BN)};
  const unsigned tiles = grid.row * grid.col, split = IS_SPLIT ? blockIdx.x / tiles : 0;
  const Tile tile = grouped_order(blockIdx.x - split * tiles, grid, GROUP_M);
  const int top = tile.row * BM, left = tile.col * BN;

  const int k = A_TRANSPOSED ? a.rows : a.cols;
  int first = 0, steps = ceil_div(k, BK);
  if constexpr (IS_SPLIT) {
    const int each = steps / splits, rest = steps % splits;
    first = split * each + min(int(split), rest), steps = each + (split < rest);
  }
  const int begin = first * BK, end = begin + min(k - begin, steps * BK);

  // Steps past the end read nothing. They still commit, so the count of groups holds.
  Ring<STAGES> write, read;
  LoaderOfA a_loader(a, top, begin, end);
  LoaderOfB b_loader(b, left, begin, end);
  auto start_loads = [&](int part) {
    if (part >= PARTS) return;
    a_loader.start<PARTS>(ring[write.slot].a, part),
        b_loader.start<PARTS>(ring[write.slot].b, part);
  };
  auto finish_loads = [&] {
    a_loader.finish(ring[write.slot].a), b_loader.finish(ring[write.slot].b);
    if constexpr (HAS_CP_ASYNC) cp_async_commit();
    write.advance();
  };
  for (int step = 0; step < STAGES - 1; ++step) {
#pragma unroll
    for (int part = 0; part < PARTS; ++part) start_loads(part);
    finish_loads();
  }

  WarpTile own;
#pragma unroll 1
  for (int step = 0; step < steps; ++step, read.advance()) {
    if constexpr (HAS_CP_ASYNC) cp_async_wait<STAGES - 2>();
    __syncthreads();  // this slot is whole, and no warp still reads the one before it
    own.multiply(ring[read.slot], start_loads);
    finish_loads();
  }
  if constexpr (HAS_CP_ASYNC) cp_async_wait<0>();  // zeros may still be on their way

  own.finish(
      Destination{c, partial_sums(partials, c, split), top + warp_top(), left + warp_left()});
}
