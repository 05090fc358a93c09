// Split-precision fp32 (BF16x6 emulation).
//
// Limit:  the CUDA cores have a sixteenth of the tensor cores' rate, but those take no fp32.
// Idea:   write each input as the sum of three bf16 terms. Of the nine products of terms, six
//         matter. The tensor cores truncate as they accumulate, so they take only one step,
//         smallest products first, and the CUDA cores add up the steps by Kahan summation.
// Inputs: fp32, A and B row-major or transposed. sm_90a.
#include "direct_epilogue.cuh"
#include "pipeline.cuh"
#include "ptx/dependent_launch.cuh"
#include "tile_scheduler.cuh"
#include "vector_access.cuh"

using Term = In;  // the host compiles this file for bf16, the type of the product's operands

// A step takes three slots, in this order.
enum { LOW, MIDDLE, HIGH, TERMS };

static_assert(STAGES >= TERMS, "the pipeline needs a stage for each of the 3 terms");
DECLARE_SHARED_MEMORY(Pipeline);

__device__ inline void produce(Pipeline& pipeline, const TensorMap* const (&a)[TERMS],
                               const TensorMap* const (&b)[TERMS], TileScheduler tiles, int steps) {
  Ring<STAGES> write;
  for (Tile tile; tiles.next(tile);) {
    for (int step = 0; step < steps; ++step) {
#pragma unroll
      for (int term = 0; term < TERMS; ++term) {
        pipeline.fill(write, *a[term], *b[term], tile, step, step + 1);
      }
    }
  }
}

__device__ inline void multiply_step(Pipeline& pipeline, Ring<STAGES>& read, Accumulators& acc,
                                     int warp) {
  int slots[TERMS];
#pragma unroll
  for (int term = 0; term < TERMS; ++term, read.advance()) {
    pipeline.full[read.slot].wait(read.phase);
    slots[term] = read.slot;
  }
  auto multiply = [&](int a, int b) {
    multiply_slabs(acc, pipeline.ring[slots[a]].a, pipeline.ring[slots[b]].b, warp / 4, false);
  };

  multiply(LOW, HIGH), multiply(HIGH, LOW), multiply(MIDDLE, MIDDLE);
  wgmma_wait<1>();
  pipeline.release(slots[LOW]);
  multiply(MIDDLE, HIGH), multiply(HIGH, MIDDLE), multiply(HIGH, HIGH);
  wgmma_wait<1>();
  pipeline.release(slots[MIDDLE]);
  wgmma_finish(acc);
  pipeline.release(slots[HIGH]);
}

// What the addition rounds away stays in `acc`, and so goes into the next step.
__device__ inline void promote(float& acc, float& total) {
  const float sum = total + acc;
  acc = isfinite(sum) ? acc - (sum - total) : 0.0f;
  total = sum;
}

__device__ inline void consume(Pipeline& pipeline, const Matrix<Out>& c, TileScheduler tiles,
                               int steps, int warp) {
  Ring<STAGES> read;
  for (Tile tile; tiles.next(tile);) {
    Accumulators acc = {}, total = {};
    for (int step = 0; step < steps; ++step) {
      multiply_step(pipeline, read, acc, warp);
#pragma unroll
      for (int i = 0; i < BN / 2; ++i) promote(acc[i], total[i]);
    }
    store_strip<BN>(c, tile.row * BM + 16 * warp, tile.col * BN, total);
  }
}

#define MAP const __grid_constant__ TensorMap

extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_split_precision(MAP a_low, MAP b_low, MAP a_middle, MAP b_middle, MAP a_high, MAP b_high,
                         Matrix<Out> c, int k) {
  Pipeline& pipeline = shared_memory<Pipeline>();
  const TileScheduler tiles(c.rows, c.cols);
  const int steps = ceil_div(k, BK), warp = warp_index();
  pipeline.init();
  await_earlier_kernels();

  if (warp >= WARPS) {
    shrink_registers_to<PRODUCER_REGISTERS>();
    if (is_producer(warp)) {
      produce(pipeline, {&a_low, &a_middle, &a_high}, {&b_low, &b_middle, &b_high}, tiles, steps);
    }
  } else {
    grow_registers_to<CONSUMER_REGISTERS>();
    consume(pipeline, c, tiles, steps, warp);
  }
}

// The low term meets only the other operand's high term, which is zero only if that operand is.
// So an infinity goes there, and leaves its sign behind for the case that it meets another.
__device__ inline void split(float x, Term& low, Term& middle, Term& high) {
  constexpr float LARGEST_TERM = 0x1.FEp127f;
  high = Term(isinf(x) ? copysignf(1.0f, x) : fminf(fmaxf(x, -LARGEST_TERM), LARGEST_TERM));
  middle = Term(isinf(x) ? 0.0f : x - float(high));
  low = Term(x - float(high) - float(middle));
}

// Runs first, on A and on B. A thread splits eight neighbours. The terms' rows are padded to that.
extern "C" __global__ void __launch_bounds__(256)
    split_into_terms(Matrix<const float> x, Matrix<Term> low, Matrix<Term> middle,
                     Matrix<Term> high) {
  const auto [row, col] = position_of_thread<8>(x.cols);
  await_earlier_kernels();
  if (row >= x.rows) return;

  const uint4 vectors[] = {load_vector(x, row, col), load_vector(x, row, col + 4)};
  alignas(16) Term terms[TERMS][8];
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    split(reinterpret_cast<const float*>(vectors)[i], terms[LOW][i], terms[MIDDLE][i],
          terms[HIGH][i]);
  }
  *reinterpret_cast<uint4*>(low.at(row, col)) = reinterpret_cast<uint4&>(terms[LOW]);
  *reinterpret_cast<uint4*>(middle.at(row, col)) = reinterpret_cast<uint4&>(terms[MIDDLE]);
  *reinterpret_cast<uint4*>(high.at(row, col)) = reinterpret_cast<uint4&>(terms[HIGH]);
}
