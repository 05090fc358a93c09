// How the warpgroups divide a tile. wgmma's first operand is a strip of 64 rows of A, or with
// swapped operands of 64 columns of B. Along the tile's other side, any multiple of 8 will do.
#pragma once

#include "hopper_slabs.cuh"

constexpr bool SWAPPED = CONFIG_SWAPPED;
constexpr int ACROSS_STRIPS = SWAPPED ? BN : BM, STRIP_LENGTH = SWAPPED ? BM : BN;
constexpr int STRIPS = (ACROSS_STRIPS + 16 * WARPS - 1) / (16 * WARPS);  // of each warpgroup

static_assert(WARPS % 4 == 0 && (ACROSS_STRIPS + 63) / 64 == STRIPS * WARPS / 4,
              "each warpgroup of 4 warps must own as many strips of 64");
// Only if it has all of C's rows: wgmma reads on past the slab of A, for results below C.
static_assert(ACROSS_STRIPS % 64 == 0 || (!SWAPPED && !A_TRANSPOSED),
              "only a row-major A may end inside a strip");

// An epilogue takes a strip in chunks.
constexpr int CHUNK_LENGTH = 32, CHUNK_VALUES = CHUNK_LENGTH / 2;
constexpr int CHUNKS = (STRIP_LENGTH + CHUNK_LENGTH - 1) / CHUNK_LENGTH;

// Where one of this warp's strips starts, across the tile.
__device__ inline int start_of_strip(int warp, int strip) {
  return 64 * (warp / 4 * STRIPS + strip);
}

// Starts a step's wgmmas on one strip. One instruction spans 256 at most, and must fit in the
// registers that a thread has before setmaxnreg. So a long strip takes two.
template <int ACROSS, bool OWN_K_MAJOR, int LENGTH, bool K_MAJOR>
__device__ __forceinline__ void multiply_strip(float (&acc)[STRIP_LENGTH / 2],
                                               const Slab<ACROSS, OWN_K_MAJOR>& own, int start,
                                               const Slab<LENGTH, K_MAJOR>& other,
                                               bool first_step) {
  constexpr int LONGEST = WARPS <= 8 ? 256 : WARPS == 12 ? 192 : 128, UNIT = K_MAJOR ? 8 : 64;
  constexpr int HEAD =
      STRIP_LENGTH <= LONGEST ? STRIP_LENGTH : (STRIP_LENGTH / 2 + UNIT - 1) / UNIT * UNIT;
#pragma unroll
  for (int k = 0; k < BK; k += 32 / sizeof(In)) {
    const WgmmaOperand strip = own.operand(start, k);
    const bool add = k > 0 || !first_step;
    auto& head = reinterpret_cast<float (&)[HEAD / 2]>(acc);
    wgmma<In, !OWN_K_MAJOR, !K_MAJOR>(head, strip, other.operand(0, k), add);
    if constexpr (HEAD < STRIP_LENGTH) {
      auto& tail = reinterpret_cast<float (&)[(STRIP_LENGTH - HEAD) / 2]>(acc[HEAD / 2]);
      wgmma<In, !OWN_K_MAJOR, !K_MAJOR>(tail, strip, other.operand(HEAD, k), add);
    }
  }
}

template <int PRODUCTS>
struct Chunk {
  float values[PRODUCTS][CHUNK_VALUES];
  int length;

  // The accumulators of each product start with the strip.
  template <int COUNT>
  __device__ __forceinline__ Chunk(int start, const float (&acc)[PRODUCTS][COUNT])
      : length(min(CHUNK_LENGTH, STRIP_LENGTH - start)) {
#pragma unroll
    for (int n = 0; n < PRODUCTS * CHUNK_VALUES; ++n) {
      const int product = n / CHUNK_VALUES, i = n % CHUNK_VALUES;
      values[product][i] = i < length / 2 ? acc[product][start / 2 + i] : 0.0f;
    }
  }
};
