// Batches and groups in 16 bits on Hopper: persistent and warp-specialized, with swapped operands,
// multicast and PDL. The tiles of all products make one sequence.
//
// Rows lie along wgmma's free dimension, so a group's last tile is only as high as it must be.
#include "library/batch.cuh"
#include "library/cluster_pipeline.cuh"
#include "library/swapped_epilogue.cuh"
#include "ptx/dependent_launch.cuh"
#include "ptx/tma_window.cuh"

static_assert(SWAPPED && CLUSTER_M == 1 && BK == BOX_COLS, "this kernel has one kind of tile");

using SwappedEpilogue = SwappedEpilogueOf<Window, 4>;
// The chunks of a whole tile that wait in registers until the next one's first steps.
constexpr int HELD = CONFIG_DEFERS_STORES && SwappedEpilogue::USES_TMA ? CHUNKS / 2 : 0;
constexpr bool STREAMS_C = CONFIG_STREAMS_C;  // it is too large to stay in the L2
constexpr bool TRADES_REGISTERS = WARPS == 8 && BM > 128;
constexpr int SPARE = HELD > 0 ? 0 : 16;  // for the producer

// A tile is a multiple of so many rows high, or half that.
constexpr int HEIGHT_STEP = 64, LOWEST = GROUPS_ROWS ? HEIGHT_STEP / 2 : BM;

struct Job {
  Product product;
  Corner corner = Tile{};
  int height, steps;
  bool is_fitted;  // its rows of A are loaded in small boxes
};

class Jobs {
 public:
  __device__ Jobs(const Batch& batch, const Matrix<Out>& c, int k)
      : c_(c), across_(grid_of_clusters(c.rows, c.cols).col), tiles_(batch, c.rows, k, across_) {}

  __device__ __forceinline__ bool next(Job& job) {
    if (!tiles_.find(index_, job.product)) return false;
    index_ += gridDim.x / CLUSTER;
    const Tile clusters = {ceil_div(job.product.m, BM), across_};
    const Tile tile = own_tile(job.product.tile, clusters);
    job.corner = corner_inside(tile, c_), job.steps = ceil_div(job.product.k, BK);
    job.height = BM, job.is_fitted = false;
    if constexpr (GROUPS_ROWS) {
      job.corner.top = tile.row * BM;
      // Over several waves, unequal tiles would drift apart, and share less through the L2. The TMA
      // then fills the last with zeros, which cost the tensor cores little power.
      const bool is_long = clusters.row > 2 && clusters.row * across_ * CLUSTER > gridDim.x;
      const int rows = job.product.m - job.corner.top;
      job.is_fitted = rows < BM && !is_long;
      if (job.is_fitted)
        job.height = rows <= LOWEST ? LOWEST : ceil_div(rows, HEIGHT_STEP) * HEIGHT_STEP;
    }
    return true;
  }

 private:
  const Matrix<Out>& c_;
  int across_;
  BatchScheduler tiles_;
  unsigned index_ = blockIdx.x / CLUSTER;
};

__device__ inline Window in_batch(const TensorMap& map, const Product& product,
                                  const long long (&strides)[3]) {
  auto index = [&](int i) { return strides[i] ? product.indices[i] : 0; };
  return {&map, {index(0), index(1), index(2)}, 0};
}

// The host's `tensor_map_of` explains this.
__device__ inline Window in_group(const TensorMap& map, int first, int rows) {
  constexpr int LONGEST = 1 << 30;
  return {&map, {0, LONGEST, first + rows}, LONGEST - rows};
}

