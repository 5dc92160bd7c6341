"""Memory may be touched only while it is there to be touched, in whatever order the blocks run."""

import numpy as np

from gemm_lessons.backends.simulator.clocks import GLOBAL, PREVIOUS_KERNEL, STARTED, VISITS, Clocks
from gemm_lessons.backends.simulator.faults import Fault
from gemm_lessons.backends.simulator.hazards import Numbers
from gemm_lessons.backends.simulator.threads import Threads, Who


class BlockLifetimes:
    """A block's shared memory exists from its start to its exit.

    The CUDA C++ Programming Guide's "Distributed Shared Memory" leaves it to the kernel to make
    sure that a block has started before another reaches into it, and stays until that is over.
    """

    def __init__(self, threads: Threads, clocks: Clocks) -> None:
        self.threads, self.clocks = threads, clocks
        # For each block, the last time at which each agent reached into it, and by which thread.
        size = (2, threads.blocks, clocks.blank.times.shape[1])
        self.times, self.visitors = np.zeros(size, np.int32)

    def visit(self, blocks: np.ndarray, who: Who, line: int) -> None:
        threads = np.broadcast_to(self.threads.index[who], blocks.shape)
        remote = blocks != self.threads.block[threads]
        if not remote.any():
            return
        blocks, threads = blocks[remote], threads[remote]
        self._check_have_started(blocks, threads)
        self._note(blocks, threads, line, self.clocks.agent[threads])

    def _check_have_started(self, blocks: np.ndarray, threads: np.ndarray) -> None:
        for clock, own in self.clocks.holders(threads):
            started = clock.times[STARTED, : self.threads.per_cluster]
            heard_of = np.any(started.reshape(self.threads.cluster_size, -1), axis=1)
            if not heard_of[blocks[np.isin(threads, own)] % self.threads.cluster_size].all():
                what = (
                    "touches the shared memory of a block that may not have started. "
                    "Begin the kernel with a cluster barrier."
                )
                raise Fault("block not running", own[0], what)

    def copy_into(self, block: int, threads: np.ndarray, line: int, agent: int) -> None:
        """A TMA load or an st.async has its own agent, which even its own block must outlive."""
        if len(remote := threads[self.threads.block[threads] != block]):
            self._check_have_started(np.full(len(remote), block), remote)
        self._note(block, threads[0], line, agent)

    def _note(self, blocks: Numbers, threads: Numbers, line: int, agents: Numbers) -> None:
        self.times[blocks, agents], self.visitors[blocks, agents] = self.clocks.tick(line), threads

    def finish(self) -> None:
        if not self.times.any():
            return
        late = self.times > 0
        for clock, own in self.clocks.holders(self.threads.index):
            block = self.threads.block[own[0]]
            late[block] &= self.times[block] > clock.times[VISITS]
        if not late.any():
            return
        block, agent = np.argwhere(late)[0]
        what = (
            "starts a TMA load or an st.async into a block that may exit before it lands. "
            "Send only what that block will wait for."
            if agent >= self.clocks.first_mbarrier
            else "touches the shared memory of a block that may have exited by then. Make that "
            "block wait for it: end the kernel with cluster_arrive() and cluster_wait(). "
            "cluster_sync() will not do, because its arrival is relaxed: it orders no accesses."
        )
        line = self.clocks.line_at(int(self.times[block, agent]))
        raise Fault("block not running", self.visitors[block, agent], what, line=line)


class PreviousKernel:
    """Under programmatic dependent launch, the kernel before may still be using any tensor.

    By the PTX ISA's "griddepcontrol", it is known to have ended only after `griddepcontrol.wait`.
    A thread that synchronizes with one that has waited knows it too.
    """

    def __init__(self, threads: Threads, clocks: Clocks, overlaps: bool) -> None:
        self.threads, self.clocks, self.overlaps = threads, clocks, overlaps

    def wait(self, threads: np.ndarray) -> None:
        self.clocks.acquire(threads, self.clocks.completed(PREVIOUS_KERNEL))

    def check_has_ended(self, name: str, who: Who) -> None:
        if self.overlaps and (early := self.clocks.known(GLOBAL, who, PREVIOUS_KERNEL) == 0).any():
            what = (
                f"touches {name}, which the previous kernel may still be using: this one has "
                "programmatic dependent launch. Call wait_for_previous_kernel() first."
            )
            raise Fault("previous kernel not waited for", self.threads.index[who][early][0], what)
