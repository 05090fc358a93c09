// The fused epilogue for a warp's 16 rows of each strip of a tile that is not swapped, a chunk of
// 32 columns at a time. direct_epilogue.cuh describes the layout.
#pragma once

#include "library/edge_tiles.cuh"
#include "library/epilogue.cuh"
#include "library/strips.cuh"
#include "ptx/elect.cuh"
#include "ptx/mma.cuh"

template <int BUFFERS>
class UnswappedEpilogueOf {
 public:
  struct OutputMaps {
    const TensorMap &c, &preactivation, &up;
  };
  static constexpr bool USES_TMA = CONFIG_ALIGNED_OUTPUT && sizeof(Out) == 2 && BN >= CHUNK_LENGTH;
  using Buffer = SwizzledTile<short, 16, CHUNK_LENGTH>;
  using Buffers = Buffer[4 * BUFFERS];

  __device__ UnswappedEpilogueOf(const Epilogue& c, OutputMaps maps, Buffers& buffers, int warp)
      : c_(c), maps_(maps), buffers_(&buffers[warp % 4 * BUFFERS]), warp_(warp) {}

  __device__ void move_to(Corner corner) {
    top_ = corner.top + start_of_strip(warp_, 0) + warp_ % 4 * 16, left_ = corner.left;
    if constexpr (HAS_BIAS) {
#pragma unroll
      for (int i = 0; i < CHUNKS; ++i) bias_[i] = c_.bias_at(left_ + start_of(i) + lane());
    }
  }

  __device__ __forceinline__ void finish(int chunk, const auto& acc, int strip = 0) {
    Chunk<1> own(start_of(chunk), acc);
    const Place at = {top_ + 64 * strip, left_ + start_of(chunk), own.length, bias_[chunk]};
    c_.apply(*this, own.values[0], at);
  }

  // Shared memory must outlive the stores that read it.
  __device__ void drain() {
    if constexpr (USES_TMA) tma_store_wait<0>();
  }

 private:
  friend Epilogue;

  struct Place {
    int top, left, cols;
    float bias;  // of this lane's column
  };

  // The TMA's boxes are all alike, so the last chunk may repeat some of the one before.
  __device__ static int start_of(int chunk) {
    return USES_TMA ? min(chunk * CHUNK_LENGTH, BN - CHUNK_LENGTH) : chunk * CHUNK_LENGTH;
  }

  __device__ static int lane() { return threadIdx.x % WARP_SIZE; }
  __device__ static int across(int i) { return i / 4 * 8 + lane() % 4 * 2 + i % 2; }

  __device__ __forceinline__ void add_bias(const Epilogue&, float* values, Place at) const {
#pragma unroll
    for (int i = 0; i < CHUNK_VALUES; ++i) {
      if (i % 4 >= 2) continue;
      const float bias = __shfl_sync(~0u, at.bias, across(i));
      values[i] += bias, values[i + 2] += bias;
    }
  }

  __device__ __forceinline__ void visit(auto function, auto* values, Place at) const {
#pragma unroll
    for (int i = 0; i < CHUNK_VALUES; ++i) {
      const int row = at.top + lane() / 4 + i / 2 % 2 * 8;
      if (i < at.cols / 2) function(values[i], row, at.left + across(i));
    }
  }

  template <class T>
  __device__ __forceinline__ void store(const Matrix<T>& to, const float* values, Place at) {
    if constexpr (USES_TMA) {
      store_by_tma<T>(&to == &c_ ? maps_.c : maps_.preactivation, values, at);
    } else {
      auto put = [&](float x, int row, int col) {
        if (to.contains(row, col)) *to.at(row, col) = T(x);
      };
      visit(put, values, at);
    }
  }

  template <class T>
  __device__ __forceinline__ void store_by_tma(const TensorMap& map, const float* values,
                                               Place at) {
    Buffer& buffer = buffers_[turn_++ % BUFFERS];
    const bool sends = is_elected();
    if (sends) tma_store_wait<BUFFERS - 1>();
    __syncwarp();  // only the sender knows that the TMA is done with this buffer
#pragma unroll
    for (int col = 0; col < CHUNK_LENGTH; col += 16, values += 8) {
      unsigned blocks[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) blocks[i] = pack<T>(values[2 * i], values[2 * i + 1]);
      stmatrix(buffer.address(lane() % 16, col + lane() / 16 * 8), blocks);
    }
    fence_for_tma();
    __syncwarp();  // the box must be whole before it is sent
    if (sends) tma_store(map, at.top, at.left, &buffer);
  }

  const Epilogue& c_;
  OutputMaps maps_;
  Buffer* buffers_;
  int warp_, top_ = 0, left_ = 0;
  unsigned turn_ = 0;
  float bias_[CHUNKS];
};
