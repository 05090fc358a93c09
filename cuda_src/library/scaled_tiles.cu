// FP8 on Hopper: persistent and warp-specialized, with multicast and PDL.
//
// The operands are not swapped, so that a thread's sums lie in two rows, and need two block scales.
// With few rows the tile is narrow instead, which fills the GPU without splitting K.
#include "direct_epilogue.cuh"
#include "library/cluster_loads.cuh"
#include "library/scales.cuh"
#include "pipeline.cuh"
#include "ptx/cp_async.cuh"
#include "ptx/dependent_launch.cuh"
#include "tma_epilogue.cuh"

// wgmma keeps FP8's sums in fewer bits than fp32, so each step's are promoted, a piece at a time.
// Meanwhile the other warpgroup has the tensor cores.
constexpr bool PROMOTES = CONFIG_PROMOTES;
constexpr int PIECES = PROMOTES && BN > 128 ? 2 : 1, PIECE = BN / PIECES;

constexpr int ROWS = 16 * WARPS;  // that wgmma reads: a lower tile's others are never stored
constexpr bool USES_TMA = CONFIG_ALIGNED_OUTPUT && BN % 64 == 0;
constexpr bool TRADES_REGISTERS = WARPS == 8 && BN > 128;

// Of a warp's boxes of results, HELD wait in registers until the next tile's first steps. Their
// columns' scales and the bias wait too.
constexpr int BOX_WIDTH = TmaEpilogue::COLS, BOXES = BN / BOX_WIDTH, BOX_VALUES = BOX_WIDTH / 2;
constexpr bool DEFERS = CONFIG_DEFERS_STORES && USES_TMA && !PROMOTES && sizeof(Out) == 2;
constexpr int HELD = DEFERS ? BOXES / 2 : 0, STEPS_PER_BOX = 2;

static_assert(!BLOCK_WISE || SCALE_BLOCK % PIECE == 0, "a piece must have one scale");

template <bool WANTED, class T>
struct OnlyIf : T {};
template <class T>
struct OnlyIf<false, T> {};

struct Shared {
  Slab<BM, true> a[STAGES];  // first, so that what wgmma reads past a low slab is still in the ring
  Slab<BN, true> b[STAGES];
  OnlyIf<USES_TMA, TmaEpilogue> epilogues[WARPS];
  Mbarrier full[STAGES], empty[STAGES];
  float scales[STAGES][BLOCK_WISE ? ROWS + PIECES : 1];  // of each row, and then of each piece
};
DECLARE_SHARED_MEMORY(Shared);

struct Corner {
  int top, left;

  // The last row of tiles moves back inside, because the TMA is slow to fill rows with zeros.
  __device__ Corner(Tile tile, const Matrix<Out>& c)
      : top(min(tile.row * BM, max(c.rows - BM, 0))), left(tile.col * BN) {}
};

// For the warps that fill the ring. `load` takes a free slot, its tile's corner and its step.
__device__ __forceinline__ void for_each_slot(Shared& shared, const Matrix<Out>& c, int steps,
                                              auto load) {
  ClusterScheduler tiles(c.rows, c.cols);
  Ring<STAGES> write;
  Tile tile = tiles.take();
  await_earlier_kernels();
  do {
    const Corner corner(tile, c);
#pragma unroll 1
    for (int step = 0; step < steps; ++step, write.advance()) {
      shared.empty[write.slot].wait(write.phase ^ 1);
      load(write.slot, corner, step);
    }
  } while (tiles.next(tile));
  await_last_releases(shared.empty, write);
}

__device__ inline void produce(Shared& shared, const TensorMap& a, const TensorMap& b,
                               const Matrix<Out>& c, int steps) {
  for_each_slot(shared, c, steps, [&](int slot, Corner corner, int step) {
    Mbarrier& full = shared.full[slot];
    full.arrive_and_expect((BM + BN) * BK);
    const bool b_once = BM <= 64 && c.rows <= BM;  // so it may leave the L2 first
    load_slab<SharersOfB>(shared.b[slot], b, corner.left, step * BK, full, b_once);
    load_slab<SharersOfA>(shared.a[slot], a, corner.top, step * BK, full);
  });
}

