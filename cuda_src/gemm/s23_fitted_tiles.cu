// Tiles fitted to the waves.
//
// Limit:  wave quantization. At 3072^3, tiles of 256 x 128 make 2.2 waves on 132 SMs, and take as
//         long as 3. Stream-K fills the last wave, but pays for a fixup.
// Idea:   with swapped operands, any multiple of 16 will do for BM. So the host tries each, and
//         takes the one whose waves end soonest: 192 there, for 2.9 waves of lower tiles. The
//         choice is the whole change. It is `fit_to_waves`, in
//         triton_kernels/core/select/heuristics.py.
// Inputs: as for the swapped kernel, whose loops these are.
#define SWAPPED_LOOPS_ONLY
#include "gemm/s22_swapped_operands.cu"

extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_fitted_tiles(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                      Matrix<Out> c, int k) {
  swapped_tiles(a, b, c, k);
}
