// Swizzled (grouped) tile order, also called threadblock rasterization.
//
// Limit:  in row-major order the blocks that run together form a long, flat strip of C. Each such
//         wave reads all of B, which comes from DRAM again once it outgrows the L2.
// Idea:   walk bands of GROUP_M rows column by column. A wave is then nearly square, and touches
//         far fewer rows of A and columns of B for the same work.
// Inputs: as for the multistage kernel, whose loop this is.
#define MULTISTAGE_LOOP_ONLY
#include "gemm/s13_multistage.cu"

extern "C" __global__ void __launch_bounds__(THREADS)
    gemm_swizzled_order(Matrix<const In> a, Matrix<const In> b, Matrix<Out> c) {
  const Tile grid = {ceil_div(c.rows, BM), ceil_div(c.cols, BN)};
  multistage_tile(a, b, c, grouped_order(blockIdx.x, grid, GROUP_M));
}
