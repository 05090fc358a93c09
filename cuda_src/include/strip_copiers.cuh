// cp.async copies of fp32 strips: WIDTH rows of A or columns of B, which shared memory keeps with
// K running down. A group of GROUP threads shares a strip, and `rank` is this one's place in it.
#pragma once

#include "arithmetic.cuh"
#include "config.cuh"
#include "matrix.cuh"
#include "ptx/cp_async.cuh"
#include "shared_memory.cuh"

template <int WIDTH, int GROUP, bool K_MAJOR>
class StripCopier;

// K runs along memory, and cp.async can transpose only by moving single floats.
template <int WIDTH, int GROUP>
class StripCopier<WIDTH, GROUP, true> {
 public:
  // A warp copies 8 of K for 4 rows at once: the padding spreads those over all the banks.
  using Strip = float[BK][WIDTH + 4];

  __device__ StripCopier(const Matrix<const float>& from, int first, unsigned rank)
      : k_(rank % 8), row_(rank / 8), k_left_(from.cols - k_) {
#pragma unroll
    for (int pass = 0; pass < PASSES; ++pass) {
      // Rows past the edge repeat the last one, and their results are never stored.
      sources_[pass] = from.at(min(first + pass * STRIDE + row_, from.rows - 1), k_);
    }
  }

  __device__ void start_next(Strip& strip) {
#pragma unroll
    for (int pass = 0; pass < PASSES; ++pass) {
#pragma unroll
      for (int along = 0; along < BK; along += 8) {
        const unsigned target = shared_address(&strip[k_ + along][pass * STRIDE + row_]);
        cp_async_float(target, sources_[pass] + along, along < k_left_);
      }
      sources_[pass] += BK;
    }
    k_left_ -= BK;
  }

 private:
  static constexpr int STRIDE = GROUP / 8, PASSES = WIDTH / STRIDE;
  static_assert(BK % 8 == 0, "BK must be a multiple of 8");

  const float* sources_[PASSES];
  int k_, row_, k_left_;
};

// K already runs down, so the copies are vectors.
template <int WIDTH, int GROUP>
class StripCopier<WIDTH, GROUP, false> {
 public:
  using Strip = float[BK][WIDTH];

  __device__ StripCopier(const Matrix<const float>& from, int first, unsigned rank)
      : k_(rank * 4 / WIDTH),
        col_(rank * 4 % WIDTH),
        source_(from.at(k_, first + col_)),
        pitch_(from.pitch),
        k_left_(from.rows - k_),
        bytes_(clamp(from.cols - first - col_, 0, 4) * sizeof(float)) {}

  __device__ void start_next(Strip& strip) {
#pragma unroll
    for (int down = 0; down < BK; down += STRIDE) {
      cp_async(shared_address(&strip[k_ + down][col_]), source_, down < k_left_ ? bytes_ : 0);
      source_ += STRIDE * pitch_;
    }
    k_left_ -= BK;
  }

 private:
  static constexpr int STRIDE = GROUP * 4 / WIDTH;
  static_assert(BK % STRIDE == 0, "the warps that share a strip must divide it evenly");

  int k_, col_;
  const float* source_;
  long long pitch_;
  int k_left_, bytes_;
};
