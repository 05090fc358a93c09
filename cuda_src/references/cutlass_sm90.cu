// CUTLASS's Hopper kernels: TMA, wgmma, warp specialization, clusters and a persistent scheduler.
// Cooperative: two warpgroups share a tile. Ping-pong: they take turns, each on a tile of its own.

// clang-format off: CUTLASS's headers depend on this order.
#include <cute/tensor.hpp>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
#include <cutlass/gemm/device/gemm_universal_adapter.h>
// clang-format on

#include "references/cutlass_call.cuh"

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
  Gemm::Arguments arguments{};
  arguments.mode = cutlass::gemm::GemmUniversalMode::kGemm;
  arguments.problem_shape = {call->m, call->n, call->k};
  arguments.mainloop.ptr_A = call->a;
  arguments.mainloop.ptr_B = call->b;
  arguments.epilogue.ptr_D = call->c;
  cute::get<0>(arguments.mainloop.dA) = call->a_pitch;
  cute::get<CONFIG_B_TRANSPOSED ? 0 : 1>(arguments.mainloop.dB) = call->b_pitch;
  cute::get<0>(arguments.epilogue.dD) = call->c_pitch;
  arguments.hw_info.sm_count = call->sm_count;

  using Raster = decltype(arguments.scheduler.raster_order);
  arguments.scheduler.raster_order = call->raster_along_m ? Raster::AlongM : Raster::AlongN;
  arguments.scheduler.max_swizzle_size = call->max_swizzle;
  return launch<Gemm>(arguments, call->stream);
}
