// The fused epilogue: what happens to the accumulators between the main loop and the store.
// For a plain product all but the store compiles to nothing.
#pragma once

#include "config.cuh"
#include "library/activations.cuh"
#include "matrix.cuh"

constexpr bool HAS_BIAS = CONFIG_HAS_BIAS;
constexpr bool HAS_ACTIVATION = CONFIG_HAS_ACTIVATION;
constexpr bool HAS_PREACTIVATION = CONFIG_HAS_PREACTIVATION;

__device__ inline void activate(float& x) { x = activations::CONFIG_ACTIVATION(x); }

template <class T, int COUNT>
__device__ __forceinline__ void activate(T (&acc)[COUNT]) {
#pragma unroll
  for (T& each : acc) activate(each);
}

// C, followed by the operands of the host's Epilogue in the order of its fields.
struct Epilogue : Matrix<Out> {
  Matrix<const In> bias;      // one row
  Matrix<Out> preactivation;  // the activation's input, which the backward pass needs

  __device__ float bias_at(int col) const { return col < bias.cols ? float(bias.data[col]) : 0.0f; }

  // The steps and their order. `layout` knows which element of C each accumulator is, from `place`.
  __device__ __forceinline__ void apply(auto&& layout, auto& acc, auto... place) const {
    if constexpr (HAS_BIAS) layout.add_bias(*this, acc, place...);
    if constexpr (HAS_PREACTIVATION) layout.store(preactivation, acc, place...);
    if constexpr (HAS_ACTIVATION) activate(acc);
    layout.store(*this, acc, place...);
  }
};
