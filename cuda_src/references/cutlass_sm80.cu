// CUTLASS's Ampere kernel, cp.async and mma.sync: the yardstick of the multistage stages.
#include <cutlass/gemm/device/gemm.h>

#include "references/cutlass_call.cuh"

using cutlass::gemm::GemmShape;

constexpr int WARP_M = CONFIG_BM >= 128 ? 64 : 32;
constexpr int WARP_N = CONFIG_BN * (CONFIG_BM / WARP_M) / CONFIG_WARPS;

using Epilogue = cutlass::epilogue::thread::LinearCombination<
    Out, OUT_VECTOR, float, float, cutlass::epilogue::thread::ScaleType::OnlyAlphaScaling>;

using Gemm = cutlass::gemm::device::Gemm<
    In, RowMajor, In, LayoutB, Out, RowMajor, float, cutlass::arch::OpClassTensorOp,
    cutlass::arch::Sm80, GemmShape<CONFIG_BM, CONFIG_BN, CONFIG_BK>,
    GemmShape<WARP_M, WARP_N, CONFIG_BK>, GemmShape<16, 8, 16>, Epilogue,
    cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<8>, CONFIG_STAGES, IN_VECTOR,
    IN_VECTOR>;

const char* run_gemm(const Call* call) { return launch_device_gemm<Gemm>(*call); }
