// Three transposes written with CuTe's layouts: naive, through shared memory, and swizzled.
#include <cute/tensor.hpp>

using namespace cute;

using Element = uint_bit_t<CONFIG_BITS>;
constexpr int SIDE = CONFIG_SIDE, THREADS = CONFIG_THREADS;

using TileShape = Shape<Int<SIDE>, Int<SIDE>>;
using RowMajorTile = Layout<TileShape, Stride<Int<SIDE>, _1>>;
// XORs the number of a 4-byte word with the low five bits of its row.
using WordSwizzle = Swizzle<5, CONFIG_BITS == 16, log_2(SIDE + 0u) - (CONFIG_BITS == 16)>;
using SwizzledTile = decltype(composition(WordSwizzle{}, RowMajorTile{}));

// A warp lies along a row of the input, or down a column of it, which is a row of the output.
using AlongRows = Layout<Shape<Int<THREADS / 32>, _32>, Stride<_32, _1>>;
using DownColumns = Layout<Shape<_32, Int<THREADS / 32>>>;

struct Call {
  const Element* x;
  Element* out;
  int64_t x_pitch, out_pitch;
  int rows, cols;
  int kind;  // 0 naive, 1 shared, 2 swizzled
  cudaStream_t stream;
};

// Copies the thread's share of the block's tile, as far as it lies inside the matrix.
template <class Threads, class From, class To>
__device__ void copy_inside(Threads threads, const From& from, To to, int rows, int cols) {
  const Tensor source = local_partition(from, threads, threadIdx.x);
  Tensor target = local_partition(to, threads, threadIdx.x);
  if (rows >= SIDE && cols >= SIDE) {
    Tensor held = make_tensor<Element>(shape(source));
    CUTE_UNROLL
    for (int i = 0; i < size(source); ++i) held(i) = source(i);
    CUTE_UNROLL
    for (int i = 0; i < size(source); ++i) target(i) = held(i);
  } else {
    const Tensor place = local_partition(make_identity_tensor(TileShape{}), threads, threadIdx.x);
    CUTE_UNROLL
    for (int i = 0; i < size(source); ++i) {
      if (elem_less(place(i), make_coord(rows, cols))) target(i) = source(i);
    }
  }
}

template <class Kept>
__global__ void __launch_bounds__(THREADS) transpose(Call call) {
  // Under this layout the output has the input's coordinates, so transposing is copying.
  const auto extent = make_shape(call.rows, call.cols);
  const Tensor x = make_tensor(make_gmem_ptr(call.x), extent, make_stride(call.x_pitch, _1{}));
  const Tensor out =
      make_tensor(make_gmem_ptr(call.out), extent, make_stride(_1{}, call.out_pitch));

  const int across = ceil_div(call.cols, Int<SIDE>{}), row = blockIdx.x / across,
            col = blockIdx.x % across;
  const Tensor from = local_tile(x, TileShape{}, make_coord(row, col));
  const Tensor to = local_tile(out, TileShape{}, make_coord(row, col));
  const int rows = call.rows - row * SIDE, cols = call.cols - col * SIDE;

  if constexpr (is_void_v<Kept>) {
    // Of the two sides, it is the writes that gain most from being coalesced.
    copy_inside(DownColumns{}, from, to, rows, cols);
  } else {
    __shared__ Element storage[SIDE * SIDE];
    const Tensor kept = make_tensor(make_smem_ptr(storage), Kept{});
    copy_inside(AlongRows{}, from, kept, rows, cols);
    __syncthreads();  // every thread writes out what others read in
    copy_inside(DownColumns{}, kept, to, rows, cols);
  }
}

// Returns nullptr, or why the launch failed.
extern "C" __attribute__((visibility("default"))) const char* run_transpose(const Call* call) {
  void (*const kernels[])(Call) = {transpose<void>, transpose<RowMajorTile>,
                                   transpose<SwizzledTile>};
  const int blocks = ceil_div(call->rows, SIDE) * ceil_div(call->cols, SIDE);
  kernels[call->kind]<<<blocks, THREADS, 0, call->stream>>>(*call);
  const cudaError_t status = cudaGetLastError();
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