class BatchPipeline : public ClusterPipeline {
 public:
  __device__ void fill(Ring<STAGES>& write, const TensorMap& a_map, const TensorMap& a_rows,
                       const TensorMap& b_map, const Batch& batch, const Job& job) {
    const auto& [product, corner, height, steps, is_fitted] = job;
    auto window = [&](const TensorMap& map, const long long (&strides)[3]) {
      return GROUPS_K ? in_group(map, job.product.first, job.product.k)
                      : in_batch(map, job.product, strides);
    };
    const Window a =
        GROUPS_ROWS ? in_group(a_map, product.first, product.m) : window(a_map, batch.a_strides);
    const Window b = window(b_map, batch.b_strides);
    const bool b_once = product.m <= BM && batch.b_strides[2] != 0;
    for (int k = 0; k < steps * BK; k += BK, write.advance()) {
      Mbarrier& full = claim(write, sizeof(Slot::b) + height * BK * sizeof(In));
      Slot& slabs = pipeline_.ring[write.slot];
      load_slab<SharersOfB>(slabs.b[0], b, corner.left, k, full, b_once);
      if (GROUPS_ROWS && is_fitted) {
        load_rows(slabs.a, a_rows, product.first + corner.top, height, k, full);
      } else {
        load_slab<SharersOfA>(slabs.a, a, corner.top, k, full);
      }
    }
  }

  // Each height has its own loop, as ptxas would serialize wgmmas that it finds in branches.
  template <int HEIGHT = LOWEST>
  __device__ __forceinline__ void multiply_low(Ring<STAGES>& read, float (&all)[BM / 2],
                                               const Job& job, int warp) {
    constexpr int NEXT = HEIGHT / HEIGHT_STEP * HEIGHT_STEP + HEIGHT_STEP;
    if constexpr (NEXT < BM) {
      if (job.height > HEIGHT) return multiply_low<NEXT>(read, all, job, warp);
    }
    multiply<0>(read, reinterpret_cast<float (&)[HEIGHT / 2]>(all), job.steps, warp, [](int) {});
  }

  // It calls `meanwhile` with each number below PAUSES, while a step is in flight.
  template <int PAUSES>
  __device__ __forceinline__ void multiply(Ring<STAGES>& read, auto& acc, int steps, int warp,
                                           auto meanwhile) {
    int previous_slot = 0;
    auto start = [&](int step) {
      pipeline_.full[read.slot].wait(read.phase);
      const Slot& slabs = pipeline_.ring[read.slot];
      multiply_slabs(acc, slabs.b[0], slabs.a, warp / 4, step == 0);
      wgmma_wait<1>();
      if (step > 0) release(previous_slot);
      previous_slot = read.slot;
      read.advance();
    };
    __builtin_assume(steps > 0);
#pragma unroll
    for (int step = 0; step < PAUSES; ++step) {
      if (step < steps) start(step);
      meanwhile(step);
    }
#pragma unroll 1
    for (int step = PAUSES; step < steps; ++step) start(step);
    wgmma_finish(acc);
    release(previous_slot);
  }

 private:
  // In boxes of LOWEST rows, which the sharers take in turn.
  __device__ static void load_rows(SlabOfA& slab, const TensorMap& a, int top, int height, int k,
                                   Mbarrier& full) {
    for (int row = SharersOfA::part() * LOWEST; row < height; row += CLUSTER * LOWEST) {
      In* box = &slab.boxes[0].elements[row * BK];
      if constexpr (CLUSTER > 1) {
        tma_multicast(shared_address(box), a, top + row, k, full, SharersOfA::ranks());
      } else {
        tma_load(box, a, top + row, k, full);
      }
    }
  }
};

struct Shared {
  SwappedEpilogue::Buffers buffers[WARPS / 4];
  BatchPipeline pipeline;
};
DECLARE_SHARED_MEMORY(Shared);

// Not a loop: the compiler would leave that rolled, with the accumulators in local memory.
template <int FIRST, int END>
__device__ __forceinline__ void finish_chunks(SwappedEpilogue& epilogue, const auto& acc,
                                              int height = BM) {
  if constexpr (FIRST < END) {
    if (FIRST * CHUNK_ROWS >= height) return;
    epilogue.finish(FIRST, acc);
    finish_chunks<FIRST + 1, END>(epilogue, acc, height);
  }
}

