// fp32 on the CUDA cores, from sm_75 on: tiles from 4 rows up, and split-K.
//
// No slab is transposed. A lane owns every 32nd column of all its warp's rows, so A is read by
// broadcast, and B without bank conflicts in either layout.
#include "library/fitted_loop.cuh"
#include "vector_access.cuh"

constexpr int TN = WN / WARP_SIZE;

static_assert(WM % 4 == 0 && (WM % 8 == 0 || WM == BM) && TN * WARP_SIZE == WN && TEAMS == 1,
              "the lanes cannot cover this warp tile");

class WarpTile {
 public:
  static constexpr int PARTS = BK / 4;

  __device__ __forceinline__ void multiply(const Slabs& slabs, auto before_part) {
#pragma unroll
    for (int k = 0; k < BK; k += 4) {
      before_part(k / 4);
      alignas(16) float b[TN][4];
#pragma unroll
      for (int j = 0; j < TN; ++j) load_column(b[j], slabs.b, j * WARP_SIZE, k);
#pragma unroll
      for (int row = 0; row < WM; row += 4) {
        alignas(16) float a[4][4];
        load_rows(a, slabs.a, row, k);
#pragma unroll
        for (int n = 0; n < 4 * 4 * TN; ++n) {
          const int along = n / (4 * TN), i = n / TN % 4, j = n % TN;
          acc_[(row + i) * TN + j] += (A_TRANSPOSED ? a[along][i] : a[i][along]) * b[j][along];
        }
      }
    }
  }

  __device__ __forceinline__ void finish(const Destination& store) {
    auto place = [](int i) { return int2{i / TN, i % TN * WARP_SIZE + lane()}; };
    store(ElementLayout<decltype(place)>{place}, acc_, 0, 0);
  }

 private:
  __device__ static int lane() { return threadIdx.x % WARP_SIZE; }

  // The swizzle repeats every 8 rows and 32 columns. Keeping those multiples out of it leaves few
  // different addresses.
  __device__ static void load_column(float (&to)[4], const LoaderOfB::Slab& slab, int col, int k) {
    const float* first = slab.elements + (warp_left() + col) * (B_TRANSPOSED ? BK : 1);
    if constexpr (B_TRANSPOSED) {
      copy_four(to, first + k / 32 * 32 + slab.index(lane(), k % 32));
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i) to[i] = first[k / 8 * 8 * BN + slab.index(k % 8 + i, lane())];
    }
  }

  // Four rows by four of K, as they lie.
  __device__ static void load_rows(float (&to)[4][4], const LoaderOfA::Slab& slab, int row, int k) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int index = A_TRANSPOSED ? k / 8 * 8 * BM + slab.index(k % 8 + i, warp_top() + row)
                                     : warp_top() * BK + slab.index(row + i, k);
      copy_four(to[i], slab.elements + index);
    }
  }

  float acc_[WM * TN] = {};
};

extern "C" __global__ void __launch_bounds__(THREADS)
    gemm_fitted_fma(Matrix<const In> a, Matrix<const In> b, Epilogue c, float* partials,
                    int splits) {
  fitted_tile<WarpTile>(a, b, c, partials, splits);
}

extern "C" __global__ void __launch_bounds__(128)
    add_partials(float* partials, Epilogue c, int splits) {
  reduce_splits(partials, c, splits);
}
