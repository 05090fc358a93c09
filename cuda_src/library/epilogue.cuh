// The fused epilogue: what happens to the accumulators between the main loop and the store.
// For a plain product all but the store compiles to nothing.
#pragma once

#include "config.cuh"
#include "library/activations.cuh"
#include "matrix.cuh"

using Bias = CONFIG_BIAS;

constexpr bool HAS_BIAS = CONFIG_HAS_BIAS;
constexpr bool HAS_ACTIVATION = CONFIG_HAS_ACTIVATION;
constexpr bool HAS_PREACTIVATION = CONFIG_HAS_PREACTIVATION;
constexpr bool HAS_UP = CONFIG_HAS_UP;
constexpr bool HAS_RESIDUAL = CONFIG_HAS_RESIDUAL;

__device__ inline void activate(float& x) { x = activations::CONFIG_ACTIVATION(x); }

template <class T, int COUNT>
__device__ __forceinline__ void activate(T (&acc)[COUNT]) {
#pragma unroll
  for (T& each : acc) activate(each);
}

// C, followed by the operands of the host's Epilogue in the order of its fields.
struct Epilogue : Matrix<Out> {
  Matrix<const Bias> bias;    // one row; under autocast it arrives in fp32, and is rounded here
  Matrix<Out> preactivation;  // the activation's input, which the backward pass needs
  Matrix<Out> up;             // what the activation is multiplied by
  Matrix<const Out> residual;

  __device__ float bias_at(int col) const {
    return col < bias.cols ? float(In(bias.data[col])) : 0.0f;
  }

  // The steps and their order. `layout` knows which element of C each accumulator is, from `place`.
  template <bool ADDS_RESIDUAL = HAS_RESIDUAL>
  __device__ __forceinline__ void apply(auto&& layout, auto& acc, auto... place) const {
    if constexpr (HAS_BIAS) layout.add_bias(*this, acc, place...);
    if constexpr (HAS_PREACTIVATION) layout.store(preactivation, acc, place...);
    if constexpr (HAS_ACTIVATION) activate(acc);
    if constexpr (HAS_UP || ADDS_RESIDUAL) {
      auto combine = [this](float& x, int row, int col) {
        row = min(row, rows - 1), col = min(col, cols - 1);  // a branch would serialize the loads
        if constexpr (HAS_UP) x *= float(*up.at(row, col));
        if constexpr (ADDS_RESIDUAL) x += float(*residual.at(row, col));
      };
      layout.visit(combine, acc, place...);
    }
    layout.store(*this, acc, place...);
  }

  // For a kernel that has computed `up` too, and so writes it where the others read it.
  template <int COUNT>
  __device__ __forceinline__ void apply_gate(auto&& layout, float (&gate)[COUNT],
                                             const float (&factor)[COUNT], auto... place) const {
    if constexpr (HAS_PREACTIVATION) layout.store(preactivation, gate, place...);
    if constexpr (HAS_UP) layout.store(up, factor, place...);
    activate(gate);
#pragma unroll
    for (int i = 0; i < COUNT; ++i) gate[i] *= factor[i];
    layout.store(*this, gate, place...);
  }
};
