// 16-bit inputs off Hopper, from sm_75 on: mma.sync, with tiles from 8 rows up and split-K.
//
// mma.sync takes 16 rows of its left operand and 8 columns of its right. For the lowest tile the
// operands are swapped, so that A is on the right. A tile that is too small to divide among the
// warps can divide each step among them instead: sliced-K, which needs no second kernel.
#include "library/fitted_loop.cuh"
#include "library/strip_epilogue.cuh"

constexpr bool SWAPPED = CONFIG_SWAPPED;
constexpr int LEFT = SWAPPED ? WN : WM, RIGHT = SWAPPED ? WM : WN;

static_assert(LEFT % 16 == 0 && RIGHT % 8 == 0 && BK % (32 * TEAMS) == 0,
              "mma.sync cannot cover this tile");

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
  static constexpr int PARTS = BK / 16 / TEAMS;

  // The registers are a pipeline too: a slice loads while the one before it multiplies.
  __device__ __forceinline__ void multiply(const Slabs& slabs, auto before_part) {
#pragma unroll
    for (int part = 0; part < PARTS; ++part) {
      const int k = 16 * (team() * PARTS + part);
      slices_[part % 2].a.load<!A_TRANSPOSED>(slabs.a, warp_top(), k);
      slices_[part % 2].b.load<B_TRANSPOSED>(slabs.b, warp_left(), k);
      before_part(part);
      add(slices_[(part + 1) % 2]);
    }
  }

  __device__ __forceinline__ void finish(const Destination& store) {
    add(slices_[1]);
    if constexpr (TEAMS > 1) add_other_teams();
    auto place = [](int i) {
      const int lane = threadIdx.x % WARP_SIZE;
      const int of_left = i / 2 % 2 * 8 + lane / 4, of_right = i / 4 * 8 + lane % 4 * 2 + i % 2;
      return SWAPPED ? int2{of_right, of_left} : int2{of_left, of_right};
    };
#pragma unroll
    for (int first = 0; first < LEFT; first += 16) {
      if (!is_own(first / 16)) continue;
      if constexpr (!SWAPPED && WN % 32 == 0) {
        store(StripLayout<WN>(), acc_[first / 16], first, 0);
      } else {
        store(ElementLayout<decltype(place)>{place}, acc_[first / 16], first * !SWAPPED,
              first * SWAPPED);
      }
    }
  }

 private:
  // The teams take turns at finishing the strips of 16 rows.
  __device__ static bool is_own(int strip) { return strip % TEAMS == team(); }

  __device__ __forceinline__ void for_each_four(auto visit) {
#pragma unroll
    for (int i = 0; i < LEFT / 16; ++i) {
#pragma unroll
      for (int j = 0; j < RIGHT / 8; ++j) visit(i, j, &acc_[i][4 * j]);
    }
  }

  __device__ __forceinline__ void add_other_teams() {
    using Sums = float4[TEAMS][LEFT / 16][RIGHT / 8][TEAM_THREADS];
    static_assert(TEAMS == 1 || sizeof(Sums) <= sizeof(Shared), "the sums must fit in the ring");
    Sums& sums = shared_memory<Sums>();
    __syncthreads();  // nothing reads or fills the ring any more
    for_each_four([&](int i, int j, float* x) {
      if (!is_own(i)) sums[team()][i][j][thread_in_team()] = {x[0], x[1], x[2], x[3]};
    });
    __syncthreads();
    for_each_four([&](int i, int j, float* x) {
#pragma unroll
      for (int other = 0; other < TEAMS; ++other) {
        if (!is_own(i) || other == i % TEAMS) continue;
        const float4 y = sums[other][i][j][thread_in_team()];
        x[0] += y.x, x[1] += y.y, x[2] += y.z, x[3] += y.w;
      }
    });
  }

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
