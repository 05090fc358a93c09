// Which blocks of a cluster share a slab. Ranks go down the tiles, then across, and then along K.
#pragma once

#include "config.cuh"
#include "tile_order.cuh"

__device__ inline int rank_in_cluster() { return blockIdx.x % (CLUSTER * SPLITS); }

// The lowest rank among the blocks that have this one's range of K.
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
