// Picks one lane of a warp to do what only one thread should.
#pragma once

// The whole warp calls this, and one lane gets true. TMA's loads and mbarrier.init take their
// operands from uniform registers, of which a warp has one set. After `lane == 0` ptxas does not
// know that one lane is left, and wraps each of them in a loop over the lanes. After this it does.
__device__ inline bool elect_one() {
  int elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected;
}
