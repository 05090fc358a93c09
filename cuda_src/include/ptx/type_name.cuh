// What PTX calls an element type. The "C" constraint pastes such a string into an instruction.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <class T>
struct PtxType;

template <>
struct PtxType<__half> {
  static constexpr char name[] = "f16";
};

template <>
struct PtxType<__nv_bfloat16> {
  static constexpr char name[] = "bf16";
};
