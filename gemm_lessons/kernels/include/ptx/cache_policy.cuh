// A load or a store can tell the L2 how soon its data will be wanted again.
#pragma once

#include "common.cuh"

enum class CachePolicy {
  NORMAL,
  EVICT_FIRST,  // it passes through only once, so it should not push out data that will be reused
};

// The operand by which a copy asks for EVICT_FIRST.
__device__ inline uint64 evict_first_hint() {
  uint64 hint;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(hint));
  return hint;
}
