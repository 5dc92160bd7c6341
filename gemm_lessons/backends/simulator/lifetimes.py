"""Memory may be touched only while it is there to be touched, in whatever order the blocks run."""

import numpy as np

from gemm_lessons.backends.simulator.clocks import ORDERED, Clocks
from gemm_lessons.backends.simulator.faults import Fault
from gemm_lessons.backends.simulator.threads import Threads, Who

NEVER = np.iinfo(np.int32).max


class BlockLifetimes:
    """A block's shared memory exists from its start to its exit.

    The CUDA C++ Programming Guide's "Distributed Shared Memory" leaves it to the kernel to make
    sure that a block has started before another reaches into it, and stays until that is over.
    """

    def __init__(self, threads: Threads, clocks: Clocks) -> None:
        self.threads, self.clocks = threads, clocks
        self.block_warps = clocks.warps // threads.cluster_size
        # For each block, the last stamp at which each agent reached into it, and by which thread.
        self.stamps, self.visitors = np.zeros((2, threads.blocks, clocks.agents), np.int32)

    def visit(self, blocks: np.ndarray, who: Who, line: int, agent: int | None = None) -> None:
        """A TMA load has an `agent` of its own, since it goes on after its thread has."""
        threads = np.broadcast_to(self.threads.index[who], blocks.shape)
        remote = blocks != self.threads.block[threads]
        if not remote.any():
            return
        blocks, threads = blocks[remote], threads[remote]
        warps = self.threads.warp[threads]
        known = self.clocks.known[warps, ORDERED, : self.clocks.warps]
        heard_of = np.any(known.reshape(len(warps), -1, self.block_warps), axis=2)
        if (early := ~heard_of[np.arange(len(warps)), blocks % self.threads.cluster_size]).any():
            what = (
                "touches the shared memory of a block that may not have started. "
                "Begin the kernel with a cluster barrier."
            )
            raise Fault("block not running", threads[early][0], what)
        agents = warps % self.clocks.warps if agent is None else agent
        self.stamps[blocks, agents], self.visitors[blocks, agents] = self.clocks.tick(line), threads

    def finish(self) -> None:
        known = self.clocks.known[:, ORDERED].reshape(self.threads.blocks, self.block_warps, -1)
        if (late := self.stamps > known.max(axis=1)).any():
            what = (
                "touches the shared memory of a block that may have exited by then. Make that "
                "block wait for it: a cluster barrier at the end of the kernel will do."
            )
            line = self.clocks.line_at(int(self.stamps[late][0]))
            raise Fault("block not running", self.visitors[late][0], what, line=line)


class PreviousKernel:
    """Under programmatic dependent launch, the kernel before may still be using any tensor.

    By the PTX ISA's "griddepcontrol", it is known to have ended only after `griddepcontrol.wait`.
    A warp that synchronizes with one that has waited knows it too.
    """

    def __init__(self, threads: Threads, clocks: Clocks, overlaps: bool) -> None:
        self.threads, self.clocks, self.overlaps = threads, clocks, overlaps
        self.waited_at = np.full(len(clocks.known), NEVER)  # by warp

    def wait(self, warps: np.ndarray) -> None:
        self.waited_at[warps] = np.minimum(self.waited_at[warps], self.clocks.tick(0))
        self.overlaps &= bool((self.waited_at == NEVER).any())

    def check_has_ended(self, name: str, who: Who) -> None:
        if not self.overlaps:
            return
        warps, count = self.threads.warp[who], self.clocks.warps
        waits = self.waited_at.reshape(-1, count)[warps // count]
        told = (waits <= self.clocks.known[warps, ORDERED, :count]).any(axis=1)
        if (early := ~told & (self.waited_at[warps] == NEVER)).any():
            what = (
                f"touches {name}, which the previous kernel may still be using: this one has "
                "programmatic dependent launch. Call wait_for_previous_kernel() first."
            )
            raise Fault("previous kernel not waited for", self.threads.index[who][early][0], what)
