// 16-bit inputs off Hopper, from sm_75 on: mma.sync, with tiles from 8 rows up and split-K.
//
// mma.sync takes 16 rows of its left operand and 8 columns of its right. For the lowest tile the
// operands are swapped, so that A is on the right.
#include "library/fitted_loop.cuh"
#include "library/strip_epilogue.cuh"

constexpr bool SWAPPED = CONFIG_SWAPPED;
constexpr int LEFT = SWAPPED ? WN : WM, RIGHT = SWAPPED ? WM : WN;

static_assert(LEFT % 16 == 0 && RIGHT % 8 == 0 && BK % 32 == 0, "mma.sync cannot cover this tile");

// SIDE rows of A or columns of B by 16 of K, in blocks of 16 x 16.
template <int SIDE, bool IS_LEFT>
struct Fragments {
  unsigned blocks[(SIDE + 15) / 16][4];

  template <bool K_MAJOR>
  __device__ __forceinline__ void load(const auto& slab, int first, int k) {
    // The left operand wants its quarters side first, and the right one K first.
    const int lane = threadIdx.x % WARP_SIZE, odd = lane / 8 % 2 * 8, late = lane / 16 * 8;
    k += IS_LEFT ? late : odd;
#pragma unroll
    for (int i = 0; i < SIDE; i += 16) {
      const int side = first + i + (i + 16 > SIDE ? 0 : IS_LEFT ? odd : late);
      if constexpr (K_MAJOR) {
        ldmatrix(blocks[i / 16], slab.address(side + lane % 8, k));
      } else {
        ldmatrix_transposed(blocks[i / 16], slab.address(k + lane % 8, side));
      }
    }
  }
};

struct Slice {
  Fragments<WM, !SWAPPED> a;
  Fragments<WN, SWAPPED> b;
};

class WarpTile {
 public:
  static constexpr int PARTS = BK / 16;

  // The registers are a pipeline too: a slice loads while the one before it multiplies.
  __device__ __forceinline__ void multiply(const Slabs& slabs, auto before_part) {
#pragma unroll
    for (int part = 0; part < PARTS; ++part) {
      slices_[part % 2].a.load<!A_TRANSPOSED>(slabs.a, warp_top(), 16 * part);
      slices_[part % 2].b.load<B_TRANSPOSED>(slabs.b, warp_left(), 16 * part);
      before_part(part);
      add(slices_[(part + 1) % 2]);
    }
  }

  __device__ __forceinline__ void finish(const Destination& store) {
    add(slices_[1]);
    auto place = [](int i) {
      const int lane = threadIdx.x % WARP_SIZE;
      const int of_left = i / 2 % 2 * 8 + lane / 4, of_right = i / 4 * 8 + lane % 4 * 2 + i % 2;
      return SWAPPED ? int2{of_right, of_left} : int2{of_left, of_right};
    };
#pragma unroll
    for (int first = 0; first < LEFT; first += 16) {
      if constexpr (!SWAPPED && WN % 32 == 0) {
        store(StripLayout<WN>(), acc_[first / 16], first, 0);
      } else {
        store(ElementLayout<decltype(place)>{place}, acc_[first / 16], first * !SWAPPED,
              first * SWAPPED);
      }
    }
  }

 private:
  __device__ __forceinline__ void add(const Slice& slice) {
    const unsigned (*left)[4] = SWAPPED ? +slice.b.blocks : +slice.a.blocks;
    const unsigned (*right)[4] = SWAPPED ? +slice.a.blocks : +slice.b.blocks;
#pragma unroll
    for (int i = 0; i < LEFT / 16; ++i) {
#pragma unroll
      for (int j = 0; j < RIGHT / 8; ++j) {
        mma_sync<In>(&acc_[i][4 * j], left[i], &right[j / 2][j % 2 * 2]);
      }
    }
  }

  float acc_[LEFT / 16][RIGHT / 2] = {};
  Slice slices_[2] = {};
};

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    gemm_fitted_mma(Matrix<const In> a, Matrix<const In> b, Epilogue c, float* partials,
                    int splits) {
  fitted_tile<WarpTile>(a, b, c, partials, splits);
}

extern "C" __global__ void __launch_bounds__(128)
    add_partials(float* partials, Epilogue c, int splits) {
  reduce_splits(partials, c, splits);
}
