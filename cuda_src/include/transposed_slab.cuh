// An fp32 slab of A kept transposed, so that a thread's rows for one k can be read as vectors.
#pragma once

template <int ROWS, int COLS>
class alignas(16) TransposedSlab {
 public:
  __device__ const float* at(int row, int col) const {
    return &groups_[col / 4][col % 4 * ROWS + row];
  }

  __device__ void put(int row, int col, uint4 vector) {
    const unsigned four[] = {vector.x, vector.y, vector.z, vector.w};
#pragma unroll
    for (int i = 0; i < 4; ++i) groups_[col / 4][i * ROWS + row] = __uint_as_float(four[i]);
  }

 private:
  // A warp puts this many rows of every group of four columns at once. That much padding moves
  // each group onto banks of its own.
  static constexpr int ROWS_PER_WARP = 32 * 4 / COLS;
  static_assert(COLS == 8 || COLS == 16 || COLS == 32, "BK must be 8, 16 or 32");

  float groups_[COLS / 4][4 * ROWS + ROWS_PER_WARP];
};
