// The activations, each under the name that `linear` takes. The host passes that name as a macro.
// As in torch, NaN stays NaN, and all but ReLU turn minus infinity into NaN.
#pragma once

#include "ptx/approximate.cuh"

namespace activations {

// The hardware has powers of two. Callers fold this factor into their own constants.
constexpr float LOG2_E = 1.44269504f;

__device__ inline float sigmoid_base2(float x) {
  return approximate_reciprocal(1.0f + approximate_exp2(-x));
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

__device__ inline float identity(float x) { return x; }
__device__ inline float relu(float x) { return x < 0.0f ? 0.0f : x; }
__device__ inline float gelu(float x) { return x * normal_cdf(x); }
__device__ inline float silu(float x) { return x * sigmoid_base2(LOG2_E * x); }

// (1 + tanh u) / 2 is sigmoid 2u, which needs no subtraction.
__device__ inline float gelu_tanh(float x) {
  return x * sigmoid_base2(x * (1.59576912f * LOG2_E + 0.07135482f * LOG2_E * x * x));
}

// What each makes of a gradient that passes through it at x. Products are ordered so that a slope
// of zero meets no overflow.
namespace backward {

__device__ inline float identity(float grad, float) { return grad; }
__device__ inline float relu(float grad, float x) { return x <= 0.0f ? 0.0f : grad; }

__device__ inline float gelu(float grad, float x) {
  return grad * (normal_cdf(x) + 0.39894228f * approximate_exp2(-0.5f * LOG2_E * x * x) * x);
}

__device__ inline float silu(float grad, float x) {
  const float s = sigmoid_base2(LOG2_E * x);
  return grad * (s + s * (1.0f - s) * x);
}

__device__ inline float gelu_tanh(float grad, float x) {
  const float s = sigmoid_base2(x * (1.59576912f * LOG2_E + 0.07135482f * LOG2_E * x * x));
  const float bell = s * (1.0f - s) * x;
  return grad * (s + 1.59576912f * bell + 3 * 0.07135482f * (bell * x) * x);
}

}  // namespace backward
}  // namespace activations
