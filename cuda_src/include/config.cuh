// The compile-time choices of a kernel. The host passes them as macros, from a Config.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

using In = CONFIG_IN;    // A and B. Sums are always fp32.
using Out = CONFIG_OUT;  // C

// A is stored as K x M. B is stored as N x K, like the weight of a linear layer.
constexpr bool A_TRANSPOSED = CONFIG_A_TRANSPOSED;
constexpr bool B_TRANSPOSED = CONFIG_B_TRANSPOSED;

// C's rows start and end at multiples of 16 bytes. Set only for the kernels that adapt to it.
constexpr bool ALIGNED_OUTPUT = CONFIG_ALIGNED_OUTPUT;

// What is fused into the epilogue: see fusion.cuh.
enum class Activation { NONE, RELU, GELU, GELU_TANH, SILU };
constexpr Activation ACTIVATION = Activation::CONFIG_ACTIVATION;
constexpr bool HAS_BIAS = CONFIG_HAS_BIAS;
constexpr bool KEEPS_PREACTIVATION = CONFIG_KEEPS_PREACTIVATION;

// A block computes a BM x BN tile of C. Each step along K multiplies a BM x BK slab of A by a
// BK x BN slab of B.
constexpr int BM = CONFIG_BM;
constexpr int BN = CONFIG_BN;
constexpr int BK = CONFIG_BK;

constexpr int WARPS = CONFIG_WARPS;      // that multiply; a producer is extra
constexpr int STAGES = CONFIG_STAGES;    // steps whose slabs shared memory holds at once
constexpr int GROUP_M = CONFIG_GROUP_M;  // rows of tiles in one band of the swizzled order
constexpr int SPLITS = CONFIG_SPLITS;    // ranges of K

// Blocks one above the other that share their slabs of B, and side by side that share those of A.
constexpr int CLUSTER_M = CONFIG_CLUSTER_M;
constexpr int CLUSTER_N = CONFIG_CLUSTER_N;
constexpr int CLUSTER = CLUSTER_M * CLUSTER_N;

// The switches of the last 16-bit stages. Config, in config.py, says what each one means.
constexpr bool SWAPPED = CONFIG_SWAPPED;
constexpr bool DEFERS_STORES = CONFIG_DEFERS_STORES;
constexpr bool DEPENDENT_LAUNCH = CONFIG_DEPENDENT_LAUNCH;

// The switches of the last fp32 stage.
constexpr bool HILBERT = CONFIG_HILBERT;
constexpr bool PARTIAL_BARRIERS = CONFIG_PARTIAL_BARRIERS;

constexpr int WARP_SIZE = 32;
constexpr int THREADS = WARPS * WARP_SIZE;

// For __launch_bounds__: how many blocks an SM's registers hold if sums take half of a thread's.
// Unless it is told, the compiler takes a few registers more, and so a whole block less fits.
constexpr int BLOCKS_PER_SM = (BM * BN <= 64 * THREADS ? 16 : 8) / WARPS;
