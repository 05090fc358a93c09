// cp.async: 16-byte copies from global to shared memory that bypass the registers. sm_80 and later.
#pragma once

// Reads only `valid_bytes`, and fills the rest of the 16 with zeros.
__device__ inline void cp_async(unsigned shared, const void* global, int valid_bytes) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(shared), "l"(global),
               "r"(valid_bytes));
}

// Closes a group of this thread's copies.
__device__ inline void cp_async_commit() { asm volatile("cp.async.commit_group;"); }

// Waits for all but the newest PENDING groups.
template <int PENDING>
__device__ void cp_async_wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}
