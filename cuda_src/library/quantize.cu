// Finds each block's largest finite magnitude, and writes the block in FP8, divided by a scale that
// makes that the type's largest number. The host's quantizing.py describes regions and tiles.
#include "arithmetic.cuh"
#include "config.cuh"
#include "matrix.cuh"
#include "ptx/dependent_launch.cuh"
#include "ptx/mma.cuh"

constexpr bool DOWN = CONFIG_DOWN, ACROSS = CONFIG_ACROSS;  // the ways in which a block extends
constexpr bool ONE_TILE = CONFIG_ONE_TILE, ALIGNED = CONFIG_ALIGNED;
// With one scale for all, one launch only measures, and the next only writes.
constexpr bool MEASURES = CONFIG_MEASURES, WRITES = CONFIG_WRITES;
constexpr float LARGEST = CONFIG_LARGEST, SMALLEST_SCALE = 0x1p-126f;

// A thread holds WIDTH neighbours in each of HIGH x WIDE places of a tile.
constexpr int WIDTH = 8, LANES = BN / WIDTH < THREADS ? BN / WIDTH : THREADS;
constexpr int HIGH = BM * LANES / THREADS, WIDE = BN / WIDTH / LANES;
// Its part of so many blocks. Threads share blocks if their numbers differ only in these bits.
constexpr int BLOCKS = !DOWN ? HIGH * (ACROSS ? 1 : WIDTH) : ACROSS ? 1 : WIDTH;
constexpr int SHARERS = (ACROSS ? LANES - 1 : 0) | (DOWN ? THREADS - LANES : 0);

static_assert(ACROSS || WIDE == 1, "columns with scales of their own must fit side by side");

struct Region {
  int top, left, bottom, right;

  __device__ bool contains(int row, int col) const { return row < bottom && col < right; }
};

class Share {
 public:
  __device__ __forceinline__ void read(const Matrix<const In>& x, Region part) {
    visit(part, [&](Vector& vector, int, int row, int col) {
      if constexpr (ALIGNED) {
        vector =
            part.contains(row, col) ? *reinterpret_cast<const Vector*>(x.at(row, col)) : Vector{};
      } else {
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) {
          vector.values[i] = part.contains(row, col + i) ? x.at(row, col)[i] : In{};
        }
      }
    });
  }

  __device__ __forceinline__ void measure(float (&largest)[BLOCKS]) {
    visit({}, [&](Vector& vector, int down, int, int) {
#pragma unroll
      for (int i = 0; i < WIDTH; ++i) {  // fmaxf passes over NaN
        largest[block_of(down, i)] = fmaxf(largest[block_of(down, i)], fabsf(vector.finite(i)));
      }
    });
  }

  __device__ __forceinline__ void write(const Matrix<Out>& q, Region part,
                                        const float (&factors)[BLOCKS]) {
    visit(part, [&](Vector& vector, int down, int row, int col) {
      alignas(WIDTH) unsigned short pairs[WIDTH / 2];
      auto scaled = [&](int i) { return vector.finite(i) * factors[block_of(down, i)]; };
#pragma unroll
      for (int i = 0; i < WIDTH; i += 2) pairs[i / 2] = pack_fp8<Out>(scaled(i), scaled(i + 1));
      if constexpr (ALIGNED) {
        if (part.contains(row, col))
          *reinterpret_cast<uint2*>(q.at(row, col)) = *reinterpret_cast<uint2*>(pairs);
      } else {
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) {
          if (part.contains(row, col + i)) q.at(row, col)[i].bits = pairs[i / 2] >> i % 2 * 8;
        }
      }
    });
  }

  __device__ static int row_of(int down) { return down * (THREADS / LANES) + threadIdx.x / LANES; }
  __device__ static int col_of(int across) {
    return (across * LANES + threadIdx.x % LANES) * WIDTH;
  }

 private:
  struct alignas(16) Vector {
    In values[WIDTH];

    // An infinity becomes NaN, where rounding would hide it as the largest finite number.
    __device__ float finite(int i) const { return fmaf(values[i], 0.0f, values[i]); }
  };

  __device__ static int block_of(int down, int i) {
    return (DOWN ? 0 : down) * (ACROSS ? 1 : WIDTH) + (ACROSS ? 0 : i);
  }

  __device__ __forceinline__ void visit(Region part, auto function) {
#pragma unroll
    for (int n = 0; n < HIGH * WIDE; ++n) {
      function(vectors_[n], n / WIDE, part.top + row_of(n / WIDE), part.left + col_of(n % WIDE));
    }
  }

  Vector vectors_[HIGH * WIDE];
};

__device__ __forceinline__ void for_each_tile(Region region, auto function) {
  if constexpr (ONE_TILE) return function(region);
  for (Region part = region; part.top < region.bottom; part.top += BM) {
    for (part.left = region.left; part.left < region.right; part.left += BN) function(part);
  }
}

__device__ inline void reduce_among_sharers(float (&largest)[BLOCKS]) {
#pragma unroll
  for (int bit = 1; bit < WARP_SIZE; bit *= 2) {
#pragma unroll
    for (float& x : largest) x = SHARERS & bit ? fmaxf(x, __shfl_xor_sync(~0u, x, bit)) : x;
  }
  if constexpr (SHARERS >= WARP_SIZE) {
    __shared__ float of_each[BLOCKS][THREADS];
#pragma unroll
    for (int i = 0; i < BLOCKS; ++i) of_each[i][threadIdx.x] = largest[i];
    __syncthreads();
#pragma unroll
    for (int bits = WARP_SIZE; bits < THREADS; bits += WARP_SIZE) {
#pragma unroll
      for (int i = 0; i < BLOCKS; ++i) {
        if (!(bits & ~SHARERS)) largest[i] = fmaxf(largest[i], of_each[i][threadIdx.x ^ bits]);
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    quantize(Matrix<const In> x, Matrix<Out> q, Matrix<float> scales, float* maxima, int rows,
             int cols) {
  const int across = (x.cols - 1) / cols + 1, row = blockIdx.x / across, col = blockIdx.x % across;
  const int top = row * rows, left = col * cols;
  const Region region = {top, left, top + min(rows, x.rows - top), left + min(cols, x.cols - left)};
  await_earlier_kernels();

  Share share;
  float largest[BLOCKS] = {};
  if constexpr (MEASURES) {
    for_each_tile(region, [&](Region part) { share.read(x, part), share.measure(largest); });
  } else {
    for (int i = threadIdx.x; i < gridDim.x; i += THREADS)
      largest[0] = fmaxf(largest[0], maxima[i]);
  }
  reduce_among_sharers(largest);
  const bool speaks_for_block = (threadIdx.x & SHARERS) == 0;
  if constexpr (!WRITES) {
    if (speaks_for_block) maxima[blockIdx.x] = largest[0];
    return;
  }

  float factors[BLOCKS];
#pragma unroll
  for (int i = 0; i < BLOCKS; ++i) {
    const float scale = fmaxf(largest[i] / LARGEST, SMALLEST_SCALE);
    const int own_row = DOWN ? row : top + Share::row_of(ACROSS ? i : i / WIDTH);
    const int own_col = ACROSS ? col : left + Share::col_of(0) + i % WIDTH;
    if (speaks_for_block && scales.contains(own_row, own_col)) *scales.at(own_row, own_col) = scale;
    factors[i] = 1.0f / scale;
  }
  for_each_tile(region, [&](Region part) {
    if constexpr (!ONE_TILE || !MEASURES) share.read(x, part);
    share.write(q, part, factors);
  });
}
