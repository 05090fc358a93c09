// The arguments that all of CUTLASS's Hopper kernels take.
#pragma once

#include "references/cutlass_call.cuh"

template <class Gemm>
typename Gemm::Arguments hopper_arguments(const Call& call) {
  typename Gemm::Arguments arguments{};
  arguments.mode = cutlass::gemm::GemmUniversalMode::kGemm;
  arguments.problem_shape = cute::append<cute::tuple_size_v<decltype(arguments.problem_shape)>>(
      cute::make_shape(call.m, call.n, call.k), 1);
  arguments.mainloop.ptr_A = call.a;
  arguments.mainloop.ptr_B = call.b;
  arguments.epilogue.ptr_D = call.c;
  cute::get<0>(arguments.mainloop.dA) = call.a_pitch;
  cute::get<CONFIG_B_TRANSPOSED ? 0 : 1>(arguments.mainloop.dB) = call.b_pitch;
  cute::get<0>(arguments.epilogue.dD) = call.c_pitch;
  arguments.hw_info.sm_count = call.sm_count;

  using Raster = decltype(arguments.scheduler.raster_order);
  arguments.scheduler.raster_order = call.raster_along_m ? Raster::AlongM : Raster::AlongN;
  arguments.scheduler.max_swizzle_size = call.max_swizzle;
  return arguments;
}
