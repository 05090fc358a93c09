// CUTLASS's Hopper kernels: TMA, wgmma, warp specialization, clusters and a persistent scheduler.
// Cooperative: two warpgroups share a tile. Ping-pong: they take turns, each on a tile of its own.

// clang-format off: CUTLASS's headers depend on this order.
#include <cute/tensor.hpp>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
#include <cutlass/gemm/device/gemm_universal_adapter.h>
// clang-format on

#include "references/cutlass_hopper.cuh"

using cute::Int;
using Tile = cute::Shape<Int<CONFIG_BM>, Int<CONFIG_BN>, Int<CONFIG_BK>>;
using Cluster = cute::Shape<Int<CONFIG_CLUSTER_M>, Int<CONFIG_CLUSTER_N>, Int<1>>;

#if CONFIG_PINGPONG
using MainloopSchedule = cutlass::gemm::KernelTmaWarpSpecializedPingpong;
using EpilogueSchedule = cutlass::epilogue::TmaWarpSpecialized;
#else
using MainloopSchedule = cutlass::gemm::KernelTmaWarpSpecializedCooperative;
using EpilogueSchedule = cutlass::epilogue::TmaWarpSpecializedCooperative;
#endif

// With no source matrix (void), the epilogue leaves more shared memory to the pipeline.
using Epilogue = cutlass::epilogue::collective::CollectiveBuilder<
    cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Tile, Cluster,
    cutlass::epilogue::collective::EpilogueTileAuto, float, float, void, RowMajor, OUT_VECTOR, Out,
    RowMajor, OUT_VECTOR, EpilogueSchedule>::CollectiveOp;

using Mainloop = cutlass::gemm::collective::CollectiveBuilder<
    cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, In, RowMajor, IN_VECTOR, In, LayoutB,
    IN_VECTOR, float, Tile, Cluster,
    cutlass::gemm::collective::StageCountAutoCarveout<sizeof(Epilogue::SharedStorage)>,
    MainloopSchedule>::CollectiveOp;

using Kernel = cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int>, Mainloop, Epilogue>;
using Gemm = cutlass::gemm::device::GemmUniversalAdapter<Kernel>;

const char* run_gemm(const Call* call) {
  return launch<Gemm>(hopper_arguments<Gemm>(*call), call->stream);
}
