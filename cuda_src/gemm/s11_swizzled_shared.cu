// XOR-swizzled shared memory.
//
// Limit:  ldmatrix reads the same 16 bytes of 8 rows at once. In plain rows those share their
//         banks, and are served one after another.
// Idea:   XOR each 16-byte chunk's position with its row number (see SwizzledTile). The 8 chunks
//         then cover all the banks, with no padding.
// Inputs: as for the mma.sync kernel, whose loop this is.
#define MMA_SYNC_LOOP_ONLY
#include "gemm/s10_mma_sync.cu"

DECLARE_SHARED_MEMORY(SlabPair<SwizzledTile>);

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    gemm_swizzled_shared(Matrix<const In> a, Matrix<const In> b, Matrix<Out> c) {
  mma_sync_tile<SlabPair<SwizzledTile>>(a, b, c);
}