// cp.async takes the scales in any layout, where the TMA would need them aligned.
__device__ inline void fetch_scales(Shared& shared, const Scales& scales, const Matrix<Out>& c,
                                    int steps) {
  const int lane = threadIdx.x % WARP_SIZE;
  for_each_slot(shared, c, steps, [&](int slot, Corner corner, int step) {
    auto copy = [&](int place, const float* from) {
      cp_async_float(shared_address(&shared.scales[slot][place]), from, true);
    };
#pragma unroll
    for (int row = 0; row < BM; row += WARP_SIZE) {
      copy(row + lane, scales.of_row(c, corner.top + row + lane, step));
    }
    if (lane < PIECES) copy(ROWS + lane, scales.of_col(c, corner.left + lane * PIECE, step));
    shared.full[slot].arrive_after_cp_async();
  });
  cp_async_commit();
  cp_async_wait<0>();
}

// A warpgroup's part of a slot.
struct Operands {
  WgmmaOperand a, b;

  __device__ Operands(const Shared& shared, int slot, int warp)
      : a(shared.a[slot].operand(warp / 4 * 64, 0)), b(shared.b[slot].operand(0, 0)) {}

  __device__ void start_piece(float (&sums)[PIECE / 2], int piece, bool adds) const {
    wgmma_fence();
#pragma unroll
    for (int k = 0; k < BK; k += 32) {
      wgmma<Fp8Pair<In, InB>, false, false>(sums, a.advanced(k), b.advanced(piece * PIECE * BK + k),
                                            adds || k > 0);
    }
    wgmma_commit();
  }
};

// It calls `meanwhile` with each number below HELD. It leaves the last step in flight, and returns
// its slot.
__device__ __forceinline__ int multiply_fast(Shared& shared, Ring<STAGES>& read, auto& acc,
                                             int steps, int warp, auto meanwhile) {
  int previous_slot = 0;
  auto multiply = [&](int step) {
    shared.full[read.slot].wait(read.phase);
    Operands(shared, read.slot, warp).start_piece(acc, 0, step > 0);
    wgmma_wait<1>();
    if (step > 0) release_in_cluster(shared.empty[previous_slot]);
    previous_slot = read.slot;
    read.advance();
  };
#pragma unroll
  for (int step = 0; step < STEPS_PER_BOX * HELD; ++step) {
    if (step < steps) multiply(step);
    if ((step + 1) % STEPS_PER_BOX == 0) meanwhile(step / STEPS_PER_BOX);
  }
#pragma unroll 2
  for (int step = STEPS_PER_BOX * HELD; step < steps; ++step) multiply(step);
  return previous_slot;
}

__device__ __forceinline__ void multiply_promoting(Shared& shared, Ring<STAGES>& read,
                                                   Accumulators& acc, int steps, int warp) {
  const int row = 16 * warp + threadIdx.x % WARP_SIZE / 4;
  float sums[PIECE / 2];
  wgmma_prepare(sums);
#pragma unroll
  for (float& each : acc) each = 0.0f;
  float upper = 1.0f, lower = 1.0f, of_pieces[PIECES] = {};
  auto await_slot = [&] {
    shared.full[read.slot].wait(read.phase);
    if constexpr (BLOCK_WISE) {
      const float* scales = shared.scales[read.slot];
      upper = scales[row], lower = scales[row + 8];
#pragma unroll
      for (int piece = 0; piece < PIECES; ++piece) of_pieces[piece] = scales[ROWS + piece];
      __syncwarp();  // one lane releases the slot for all
    }
  };
  // A warpgroup has only the other's turn to get ready for its next. So in a wide tile it works out
  // the next slot's operands during its first piece, and awaits that slot during its last.
  constexpr bool AHEAD = PIECES > 1;
  Operands next(shared, read.slot, warp);
  if (AHEAD) await_slot();
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    if (!AHEAD) next = {shared, read.slot, warp}, await_slot();
    const Operands operands = next;
    const int slot = read.slot;
    read.advance();
#pragma unroll
    for (int piece = 0; piece < PIECES; ++piece) {
      operands.start_piece(sums, piece, false);
      const float of_upper = upper * of_pieces[piece], of_lower = lower * of_pieces[piece];
      if (AHEAD && piece == 0) next = {shared, read.slot, warp};
      if (AHEAD && piece == PIECES - 1 && step + 1 < steps) await_slot();
      wgmma_finish(sums);
      if (piece == PIECES - 1) release_in_cluster(shared.empty[slot]);
      promote(&acc[piece * PIECE / 2], sums, of_upper, of_lower);
    }
  }
}

