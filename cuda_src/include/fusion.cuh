// What `linear` does to the sums before they are stored: add a bias, and apply an activation.
// For a plain product all of it compiles to nothing.
#pragma once

#include "config.cuh"
#include "matrix.cuh"
#include "ptx/approximate.cuh"

using Bias = Matrix<const In>;  // one row

// C, with what goes into it besides the product.
struct Output : Matrix<Out> {
  Bias bias;
  Matrix<Out> preactivation;  // the activation's input, which the backward pass needs
};

__device__ inline float bias_at(const Bias& bias, int col) {
  return col < bias.cols ? float(bias.data[col]) : 0.0f;
}

// For a warp's 16 x COLS strip of tensor-core sums, as store_strip takes it.
template <int COUNT>
__device__ __forceinline__ void add_bias(float (&acc)[COUNT], const Bias& bias, int left) {
  if constexpr (HAS_BIAS) {
    struct alignas(2 * sizeof(In)) Pair {
      In first, second;
    };
    auto add = [&](int i, float first, float second) {
      acc[i] += first, acc[i + 1] += second, acc[i + 2] += first, acc[i + 3] += second;
    };
    const int col = left + threadIdx.x % 4 * 2;
    if (bias.has_aligned_rows() && left + 2 * COUNT <= bias.cols) {
#pragma unroll
      for (int i = 0; i < COUNT; i += 4) {
        const Pair pair = reinterpret_cast<const Pair*>(bias.data + col)[i];
        add(i, float(pair.first), float(pair.second));
      }
    } else {
#pragma unroll
      for (int i = 0; i < COUNT; i += 4) {
        add(i, bias_at(bias, col + 2 * i), bias_at(bias, col + 2 * i + 1));
      }
    }
  }
}

// The hardware has powers of two. Callers fold this factor into their own constants.
constexpr float LOG2_E = 1.44269504f;

__device__ inline float sigmoid(float x_log2_e) {
  return approximate_reciprocal(1.0f + approximate_exp2(-x_log2_e));
}

// Abramowitz and Stegun's formula 26.2.17. It errs by about an ulp of 1, as 1 + erf would, and has
// half the instructions.
__device__ inline float normal_cdf(float x) {
  const float t = approximate_reciprocal(1.0f + 0.2316419f * fabsf(x));
  const float series =
      0.31938153f +
      t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f)));
  const float tail = 0.39894228f * approximate_exp2(-0.5f * LOG2_E * x * x) * t * series;
  return x < 0.0f ? tail : 1.0f - tail;
}

// As in torch, NaN stays NaN, and all but ReLU turn minus infinity into NaN.
__device__ inline float activated(float x) {
  switch (ACTIVATION) {
    case Activation::RELU:
      return x < 0.0f ? 0.0f : x;
    case Activation::GELU:
      return x * normal_cdf(x);
    case Activation::GELU_TANH:  // (1 + tanh u) / 2 is sigmoid 2u, which needs no subtraction
      return x * sigmoid(x * (1.59576912f * LOG2_E + 0.07135482f * LOG2_E * x * x));
    case Activation::SILU:
      return x * sigmoid(LOG2_E * x);
    default:
      return x;
  }
}

template <int COUNT>
__device__ __forceinline__ void activate(float (&sums)[COUNT]) {
  if constexpr (ACTIVATION != Activation::NONE) {
#pragma unroll
    for (int i = 0; i < COUNT; ++i) sums[i] = activated(sums[i]);
  }
}
