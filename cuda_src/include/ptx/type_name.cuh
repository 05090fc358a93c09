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

// FP8 is only moved, or made and read by PTX. The number is the bits of its exponent.
template <int EXPONENT>
struct Fp8 {
  unsigned char bits;
};
using E4m3 = Fp8<4>;
using E5m2 = Fp8<5>;

// The two operands of a product in FP8 may differ.
template <class A, class B>
struct Fp8Pair {};

template <int A, int B>
struct PtxType<Fp8Pair<Fp8<A>, Fp8<B>>> {
  static constexpr char wgmma[] = {'k',     '3', '2',     '.', 'f', '3',     '2', '.',     'e',
                                   '0' + A, 'm', '7' - A, '.', 'e', '0' + B, 'm', '7' - B, 0};
};

template <int E>
struct PtxType<Fp8<E>> : PtxType<Fp8Pair<Fp8<E>, Fp8<E>>> {
  static constexpr char name[] = {'e', '0' + E, 'm', '7' - E, 0};
};
