// Dynamic shared memory as one struct, and the layouts of the slabs in it.
#pragma once

// The host reads this constant from the compiled code, so the size is worked out only here.
#define DECLARE_SHARED_MEMORY(Struct) \
  extern "C" __constant__ unsigned dynamic_shared_bytes = sizeof(Struct)

template <class Struct>
__device__ Struct& shared_memory() {
  extern __shared__ __align__(1024) unsigned char shared_bytes[];
  return *reinterpret_cast<Struct*>(shared_bytes);
}

// PTX takes shared memory by its 32-bit offset.
__device__ inline unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

// A row-major tile.
template <class T, int ROWS, int COLS>
struct alignas(128) PlainTile {
  T elements[ROWS * COLS];

  __device__ const T* at(int row, int col) const { return &elements[row * COLS + col]; }
  __device__ unsigned address(int row, int col) const { return shared_address(at(row, col)); }

  __device__ void put(int row, int col, uint4 vector) {
    reinterpret_cast<uint4&>(elements[row * COLS + col]) = vector;
  }
};

// A row-major tile whose 16-byte chunks are permuted within each row by an XOR with the row number.
// The same chunk of 8 consecutive rows then covers all 32 banks. With 128-byte rows this is the
// layout that the TMA writes and wgmma reads, and they need the alignment.
template <class T, int ROWS, int COLS>
struct alignas(1024) SwizzledTile {
  static constexpr int CHUNK = 16 / sizeof(T);
  static constexpr int CHUNKS_PER_ROW = COLS / CHUNK;
  static_assert(CHUNKS_PER_ROW == 4 || CHUNKS_PER_ROW % 8 == 0,
                "a swizzled row must be 64 bytes or a multiple of 128");

  T elements[ROWS * COLS];

  __device__ unsigned address(unsigned row, unsigned col) const {
    return shared_address(elements) + index(row, col) * sizeof(T);
  }

  __device__ void put(unsigned row, unsigned col, uint4 vector) {
    reinterpret_cast<uint4&>(elements[index(row, col)]) = vector;
  }

  __device__ static unsigned index(unsigned row, unsigned col) {
    // Two 64-byte rows share one pass over the banks, and so one key.
    const unsigned key = CHUNKS_PER_ROW == 4 ? row / 2 % 4 : row % 8;
    return row * COLS + (col ^ key * CHUNK);
  }
};