__device__ inline void consume(Shared& shared, const Epilogue& all_of_c, const TensorMap& c_map,
                               const Batch& batch, Jobs jobs, int warp) {
  Epilogue c = all_of_c;
  Window window;
  SwappedEpilogue epilogue(c, {window, window, window}, shared.buffers[warp / 4], warp);
  float acc[1][BM / 2];
  wgmma_prepare(acc[0]);
  Ring<STAGES> read;
  auto move_to = [&](const Job& job) {
    const Product& product = job.product;
    c.data = all_of_c.at(GROUPS_ROWS ? product.first : 0, 0) + product.offset(batch.c_strides);
    c.rows = product.m;
    window = GROUPS_ROWS ? in_group(c_map, product.first, product.m)
                         : in_batch(c_map, product, batch.c_strides);
    window.evict_first = STREAMS_C;
    epilogue.move_to(job.corner);
  };
  Job job;
  auto is_whole = [&] { return !(GROUPS_ROWS || GROUPS_K) || (job.height == BM && job.steps > 0); };
  for (bool has_job = jobs.next(job); has_job;) {
    if (is_whole()) {  // a run of such tiles, each stored in part during the next
      float held[1][HELD * CHUNK_VALUES + 1];
      for (bool holds = false; has_job && is_whole(); holds = true, has_job = jobs.next(job)) {
        shared.pipeline.multiply<HELD>(read, acc[0], job.steps, warp, [&](int chunk) {
          if (holds) epilogue.finish(chunk, held);
        });
        move_to(job);
        finish_chunks<HELD, CHUNKS>(epilogue, acc);
#pragma unroll
        for (int i = 0; i < HELD * CHUNK_VALUES; ++i) held[0][i] = acc[0][i];
      }
      finish_chunks<0, HELD>(epilogue, held);
      continue;
    }
    if (job.steps == 0) {
      const float zeros[1][CHUNK_VALUES] = {};
      for (int done = 0; done < job.height; done += CHUNK_ROWS, job.corner.top += CHUNK_ROWS) {
        move_to(job);
        epilogue.finish(0, zeros);
      }
    } else if constexpr (LOWEST < BM) {
      shared.pipeline.multiply_low(read, acc[0], job, warp);
      move_to(job);
      finish_chunks<0, CHUNKS - (BM > HEIGHT_STEP ? 2 : 1)>(epilogue, acc, job.height);
    }
    has_job = jobs.next(job);
  }
  epilogue.drain();
}

// `a_rows` is A in boxes of LOWEST rows, if groups divide those.
extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_batched_tiles(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                       const __grid_constant__ Epilogue c, int k,
                       const __grid_constant__ TensorMap c_map, const __grid_constant__ Batch batch,
                       const __grid_constant__ TensorMap a_rows) {
  Shared& shared = shared_memory<Shared>();
  const int warp = warp_index();
  if (threadIdx.x == THREADS) {
    prefetch(a), prefetch(b);
    if constexpr (SwappedEpilogue::USES_TMA) prefetch(c_map);
  }
  Jobs jobs(batch, c, k);
  shared.pipeline.join_cluster();
  await_earlier_kernels();

  if (warp >= WARPS) {
    if constexpr (TRADES_REGISTERS) shrink_registers_to<PRODUCER_REGISTERS + SPARE>();
    if (is_producer(warp)) {
      Ring<STAGES> write;
      for (Job job; jobs.next(job);) shared.pipeline.fill(write, a, a_rows, b, batch, job);
      shared.pipeline.drain(write);
    }
  } else {
    if constexpr (TRADES_REGISTERS) grow_registers_to<CONSUMER_REGISTERS - SPARE / 2>();
    consume(shared, c, c_map, batch, jobs, warp);
  }
}
