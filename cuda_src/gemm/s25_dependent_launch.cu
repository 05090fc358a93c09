// Programmatic dependent launch (PDL).
//
// Limit:  a kernel starts only when the one before it in the stream has ended. Its launch and its
//         prologue then take a microsecond or two, which is most of a small product's time.
// Idea:   the host lets it start early. It runs its prologue on any SM that is free, and waits for
//         the kernel before only when it is about to touch global memory.
// Inputs: as for the deferring kernel, whose loops these are.
#define DEFERRED_LOOPS_ONLY
#include "gemm/s24_deferred_epilogue.cu"
#include "ptx/dependent_launch.cuh"

extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_dependent_launch(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                          Matrix<Out> c, int k) {
  SwappedPipeline& pipeline = shared_memory<SwappedPipeline>();
  if (threadIdx.x == THREADS) prefetch(a), prefetch(b);  // no earlier kernel writes these
  pipeline.init();
  await_earlier_kernels();
  take_roles(pipeline, a, b, c, k);
}
