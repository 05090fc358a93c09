// A swizzled tile.
//
// Limit:  a column of the tile lies in one bank, so reading it takes 32 passes.
// Idea:   XOR the position of each 4-byte word with its row number. Rows and columns then both
//         cover all the banks.
// Inputs: 16- or 32-bit, row-major.
#define SHARED_TILE_LOOPS_ONLY
#include "transpose/t02_shared_tile.cu"

constexpr int PER_WORD = 4 / sizeof(In);
static_assert(BN % (32 * PER_WORD) == 0, "a row of the tile must be a multiple of 128 bytes");

extern "C" __global__ void __launch_bounds__(THREADS)
    transpose_swizzled(Matrix<const In> x, Matrix<In> out) {
  transpose_tile(x, out, [](int row, int col) { return col ^ row % 32 * PER_WORD; });
}
