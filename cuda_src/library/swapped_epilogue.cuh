// The fused epilogue for a warpgroup's strips of a swapped tile, a chunk of 32 rows at a time.
//
// Each warp has 16 of a strip's columns. Of each 8 rows, lane i holds rows 2(i % 4) and the next,
// first in column i / 4 and then in the column 8 to its right.
#pragma once

#include "library/edge_tiles.cuh"
#include "library/epilogue.cuh"
#include "library/strips.cuh"
#include "ptx/elect.cuh"
#include "ptx/mma.cuh"
#include "ptx/named_barrier.cuh"

// C's rows start and end at multiples of 16 bytes.
constexpr bool ALIGNED_OUTPUT = CONFIG_ALIGNED_OUTPUT;
// The residual has reached the accumulators through the ring, and is not added here.
constexpr bool RESIDUAL_IN_RING = CONFIG_RESIDUAL_IN_RING;

constexpr int CHUNK_ROWS = CHUNK_LENGTH;
constexpr int STORED_ROWS = BM % 16 == 0 ? 16 : 8;  // by one warp, through the TMA

// `Map` is how the TMA sees what is stored.
template <class Map, int BUFFERS>
class SwappedEpilogueOf {
 public:
  struct OutputMaps {
    const Map &c, &preactivation, &up;  // unused unless ALIGNED_OUTPUT
  };
  static constexpr bool USES_TMA = ALIGNED_OUTPUT && sizeof(Out) == 2;
  using Buffer = SwizzledTile<short, CHUNK_ROWS, 64>;
  using Buffers = Buffer[BUFFERS];

  __device__ SwappedEpilogueOf(const Epilogue& c, OutputMaps maps, Buffers& buffers, int warp)
      : c_(c), maps_(maps), buffers_(buffers), warp_(warp) {}

  __device__ void move_to(Corner corner) {
    top_ = corner.top, left_ = corner.left + start_of_strip(warp_, 0);
    if constexpr (HAS_BIAS) {
#pragma unroll
      for (int i = 0; i < 2 * STRIPS; ++i) bias_[i] = c_.bias_at(own_col(i / 2) + i % 2 * 8);
    }
  }

  template <int PRODUCTS, int COUNT>
  __device__ __forceinline__ void finish(int chunk, const float (&acc)[PRODUCTS][COUNT],
                                         int strip = 0) {
    Chunk<PRODUCTS> own(chunk * CHUNK_ROWS, acc);
    const Place at = {top_ + chunk * CHUNK_ROWS, own.length, strip};
    if constexpr (PRODUCTS == 2) {
      c_.apply_gate(*this, own.values[0], own.values[1], at);
    } else {
      c_.apply<HAS_RESIDUAL && !RESIDUAL_IN_RING>(*this, own.values[0], at);
    }
  }

  // Adds a strip of the residual, which the TMA has laid out like a slab of A.
  __device__ __forceinline__ void add(float* acc, const auto& residual) const {
#pragma unroll
    for (int down = 0; down < BM; down += 16, acc += 8) {
      unsigned blocks[4];
      ldmatrix_transposed(blocks, residual.address(down + block_row(), block_col()));
#pragma unroll
      for (int i = 0; i < min(8, (BM - down) / 2); ++i)
        acc[i] += float(reinterpret_cast<const Out*>(blocks)[i]);
    }
  }

  // Shared memory must outlive the stores that read it.
  __device__ void drain() {
    if constexpr (USES_TMA) tma_store_wait<0>();
  }

 private:
  friend Epilogue;

  struct Place {
    int top, rows, strip;
  };

  __device__ __forceinline__ void add_bias(const Epilogue&, float* values, Place at) const {
#pragma unroll
    for (int i = 0; i < CHUNK_VALUES; ++i) values[i] += bias_[2 * at.strip + i / 2 % 2];
  }

