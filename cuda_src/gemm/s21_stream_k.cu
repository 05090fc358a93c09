// Stream-K.
//
// Limit:  tiles run in waves, and the last wave leaves SMs idle. Split-K would fill them, but sends
//         every tile's partial sums through memory.
// Idea:   keep the full waves. Lay the steps of the remaining tiles end to end, and give the blocks
//         equal runs of them. A block that doesn't finish a tile hands its partial sums to the one
//         that does, which adds them in a fixed order (the fixup).
// Inputs: as for the persistent kernel.
#include "pipeline.cuh"
#include "ptx/flag.cuh"
#include "tma_epilogue.cuh"

struct Shared {
  TmaEpilogue epilogues[WARPS];
  Pipeline pipeline;
  int rank;
};
DECLARE_SHARED_MEMORY(Shared);

// Steps [begin, end) of a tile.
struct Piece {
  int index;
  Tile tile;
  int begin, end;
};

class PieceScheduler {
 public:
  const int rank;  // how many blocks started before this one

  // `sharers` blocks divide the tiles that are left over after the full waves.
  __device__ PieceScheduler(Tile grid, int steps, int sharers, int rank)
      : rank(rank), grid_(grid), steps_(steps), sharers_(sharers), index_(blockIdx.x) {
    leftover_ = grid.row * grid.col % gridDim.x;
    end_ = run_start(rank + 1);
  }

  // A run is walked backwards, so a block hands over its sums before it waits for any. And it
  // waits only for lower ranks, which are running: this holds even if not all blocks fit at once.
  __device__ bool next(Piece& piece) {
    if (index_ < whole_tiles()) {
      piece = {index_, {}, 0, steps_};
      index_ += gridDim.x;
    } else {
      const int start = run_start(rank);
      if (end_ <= start) return false;
      const int tile = (end_ - 1) / steps_;
      const int origin = tile * steps_;
      piece = {whole_tiles() + tile, {}, max(start - origin, 0), end_ - origin};
      end_ = origin;
    }
    piece.tile = grouped_order(piece.index, grid_, GROUP_M);
    return true;
  }

  // Whether this block's run starts after the start of the piece's tile.
  __device__ bool starts_inside(int block, const Piece& piece) const {
    return run_start(block) > (piece.index - whole_tiles()) * steps_;
  }

 private:
  __device__ int whole_tiles() const { return grid_.row * grid_.col - leftover_; }

  __device__ int run_start(int block) const {
    const int total = leftover_ * steps_, before = min(block, sharers_);
    return total / sharers_ * before + min(before, total % sharers_);
  }

  Tile grid_;
  int steps_, sharers_, index_, leftover_, end_;
};

// Where one warp leaves its accumulators, in register order, for the same warp of another block.
struct Fixup {
  float4* sums;
  int* flag;

  __device__ Fixup(float4* all_sums, int* all_flags, int block, int warp)
      : sums(all_sums + (block * WARPS + warp) * (16 * BN / 4) + threadIdx.x % WARP_SIZE),
        flag(all_flags + block * WARPS + warp) {}

  __device__ void give(const Accumulators& acc) const {
#pragma unroll
    for (int i = 0; i < BN / 2; i += 4) {
      __stcg(&sums[i / 4 * WARP_SIZE], {acc[i], acc[i + 1], acc[i + 2], acc[i + 3]});
    }
    __syncwarp();  // the flag speaks for every lane
    if (threadIdx.x % WARP_SIZE == 0) raise_flag(flag);
  }

  __device__ void add_to(Accumulators& acc) const {
    wait_for_flag(flag);
    __syncwarp();  // lanes may see the flag at different times, and what follows needs them all
#pragma unroll
    for (int i = 0; i < BN / 2; i += 4) {
      const float4 part = __ldcg(&sums[i / 4 * WARP_SIZE]);
      acc[i] += part.x, acc[i + 1] += part.y, acc[i + 2] += part.z, acc[i + 3] += part.w;
    }
  }
};

__device__ inline void produce(Pipeline& pipeline, const TensorMap& a, const TensorMap& b,
                               PieceScheduler pieces) {
  Ring<STAGES> write;
  for (Piece piece; pieces.next(piece);) {
    pipeline.fill(write, a, b, piece.tile, piece.begin, piece.end);
  }
}

__device__ inline void consume(Pipeline& pipeline, TmaEpilogue& epilogue, const TensorMap& c,
                               PieceScheduler pieces, float4* sums, int* flags, int steps,
                               int warp) {
  Accumulators acc;
  wgmma_prepare(acc);
  Ring<STAGES> read;
  for (Piece piece; pieces.next(piece);) {
    pipeline.multiply(read, acc, piece.end - piece.begin, warp);
    if (piece.end < steps) {
      Fixup(sums, flags, pieces.rank, warp).give(acc);
      continue;
    }
    for (int block = pieces.rank; piece.begin > 0 && pieces.starts_inside(block, piece); --block) {
      Fixup(sums, flags, block - 1, warp).add_to(acc);
    }
    epilogue.store_strip(c, piece.tile.row * BM + 16 * warp, piece.tile.col * BN, acc);
  }
  epilogue.drain();
}

extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_stream_k(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                  const __grid_constant__ TensorMap c, int m, int n, int k, float4* sums,
                  int* flags, int sharers) {
  auto& [epilogues, pipeline, rank] = shared_memory<Shared>();
  const Tile grid = {ceil_div(m, BM), ceil_div(n, BN)};
  const int steps = ceil_div(k, BK), warp = warp_index();
  // CUDA promises no order for blockIdx, so the blocks count themselves.
  if (threadIdx.x == 0) rank = atomicAdd(flags + sharers * WARPS, 1);
  pipeline.init();

  if (warp >= WARPS) {
    shrink_registers_to<PRODUCER_REGISTERS>();
    if (is_producer(warp)) produce(pipeline, a, b, {grid, steps, sharers, rank});
  } else {
    grow_registers_to<CONSUMER_REGISTERS>();
    const PieceScheduler pieces(grid, steps, sharers, __shfl_sync(~0u, rank, 0));
    consume(pipeline, epilogues[warp], c, pieces, sums, flags, steps, warp);
  }
}
