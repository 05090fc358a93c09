// CUTLASS's cooperative Hopper kernels in FP8. Tensor-wise and row-wise scales are nodes of its
// epilogue, and block scales have a main loop of their own.

// clang-format off: CUTLASS's headers depend on this order.
#include <cute/tensor.hpp>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
#include <cutlass/gemm/device/gemm_universal_adapter.h>
// clang-format on

#include "references/cutlass_hopper.cuh"

namespace fusion = cutlass::epilogue::fusion;
using cute::Int;
using Tile = cute::Shape<Int<CONFIG_BM>, Int<CONFIG_BN>, Int<128>>;
using Cluster = cute::Shape<Int<CONFIG_CLUSTER_M>, Int<CONFIG_CLUSTER_N>, Int<1>>;

struct ScaledCall : Call {
  const float *scale_a, *scale_b;
};

template <class Result, class Factor, class Input>
using Times = fusion::Sm90EVT<fusion::Sm90Compute<cutlass::multiplies, Result, float,
                                                  cutlass::FloatRoundStyle::round_to_nearest>,
                              Factor, Input>;

#if CONFIG_BLOCK_WISE
using Blocks = cutlass::detail::Sm90BlockwiseScaleConfig<1, 128, 128, cute::GMMA::Major::MN,
                                                         cute::GMMA::Major::K>;
using MainLayoutA = cute::tuple<RowMajor, decltype(Blocks::deduce_layoutSFA())>;
using MainLayoutB = cute::tuple<LayoutB, decltype(Blocks::deduce_layoutSFB())>;
using Schedule = cutlass::gemm::KernelTmaWarpSpecializedCooperativeFP8Blockwise;
using Scaling = fusion::Sm90EVT<fusion::Sm90AccFetch>;
#else
using MainLayoutA = RowMajor;
using MainLayoutB = LayoutB;
using Schedule =
    std::conditional_t<CONFIG_PROMOTES, cutlass::gemm::KernelTmaWarpSpecializedCooperative,
                       cutlass::gemm::KernelTmaWarpSpecializedCooperativeFP8FastAccum>;
#if CONFIG_ROW_WISE
using Scaling = Times<Out, fusion::Sm90ColBroadcast<0, Tile, float>,
                      Times<float, fusion::Sm90RowBroadcast<0, Tile, float>, fusion::Sm90AccFetch>>;
#else
using BothScales = fusion::Sm90ScalarBroadcast<float, cute::Stride<Int<0>, Int<0>, Int<0>>, 2>;
using Scaling = Times<Out, BothScales, fusion::Sm90AccFetch>;
#endif
#endif

using Epilogue = cutlass::epilogue::collective::CollectiveBuilder<
    cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Tile, Cluster,
    cutlass::epilogue::collective::EpilogueTileAuto, float, float, void, RowMajor, OUT_VECTOR, Out,
    RowMajor, OUT_VECTOR, cutlass::epilogue::TmaWarpSpecializedCooperative, Scaling>::CollectiveOp;

using Mainloop = cutlass::gemm::collective::CollectiveBuilder<
    cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, In, MainLayoutA, IN_VECTOR, In,
    MainLayoutB, IN_VECTOR, float, Tile, Cluster,
    cutlass::gemm::collective::StageCountAutoCarveout<sizeof(Epilogue::SharedStorage)>,
    Schedule>::CollectiveOp;

using Kernel =
    cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>, Mainloop, Epilogue>;
using Gemm = cutlass::gemm::device::GemmUniversalAdapter<Kernel>;

const char* run_gemm(const Call* plain) {
  const auto* call = static_cast<const ScaledCall*>(plain);
  Gemm::Arguments arguments = hopper_arguments<Gemm>(*call);
#if CONFIG_BLOCK_WISE
  arguments.mainloop.ptr_SFA = call->scale_a;
  arguments.mainloop.ptr_SFB = call->scale_b;
  arguments.mainloop.layout_SFA = Blocks::tile_atom_to_shape_SFA(arguments.problem_shape);
  arguments.mainloop.layout_SFB = Blocks::tile_atom_to_shape_SFB(arguments.problem_shape);
#elif CONFIG_ROW_WISE
  arguments.epilogue.thread = {{call->scale_a}, {{call->scale_b}, {}, {}}, {}};
#else
  arguments.epilogue.thread = {{{}, {call->scale_a, call->scale_b}}, {}, {}};
#endif
  return launch<Gemm>(arguments, call->stream);
}
