// What PTX calls an element type. The "C" constraint pastes such a string into an instruction.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <class T>
struct PtxType;

template <>
struct PtxType<__half> {
  static constexpr char name[] = "f16";
  static constexpr char wgmma[] = "k16.f32.f16.f16";  // its depth, and all its types
};

template <>
struct PtxType<__nv_bfloat16> {
  static constexpr char name[] = "bf16";
  static constexpr char wgmma[] = "k16.f32.bf16.bf16";
};

template <>
struct PtxType<float> {
  static constexpr char wgmma[] = "k8.f32.tf32.tf32";
};
