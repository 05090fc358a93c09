// Vector accesses.
//
// Limit:  at 2 or 4 bytes an instruction, too few bytes are in flight to keep DRAM busy.
// Idea:   a thread reads a square of 16-byte rows, turns it in its registers, and so has 16-byte
//         rows of the result. Shared memory only regroups those, so that a warp's writes are long.
//         Blocks go along the rows of the result, because DRAM minds scattered writes most.
//         `transpose` runs this kernel, so it also uses PDL, as the GEMM stage of that name
//         explains.
// Inputs: 16- or 32-bit, row-major. Rows that aren't aligned to 16 bytes move element by element.
#include "ptx/dependent_launch.cuh"
#include "tile_order.cuh"
#include "vector_access.cuh"

constexpr int SIDE = VECTOR<In>;
constexpr int SQUARES_DOWN = BM / SIDE, SQUARES_ACROSS = BN / SIDE;

static_assert(SQUARES_DOWN * SQUARES_ACROSS == THREADS, "each thread must have one square");
static_assert(SQUARES_DOWN % 8 == 0 && SQUARES_ACROSS % 8 == 0,
              "both sides of the tile must be multiples of 128 bytes");

__device__ inline uint4 column_of(const uint4 (&square)[SIDE], int col) {
  auto word = [&](int row, int index) { return (&square[row].x)[index]; };
  if constexpr (SIDE == 4) {
    return {word(0, col), word(1, col), word(2, col), word(3, col)};
  } else {
    auto pair = [&](int row) {  // the low or the high halves of two rows' words
      return __byte_perm(word(row, col / 2), word(row + 1, col / 2), col % 2 ? 0x7632 : 0x5410);
    };
    return {pair(0), pair(2), pair(4), pair(6)};
  }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    transpose_vectorized(Matrix<const In> x, Matrix<In> out) {
  // Rows of the result, swizzled by the square that each came from.
  __shared__ uint4 turned[BN][SQUARES_DOWN];
  const Tile tile = column_major_order(blockIdx.x, {ceil_div(x.rows, BM), ceil_div(x.cols, BN)});
  const int top = tile.row * BM, left = tile.col * BN;

  const int down = threadIdx.x / SQUARES_ACROSS, across = threadIdx.x % SQUARES_ACROSS;
  const int row = top + down * SIDE, col = left + across * SIDE;
  await_earlier_kernels();
  uint4 square[SIDE];
  if (x.has_aligned_rows() && x.contains(top + BM - 1, left + BN - 1)) {
#pragma unroll
    for (int i = 0; i < SIDE; ++i) square[i] = *reinterpret_cast<const uint4*>(x.at(row + i, col));
  } else {
#pragma unroll
    for (int i = 0; i < SIDE; ++i) square[i] = gather_vector(x, row + i, col);
  }
#pragma unroll
  for (int i = 0; i < SIDE; ++i)
    turned[across * SIDE + i][down ^ across % 8] = column_of(square, i);
  __syncthreads();  // every thread writes out what others read in

#pragma unroll
  for (int i = 0; i < SIDE; ++i) {
    const int line = i * SQUARES_ACROSS + threadIdx.x / SQUARES_DOWN;
    const int vector = threadIdx.x % SQUARES_DOWN;
    store_vector(out, left + line, top + vector * SIDE, turned[line][vector ^ line / SIDE % 8]);
  }
}
