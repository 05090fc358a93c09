// Which product of a batch a tile belongs to. Groups are a batch of unequal products: they divide
// the rows of A and C, or they divide K.
#pragma once

#include "config.cuh"
#include "matrix.cuh"
#include "tile_order.cuh"

constexpr bool IS_BATCH = CONFIG_IS_BATCH;
constexpr bool GROUPS_ROWS = CONFIG_GROUPS_ROWS, GROUPS_K = CONFIG_GROUPS_K;

// Three dimensions, outermost first. Groups are the last.
struct Batch {
  const int* offsets;  // where each group ends
  long long sizes[3];
  long long a_strides[3], b_strides[3], c_strides[3];  // 0 where that matrix is broadcast
};

struct Product {
  int indices[3];
  int first;  // where its group starts
  int m, k;
  int tile;  // counted from its first

  __device__ long long offset(const long long (&strides)[3]) const {
    return indices[0] * strides[0] + indices[1] * strides[1] + indices[2] * strides[2];
  }
};

// Tiles are numbered product by product. The rows past the last offset count as one more group,
// with K = 0, so that they become zeros.
class BatchScheduler {
 public:
  // The sizes are those of a whole product, before groups divide it.
  __device__ BatchScheduler(const Batch& batch, int m, int k, int tiles_across)
      : batch_(batch), m_(m), k_(k), across_(tiles_across) {}

  // False past the last tile. `index` must not decrease from call to call.
  __device__ __forceinline__ bool find(unsigned index, Product& product) {
    const int groups = batch_.sizes[2];
    if constexpr (GROUPS_ROWS) {
      while (index >= tiles_before_ + tiles_of(end_ - first_)) {
        if (group_ == groups) return false;
        tiles_before_ += tiles_of(end_ - first_);
        next_group(m_);
      }
      const int k = group_ < groups ? k_ : 0, tile = index - tiles_before_;
      product = {{0, 0, min(group_, groups - 1)}, first_, end_ - first_, k, tile};
      return true;
    } else {
      const unsigned number = index / tiles_of(m_), outer = number / groups;
      const unsigned middle = batch_.sizes[1];
      const int tile = index - number * tiles_of(m_);
      product = {{int(outer / middle), int(outer % middle), int(number % groups)}, 0, m_, k_, tile};
      if (product.indices[0] >= batch_.sizes[0]) return false;
      if constexpr (GROUPS_K) {
        while (group_ < product.indices[2]) next_group(k_);
        product.first = first_, product.k = end_ - first_;
      }
      return true;
    }
  }

 private:
  __device__ unsigned tiles_of(int rows) const { return ceil_div(rows, BM) * across_; }

  // Whatever the offsets hold, the groups lie one after the other, within `total`.
  __device__ void next_group(int total) {
    first_ = end_;
    end_ = ++group_ < batch_.sizes[2] ? clamp(batch_.offsets[group_], first_, total) : total;
  }

  const Batch& batch_;
  int m_, k_, across_;
  int group_ = -1, first_ = 0, end_ = 0;
  unsigned tiles_before_ = 0;
};

// Moves to one matrix of a batch, and keeps rows x cols of it, from (top, left).
template <bool TRANSPOSED, class T>
__device__ void narrow(Matrix<T>& x, long long offset, int top, int left, int rows, int cols) {
  x.data = (TRANSPOSED ? x.at(left, top) : x.at(top, left)) + offset;
  x.rows = TRANSPOSED ? cols : rows, x.cols = TRANSPOSED ? rows : cols;
}

// For kernels with a block for each tile: makes the matrices those of this block's product, and
// returns the number of its tile there. Negative if it has none, as the groups need fewer.
__device__ __forceinline__ int enter_product(const Batch& batch, Matrix<const In>& a,
                                             Matrix<const In>& b, Matrix<Out>& c) {
  if constexpr (!IS_BATCH) return blockIdx.x;
  const int n = c.cols;
  BatchScheduler tiles(batch, c.rows, A_TRANSPOSED ? a.rows : a.cols, ceil_div(n, BN));
  Product own;
  if (!tiles.find(blockIdx.x, own)) return -1;
  const int top = GROUPS_ROWS ? own.first : 0, k = GROUPS_K ? own.first : 0;
  narrow<A_TRANSPOSED>(a, own.offset(batch.a_strides), top, k, own.m, own.k);
  narrow<B_TRANSPOSED>(b, own.offset(batch.b_strides), k, 0, own.k, n);
  narrow<false>(c, own.offset(batch.c_strides), top, 0, own.m, n);
  return own.tile;
}
