// The compile-time choices of a kernel. The host passes them as macros, from a Config.
#pragma once

#include "ptx/type_name.cuh"

using In = CONFIG_IN;    // A and B. Accumulators are always fp32.
using Out = CONFIG_OUT;  // C

// A is stored as K x M. B is stored as N x K, like the weight of a linear layer.
constexpr bool A_TRANSPOSED = CONFIG_A_TRANSPOSED;
constexpr bool B_TRANSPOSED = CONFIG_B_TRANSPOSED;

// A block computes a BM x BN tile of C. Each step along K multiplies a BM x BK slab (k-tile) of A
// by a BK x BN slab of B.
constexpr int BM = CONFIG_BM;
constexpr int BN = CONFIG_BN;
constexpr int BK = CONFIG_BK;

constexpr int WARPS = CONFIG_WARPS;      // that multiply; a producer is extra
constexpr int STAGES = CONFIG_STAGES;    // pipeline depth: steps that shared memory holds at once
constexpr int GROUP_M = CONFIG_GROUP_M;  // rows of tiles in one band of the swizzled order

constexpr int WARP_SIZE = 32;
constexpr int THREADS = WARPS * WARP_SIZE;

// For __launch_bounds__: how many blocks an SM's registers hold if accumulators take half of a
// thread's. Unless it is told, the compiler takes a few more, and so a whole block less fits.
constexpr int BLOCKS_PER_SM = (BM * BN <= 64 * THREADS ? 16 : 8) / WARPS;
