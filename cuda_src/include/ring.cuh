// A position in the ring of pipeline slots.
#pragma once

template <int SLOTS>
struct Ring {
  int slot = 0;
  int phase = 0;  // flips on each lap, like the phase of the slots' mbarriers

  __device__ void advance() {
    if (++slot == SLOTS) {
      slot = 0;
      phase ^= 1;
    }
  }
};
