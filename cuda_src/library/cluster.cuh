// Which blocks of a cluster share a slab, and which tiles they take. Ranks go down the tiles, then
// across, and then along K.
#pragma once

#include "config.cuh"
#include "tile_order.cuh"

// Blocks one above the other that share their slabs of B, and side by side that share those of A.
constexpr int CLUSTER_M = CONFIG_CLUSTER_M, CLUSTER_N = CONFIG_CLUSTER_N;
constexpr int CLUSTER = CLUSTER_M * CLUSTER_N;
constexpr int SPLITS = CONFIG_SPLITS;  // of K, within a cluster

__device__ inline int rank_in_cluster() { return blockIdx.x % (CLUSTER * SPLITS); }

// The lowest rank among the blocks that have this one's split of K.
__device__ inline int first_sharer() { return rank_in_cluster() / CLUSTER * CLUSTER; }

// COUNT blocks, this one among them, whose ranks lie STRIDE apart.
template <int COUNT, int STRIDE>
struct Sharers {
  static constexpr int PARTS = COUNT;

  __device__ static int part() { return blockIdx.x / STRIDE % COUNT; }

  __device__ static unsigned short ranks() {
    constexpr int FROM_ZERO = ((1 << COUNT * STRIDE) - 1) / ((1 << STRIDE) - 1);
    return FROM_ZERO << (rank_in_cluster() - part() * STRIDE);
  }
};

using SharersOfA = Sharers<CLUSTER_N, CLUSTER_M>;
using SharersOfB = Sharers<CLUSTER_M, 1>;

__device__ inline Tile grid_of_clusters(int m, int n) {
  return {ceil_div(m, BM * CLUSTER_M), ceil_div(n, BN * CLUSTER_N)};
}

// This block's tile in that cluster of the grouped order. At the edges it may lie outside C.
__device__ inline Tile own_tile(int cluster, Tile clusters) {
  const auto [row, col] = grouped_order(cluster, clusters, ceil_div(GROUP_M, CLUSTER_M));
  return {row * CLUSTER_M + SharersOfB::part(), col * CLUSTER_N + SharersOfA::part()};
}

// The tiles of one persistent block. All blocks of a cluster take as many.
class ClusterScheduler {
 public:
  __device__ ClusterScheduler(int m, int n)
      : clusters_(grid_of_clusters(m, n)), index_(blockIdx.x / CLUSTER) {}

  // Every block has a first tile.
  __device__ Tile take() {
    const Tile tile = own_tile(index_, clusters_);
    index_ += gridDim.x / CLUSTER;
    return tile;
  }

  // False when this block has no tiles left.
  __device__ bool next(Tile& tile) {
    if (index_ >= clusters_.row * clusters_.col) return false;
    tile = take();
    return true;
  }

 private:
  Tile clusters_;
  int index_;
};