  __device__ __forceinline__ void visit(auto function, auto* values, Place at) const {
#pragma unroll
    for (int i = 0; i < CHUNK_VALUES; ++i) {
      const int row = at.top + i / 4 * 8 + lane() % 4 * 2 + i % 2;
      if (i < at.rows / 2) function(values[i], row, own_col(at.strip) + i / 2 % 2 * 8);
    }
  }

  template <class T>
  __device__ __forceinline__ void store(const Matrix<T>& to, const float* values, Place at) {
    if constexpr (sizeof(T) == 4) {  // a warp's stores already fill whole sectors
      auto put = [&](float x, int row, int col) {
        if (to.contains(row, col)) *to.at(row, col) = x;
      };
      visit(put, values, at);
    } else {
      const Map& map = &to == &c_ ? maps_.c : &to == &c_.up ? maps_.up : maps_.preactivation;
      store_through_shared(to, map, at, values);
    }
  }

  __device__ static int lane() { return threadIdx.x % WARP_SIZE; }
  __device__ int own_col(int strip) const {
    return left_ + 64 * strip + warp_ % 4 * 16 + lane() / 4;
  }

  // Where this lane points ldmatrix and stmatrix, among 16 rows of the warpgroup's columns.
  __device__ static int block_row() { return lane() / 16 * 8 + lane() % 8; }
  __device__ int block_col() const { return warp_ % 4 * 16 + lane() / 8 % 2 * 8; }

  template <class T>
  __device__ __forceinline__ void store_through_shared(const Matrix<T>& to, const Map& map,
                                                       Place at, const float* values) {
    const int top = at.top, rows = at.rows, left = left_ + 64 * at.strip;
    Buffer& buffer = buffers_[turn_++ % BUFFERS];
    transpose_into<T>(buffer, rows, values);
    if constexpr (USES_TMA) {
      const int row = warp_ % 4 * STORED_ROWS;
      const bool sends = row < CHUNK_ROWS && is_elected();
      fence_for_tma();
      if (sends) tma_store_wait<BUFFERS - 2>();
      sync();  // this buffer is whole, and the next is free
      if (sends && row < rows) tma_store(map, top + row, left, &buffer.elements[row * 64]);
      if (sends && row >= rows) tma_store_nothing();
    } else {
      sync();  // this buffer is whole, and everyone has read the one before
      store_rows(to, buffer, top, left, rows);
    }
  }

  // A warp takes 8 whole rows, and so needs few addresses. All its loads go before the stores.
  template <class T>
  __device__ __forceinline__ void store_rows(const Matrix<T>& to, const Buffer& buffer, int top,
                                             int left, int rows) const {
    const int first = warp_ % 4 * 8, inside = min(rows, to.rows - top) - first, col = left + lane();
    const short* from = &buffer.elements[first * 64];
    short values[8][2];
#pragma unroll
    for (int i = 0; i < 16; ++i)
      values[i / 2][i % 2] = from[Buffer::index(i / 2, lane() + i % 2 * 32)];
    short* place = reinterpret_cast<short*>(to.at(top + first, col));
#pragma unroll
    for (int row = 0; row < 8; ++row, place += to.pitch) {
      if (row < inside && col < to.cols) place[0] = values[row][0];
      if (row < inside && col + 32 < to.cols) place[32] = values[row][1];
    }
  }

  template <class T>
  __device__ __forceinline__ void transpose_into(Buffer& buffer, int rows,
                                                 const float* values) const {
#pragma unroll
    for (int down = 0; down < CHUNK_ROWS; down += 16, values += 8) {
      unsigned blocks[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) blocks[i] = pack<T>(values[2 * i], values[2 * i + 1]);
      if (down < rows) stmatrix_transposed(buffer.address(down + block_row(), block_col()), blocks);
    }
  }

  __device__ void sync() const { named_barrier<WARPGROUP_SIZE>(1 + warp_ / 4); }

  const Epilogue& c_;
  OutputMaps maps_;
  Buffers& buffers_;
  int warp_, top_ = 0, left_ = 0;
  unsigned turn_ = 0;
  float bias_[2 * STRIPS];
};
