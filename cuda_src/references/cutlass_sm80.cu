// CUTLASS's Ampere kernel, cp.async and mma.sync: the yardstick of the multistage stages, and of
// the library's kernels for other GPUs. Its split-K has fp32 partial sums and a second kernel.
#include <cutlass/gemm/device/gemm.h>
#include <cutlass/gemm/device/gemm_splitk_parallel.h>

#include "references/cutlass_call.cuh"

using cutlass::gemm::GemmShape;

constexpr int WARP_M = CONFIG_BM >= 128 ? 64 : CONFIG_BM / 2;
constexpr int WARP_N = CONFIG_BN * (CONFIG_BM / WARP_M) / CONFIG_WARPS;
using BlockTile = GemmShape<CONFIG_BM, CONFIG_BN, CONFIG_BK>;
using WarpTile = GemmShape<WARP_M, WARP_N, CONFIG_BK>;

using Epilogue = cutlass::epilogue::thread::LinearCombination<
    Out, OUT_VECTOR, float, float, cutlass::epilogue::thread::ScaleType::OnlyAlphaScaling>;

#if CONFIG_IS_SPLIT
struct SplitCall : Call {
  float* partials;
  int splits;
};

using Gemm = cutlass::gemm::device::GemmSplitKParallel<
    In, RowMajor, In, LayoutB, Out, RowMajor, float, cutlass::arch::OpClassTensorOp,
    cutlass::arch::Sm80, BlockTile, WarpTile, GemmShape<16, 8, 16>, Epilogue,
    cutlass::epilogue::thread::Convert<float, 4, float>,
    cutlass::reduction::thread::ReduceAdd<float, float, OUT_VECTOR>,
    cutlass::gemm::threadblock::GemmSplitKHorizontalThreadblockSwizzle, CONFIG_STAGES, IN_VECTOR,
    IN_VECTOR>;

const char* run_gemm(const Call* plain) {
  const auto* call = static_cast<const SplitCall*>(plain);
  const Gemm::Arguments arguments({call->m, call->n, call->k}, {call->a, call->a_pitch},
                                  {call->b, call->b_pitch}, {call->c, call->c_pitch},
                                  {call->c, call->c_pitch}, {1.0f, 0.0f}, call->splits);
  Gemm gemm;
  cutlass::Status status = gemm.initialize(arguments, call->partials);
  if (status == cutlass::Status::kSuccess) status = gemm.run(call->stream);
  return status == cutlass::Status::kSuccess ? nullptr : cutlassGetStatusString(status);
}
#else
using Gemm =
    cutlass::gemm::device::Gemm<In, RowMajor, In, LayoutB, Out, RowMajor, float,
                                cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80, BlockTile,
                                WarpTile, GemmShape<16, 8, 16>, Epilogue,
                                cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<8>,
                                CONFIG_STAGES, IN_VECTOR, IN_VECTOR>;

const char* run_gemm(const Call* call) { return launch_device_gemm<Gemm>(*call); }
#endif
