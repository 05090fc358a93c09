// cp.async: copies from global to shared memory that bypass the registers. sm_80 and later.
#pragma once

// Reads only `valid_bytes`, and fills the rest of the 16 with zeros.
__device__ inline void cp_async(unsigned shared, const void* global, int valid_bytes) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(shared), "l"(global),
               "r"(valid_bytes));
}

// All 16 bytes if `index` is below `limit`, and otherwise zeros. It takes far fewer instructions.
__device__ inline void cp_async_below(unsigned shared, const void* global, int index, int limit) {
  asm volatile(
      "{\n.reg .pred past;\nsetp.ge.s32 past, %2, %3;\n"
      "cp.async.cg.shared.global.L2::128B [%0], [%1], 16, past;\n}" ::"r"(shared),
      "l"(global), "r"(index), "r"(limit));
}

// Copies one float, or writes a zero. It passes through the L1, where its neighbours then wait.
__device__ inline void cp_async_float(unsigned shared, const float* global, bool valid) {
  asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], 4, %2;" ::"r"(shared), "l"(global),
               "r"(valid ? 4 : 0));
}

// Closes a group of this thread's copies.
__device__ inline void cp_async_commit() { asm volatile("cp.async.commit_group;"); }

// Waits for all but the newest PENDING groups.
template <int PENDING>
__device__ void cp_async_wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}
