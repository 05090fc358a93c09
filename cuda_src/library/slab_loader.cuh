// One thread's loads of an operand's slabs, of any size: by cp.async, or before sm_80 through
// registers. A slab lies in shared memory as its matrix does in global memory.
#pragma once

#include "arithmetic.cuh"
#include "config.cuh"
#include "matrix.cuh"
#include "ptx/cp_async.cuh"
#include "shared_memory.cuh"

constexpr bool HAS_CP_ASYNC = __CUDA_ARCH__ >= 800;
// A small tile has few multiplies to hide its copies' instructions among. Where no stored row ends
// inside a vector, simpler ones will do. Large tiles run faster without them.
constexpr bool SIMPLE_COPIES = CONFIG_WHOLE_VECTORS && BM * BN < 128 * 128;

// SIDE rows of A or columns of B. If K_MAJOR, K runs along memory.
template <int SIDE, bool K_MAJOR>
class SlabLoader {
 public:
  static constexpr int ROWS = K_MAJOR ? SIDE : BK, COLS = K_MAJOR ? BK : SIDE;
  using Slab = SwizzledTile<In, ROWS, COLS>;

  // From row or column `first` on, and K from `begin` to `end`. Past those, zeros arrive.
  __device__ SlabLoader(const Matrix<const In>& from, int first, int begin, int end)
      : pitch_(from.pitch) {
    const int top = row() + (K_MAJOR ? first : begin), left = col() + (K_MAJOR ? begin : first);
    source_ = from.at(top, left);
    rows_left_ = (K_MAJOR ? from.rows : end) - top;
    cols_left_ = (K_MAJOR ? end : from.cols) - left;
  }

  // Starts the next of a slab's PARTS parts.
  template <int PARTS>
  __device__ __forceinline__ void start(Slab& slab, int part) {
#pragma unroll
    for (int pass = part * PASSES / PARTS; pass < (part + 1) * PASSES / PARTS; ++pass) {
      const int down = pass * ROWS_PER_PASS, valid = down < rows_left_ ? bytes() : 0;
      if constexpr (HAS_CP_ASYNC && SIMPLE_COPIES) {
        const int rows = cols_left_ > 0 ? rows_left_ : 0;
        if (is_in_slab(down))
          cp_async_below(slab.address(row() + down, col()), source_, down, rows);
      } else if constexpr (HAS_CP_ASYNC) {
        if (is_in_slab(down)) cp_async(slab.address(row() + down, col()), source_, valid);
      } else {
        const bool is_read = valid && is_in_slab(down);
        fetched_[pass] = is_read ? __ldg(reinterpret_cast<const uint4*>(source_)) : uint4{};
      }
      source_ += ROWS_PER_PASS * pitch_;
    }
  }

  // After the last part.
  __device__ __forceinline__ void finish(Slab& slab) {
    if constexpr (!HAS_CP_ASYNC) {
#pragma unroll
      for (int pass = 0; pass < PASSES; ++pass) {
        const int down = pass * ROWS_PER_PASS;
        if (K_MAJOR && cols_left_ < CHUNK) clear_past_k(fetched_[pass]);
        if (is_in_slab(down)) slab.put(row() + down, col(), fetched_[pass]);
      }
    }
    source_ +=
        K_MAJOR ? COLS - PASSES * ROWS_PER_PASS * pitch_ : (ROWS - PASSES * ROWS_PER_PASS) * pitch_;
    (K_MAJOR ? cols_left_ : rows_left_) -= BK;
  }

 private:
  static constexpr int CHUNK = 16 / sizeof(In), ROWS_PER_PASS = THREADS * CHUNK / COLS;
  static constexpr int PASSES = (ROWS + ROWS_PER_PASS - 1) / ROWS_PER_PASS;
  static_assert(THREADS * CHUNK % COLS == 0, "the threads must load whole rows of a slab");

  __device__ static int row() { return threadIdx.x * CHUNK / COLS; }
  __device__ static int col() { return threadIdx.x * CHUNK % COLS; }
  __device__ static bool is_in_slab(int down) {
    return down + ROWS_PER_PASS <= ROWS || down + row() < ROWS;
  }
  __device__ int bytes() const { return clamp(cols_left_, 0, CHUNK) * sizeof(In); }

  __device__ void clear_past_k(uint4& vector) const {
    auto mask = [&](int word) { return __funnelshift_lc(~0u, 0, 8 * max(bytes() - 4 * word, 0)); };
    vector = {vector.x & mask(0), vector.y & mask(1), vector.z & mask(2), vector.w & mask(3)};
  }

  const In* source_;
  long long pitch_;
  int rows_left_, cols_left_;
  uint4 fetched_[PASSES];
};

using LoaderOfA = SlabLoader<BM, !A_TRANSPOSED>;
using LoaderOfB = SlabLoader<BN, B_TRANSPOSED>;

struct Slabs {
  LoaderOfA::Slab a;
  LoaderOfB::Slab b;
};
