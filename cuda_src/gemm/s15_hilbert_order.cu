// Hilbert tile order.
//
// Limit:  a band's height suits one size of wave and of cache, and each band ends with a jump back
//         to the first column.
// Idea:   follow a Hilbert curve, on which any run of tiles is compact, whatever its length.
// Inputs: as for the multistage kernel, whose loop this is. The grid of tiles can have any size.
#define MULTISTAGE_LOOP_ONLY
#include "gemm/s13_multistage.cu"

extern "C" __global__ void __launch_bounds__(THREADS)
    gemm_hilbert_order(Matrix<const In> a, Matrix<const In> b, Matrix<Out> c) {
  const Tile grid = {ceil_div(c.rows, BM), ceil_div(c.cols, BN)};
  multistage_tile(a, b, c, hilbert_order(blockIdx.x, grid));
}
