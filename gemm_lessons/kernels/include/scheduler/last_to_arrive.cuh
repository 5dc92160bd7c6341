// How blocks hand results to one another without ever waiting, as in stream_k.
#pragma once

// Each of `blocks` blocks calls this once, on a counter that starts at zero. The last gets true,
// and may then read, past its L1, all that the others had stored.
__device__ inline bool last_to_arrive(int* arrivals, int blocks) {
  __threadfence();
  __syncthreads();
  const bool last = __syncthreads_or(threadIdx.x == 0 && atomicAdd(arrivals, 1) == blocks - 1);
  __threadfence();
  return last;
}
