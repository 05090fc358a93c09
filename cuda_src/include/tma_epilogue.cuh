// The TMA epilogue: a warp's accumulators go to shared memory, and the TMA stores them from there.
#pragma once

#include "hopper_slabs.cuh"
#include "ptx/mma.cuh"

// A warp owns 16 rows of the tile and sends them a box at a time, filling one buffer while the TMA
// reads the other. It waits for no other warp, and needs far less shared memory than a whole tile.
class TmaEpilogue {
 public:
  static constexpr int COLS = 128 / sizeof(Out);

  __device__ void store_strip(const auto& c, int top, int left, const Accumulators& acc) {
#pragma unroll
    for (int i = 0; i < BN / COLS; ++i) store_box(c, top, left, i, &acc[i * COLS / 2]);
  }

  __device__ void store_box(const auto& c, int top, int left, int i, const float* acc) {
    Box& box = buffers_[i % BUFFERS];
    if (is_sender()) tma_store_wait<BUFFERS - 1>();
    __syncwarp();  // only the sender knows that the TMA is done with this buffer
    fill(box, acc);
    fence_for_tma();
    __syncwarp();  // the box must be whole before it is sent
    if (is_sender()) tma_store(c, top, left + i * COLS, &box);
  }

  // Shared memory must outlive the stores that read it.
  __device__ void drain() {
    if (is_sender()) tma_store_wait<0>();
  }

 private:
  static constexpr int BUFFERS = BN / COLS % 2 == 0 ? 2 : 1;
  using Box = SwizzledTile<Out, 16, COLS>;

  __device__ static bool is_sender() { return threadIdx.x % WARP_SIZE == 0; }

  template <class T>
  __device__ static void fill(SwizzledTile<T, 16, COLS>& box, const float* acc) {
    const int lane = threadIdx.x % WARP_SIZE;
    if constexpr (sizeof(T) == 2) {
#pragma unroll
      for (int col = 0; col < COLS; col += 16) {
        unsigned blocks[4];
#pragma unroll
        for (int i = 0; i < 4; ++i)
          blocks[i] = pack<T>(acc[col / 2 + 2 * i], acc[col / 2 + 2 * i + 1]);
        stmatrix(box.address(lane % 16, col + lane / 16 * 8), blocks);
      }
    } else {
#pragma unroll
      for (int i = 0; i < COLS / 2; i += 2) {
        const unsigned address = box.address(lane / 4 + i % 4 * 4, i / 4 * 8 + lane % 4 * 2);
        *static_cast<float2*>(__cvta_shared_to_generic(address)) = {acc[i], acc[i + 1]};
      }
    }
  }

  Box buffers_[BUFFERS];
};
