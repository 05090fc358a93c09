// A shuffle whose source needs no register, as that of __shfl_sync would.
#pragma once

// From the lane of quad `quad` that has the same place in it. A quad is four lanes in a row.
__device__ __forceinline__ float from_quad(float value, int quad) {
  constexpr int KEEPS_PLACE = 3 << 8, LAST_LANE = 31;
  asm volatile("shfl.sync.idx.b32 %0, %0, %1, %2, -1;"
               : "+f"(value)
               : "r"(4 * quad), "n"(KEEPS_PLACE | LAST_LANE));
  return value;
}
