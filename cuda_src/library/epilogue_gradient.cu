// An epilogue run backwards, in one pass over its result's gradient: the gradients of the
// preactivation and of `up`, which the backward products take, and that of the bias.
//
// A block takes every so-manyth tile of one column of tiles, which make a band, and leaves one row
// of sums. The outputs' rows are aligned, and a row's last vector may reach into their padding.
#include "library/any_vector.cuh"
#include "library/epilogue.cuh"
#include "ptx/dependent_launch.cuh"

constexpr bool ALIGNED = CONFIG_ALIGNED;  // the inputs' rows start and end at multiples of 16 bytes
constexpr int WIDTH = VECTOR<In>, PER_ROW = BN / WIDTH, STRIDE = THREADS / PER_ROW;
constexpr int PASSES = BM / STRIDE;

struct Inputs {
  Matrix<const In> grad, preactivation, up;
};

struct Gradients {
  Matrix<In> of_preactivation, of_up;
  Matrix<Bias> sums;
};

union Vector {
  uint4 bits = {};
  In values[WIDTH];

  __device__ Vector() {}

  __device__ void read(const Matrix<const In>& from, int row, int col) {
    if (!from.contains(row, col)) return;
    bits = ALIGNED ? *reinterpret_cast<const uint4*>(from.at(row, col))
                   : read_any_vector(from, row, col);
  }

  __device__ void write(const Matrix<In>& to, int row, int col) const {
    if (to.contains(row, col)) *reinterpret_cast<uint4*>(to.at(row, col)) = bits;
  }
};

__device__ inline void one_tile(const Inputs& in, const Gradients& out, int top, int col,
                                float (&sums)[WIDTH]) {
  Vector grad[PASSES], preactivation[PASSES], up[PASSES];
#pragma unroll
  for (int pass = 0; pass < PASSES; ++pass) {  // all in flight together
    grad[pass].read(in.grad, top + pass * STRIDE, col);
    if constexpr (HAS_ACTIVATION)
      preactivation[pass].read(in.preactivation, top + pass * STRIDE, col);
    if constexpr (HAS_UP) up[pass].read(in.up, top + pass * STRIDE, col);
  }
#pragma unroll
  for (int pass = 0; pass < PASSES; ++pass) {
    Vector of_preactivation, of_up;
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) {
      const float x = preactivation[pass].values[i], incoming = grad[pass].values[i];
      const float scaled = HAS_UP ? incoming * float(up[pass].values[i]) : incoming;
      const float through = activations::backward::CONFIG_ACTIVATION(scaled, x);
      of_preactivation.values[i] = In(through);
      of_up.values[i] = In(incoming * activations::CONFIG_ACTIVATION(x));
      sums[i] += through;
    }
    if constexpr (HAS_ACTIVATION)
      of_preactivation.write(out.of_preactivation, top + pass * STRIDE, col);
    if constexpr (HAS_UP) of_up.write(out.of_up, top + pass * STRIDE, col);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) epilogue_gradient(Inputs in, Gradients out) {
  const int across = ceil_div(in.grad.cols, BN), bands = gridDim.x / across;
  const int band = blockIdx.x / across, left = blockIdx.x % across * BN;
  const int row = threadIdx.x / PER_ROW, col = threadIdx.x % PER_ROW * WIDTH;
  float sums[WIDTH] = {};
  await_earlier_kernels();
  for (int tile = band; tile < ceil_div(in.grad.rows, BM); tile += bands) {
    one_tile(in, out, tile * BM + row, left + col, sums);
  }

  if constexpr (HAS_BIAS) {
    __shared__ float of_each_row[STRIDE][BN];
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) of_each_row[row][col + i] = sums[i];
    __syncthreads();
    if (threadIdx.x < BN && left + threadIdx.x < in.grad.cols) {
      float total = 0.0f;
#pragma unroll
      for (int i = 0; i < STRIDE; ++i) total += of_each_row[i][threadIdx.x];
      *out.sums.at(band, left + threadIdx.x) = Bias(total);
    }
  }
}