__device__ __forceinline__ void consume(Shared& shared, auto& epilogue, const Matrix<Out>& c,
                                        const TensorMap& c_map, const Scales& scales, int steps,
                                        int warp) {
  ClusterScheduler tiles(c.rows, c.cols);
  Ring<STAGES> read;
  Accumulators acc;
  wgmma_prepare(acc);
  float held[HELD * BOX_VALUES + 1];
  int held_top = c.rows, held_left = 0;
  StripScales<BN> own_scales;
  auto store_held = [&](int i) {
    if constexpr (HELD > 0) {
      if (held_top >= c.rows) return;
      const int box = BOXES - HELD + i;
      own_scales.apply_cols<BOX_WIDTH>(&held[i * BOX_VALUES], box * BOX_WIDTH);
      epilogue.store_box(c_map, held_top, held_left, box, &held[i * BOX_VALUES]);
    }
  };
  Tile tile = tiles.take();
  await_earlier_kernels();
  for (bool has_tile = true; has_tile;) {
    const Corner corner(tile, c);
    const int top = corner.top + 16 * warp;
    if constexpr (HELD == 0) own_scales.read(scales, c, top, corner.left);
    int last_slot = 0;
    if constexpr (PROMOTES) {
      multiply_promoting(shared, read, acc, steps, warp);
    } else {
      last_slot = multiply_fast(shared, read, acc, steps, warp, [&](int i) {
        store_held(i);
        if (i == HELD - 1) own_scales.read(scales, c, top, corner.left);
      });
    }
    has_tile = tiles.next(tile);
    if constexpr (!PROMOTES) wgmma_finish(acc), release_in_cluster(shared.empty[last_slot]);

    held_top = top, held_left = corner.left;
    own_scales.apply_rows(acc);
    own_scales.apply_cols<BN - HELD * BOX_WIDTH>(acc, 0);
#pragma unroll
    for (int i = 0; i < HELD * BOX_VALUES; ++i) held[i] = acc[(BOXES - HELD) * BOX_VALUES + i];
    if (top >= c.rows) continue;
    if constexpr (USES_TMA) {
#pragma unroll
      for (int i = 0; i < BOXES - HELD; ++i)
        epilogue.store_box(c_map, top, corner.left, i, &acc[i * BOX_VALUES]);
    } else {
      store_strip<BN>(c, top, corner.left, acc);
    }
  }
#pragma unroll
  for (int i = 0; i < HELD; ++i) store_held(i);
  if constexpr (USES_TMA) epilogue.drain();
}

extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_scaled_tiles(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                      const __grid_constant__ Matrix<Out> c, const __grid_constant__ Scales scales,
                      int k, const __grid_constant__ TensorMap c_map) {
  Shared& shared = shared_memory<Shared>();
  const int steps = ceil_div(k, BK), warp = warp_index();
  if (threadIdx.x == THREADS) {
    prefetch(a), prefetch(b);
    if constexpr (USES_TMA) prefetch(c_map);
  }
  if (threadIdx.x < STAGES) {
    shared.full[threadIdx.x].init(1 + BLOCK_WISE * WARP_SIZE);
    shared.empty[threadIdx.x].init(WARPS * CLUSTER);
    fence_for_tma();
  }
  __syncthreads();  // nobody may use a barrier before it is set up
  if constexpr (CLUSTER > 1) fence_barriers_for_cluster(), cluster_meet();

  if (warp >= WARPS) {
    if constexpr (TRADES_REGISTERS) shrink_registers_to<PRODUCER_REGISTERS>();
    if (is_producer(warp)) produce(shared, a, b, c, steps);
    if (BLOCK_WISE && warp == WARPS + 1) fetch_scales(shared, scales, c, steps);
  } else {
    if constexpr (TRADES_REGISTERS) grow_registers_to<CONSUMER_REGISTERS>();
    consume(shared, shared.epilogues[warp], c, c_map, scales, steps, warp);
  }
}
