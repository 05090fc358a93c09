// CUTLASS's fp32 kernel for the CUDA cores, with cp.async: the yardstick of the fp32 stages.
#include <cutlass/gemm/device/gemm.h>

#include "references/cutlass_call.cuh"

using cutlass::gemm::GemmShape;

constexpr int WARP_ROWS = CONFIG_WARPS == 2 || CONFIG_BN > CONFIG_BM ? 2 : CONFIG_WARPS / 2;
constexpr int WARP_COLS = CONFIG_WARPS / WARP_ROWS;

using Epilogue = cutlass::epilogue::thread::LinearCombination<
    float, 1, float, float, cutlass::epilogue::thread::ScaleType::OnlyAlphaScaling>;

using Gemm = cutlass::gemm::device::Gemm<
    float, RowMajor, float, LayoutB, float, RowMajor, float, cutlass::arch::OpClassSimt,
    cutlass::arch::Sm80, GemmShape<CONFIG_BM, CONFIG_BN, CONFIG_BK>,
    GemmShape<CONFIG_BM / WARP_ROWS, CONFIG_BN / WARP_COLS, CONFIG_BK>, GemmShape<1, 1, 1>,
    Epilogue, cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<8>, CONFIG_STAGES>;

const char* run_gemm(const Call* call) { return launch_device_gemm<Gemm>(*call); }
