// What the CUTLASS builds share: their element types and the C interface that ctypes calls.
#pragma once

#include <cuda_runtime.h>
#include <cutlass/cutlass.h>
#include <cutlass/layout/matrix.h>
#include <cutlass/numeric_types.h>

#include <type_traits>

using In = CONFIG_IN;
using Out = CONFIG_OUT;
using RowMajor = cutlass::layout::RowMajor;
using LayoutB = std::conditional_t<CONFIG_B_TRANSPOSED, cutlass::layout::ColumnMajor, RowMajor>;

constexpr int IN_VECTOR = 16 / sizeof(In);
constexpr int OUT_VECTOR = CONFIG_OUT_VECTOR;  // elements in one store of the epilogue

struct Call {
  const In* a;
  const In* b;
  Out* c;
  int64_t a_pitch, b_pitch, c_pitch;
  int m, n, k;
  // For the sm_90 tile scheduler.
  int sm_count, max_swizzle, raster_along_m;
  cudaStream_t stream;
};

// Returns nullptr, or why the launch failed.
extern "C" __attribute__((visibility("default"))) const char* run_gemm(const Call* call);

template <class Gemm>
const char* launch(const typename Gemm::Arguments& arguments, cudaStream_t stream) {
  if (Gemm::get_workspace_size(arguments) != 0) return "the kernel needs a workspace";
  Gemm gemm;
  cutlass::Status status = gemm.can_implement(arguments);
  if (status == cutlass::Status::kSuccess) status = gemm.initialize(arguments, nullptr, stream);
  if (status == cutlass::Status::kSuccess) status = gemm.run(stream);
  return status == cutlass::Status::kSuccess ? nullptr : cutlassGetStatusString(status);
}

template <class Gemm>
const char* launch_device_gemm(const Call& call) {
  const typename Gemm::Arguments arguments({call.m, call.n, call.k}, {call.a, call.a_pitch},
                                           {call.b, call.b_pitch}, {call.c, call.c_pitch},
                                           {call.c, call.c_pitch}, {1.0f, 0.0f});
  return launch<Gemm>(arguments, call.stream);
}
