"""Runs a launch on the CPU by interpreting its PTX. docs/simulator.md says what it models."""

import math
from collections.abc import Mapping

from torch import Tensor

from gemm_lessons.backends.simulator import unseen
from gemm_lessons.backends.simulator.address_space import AddressSpace
from gemm_lessons.backends.simulator.device import simulated_gpu
from gemm_lessons.backends.simulator.flow import load_code
from gemm_lessons.backends.simulator.loops import spins
from gemm_lessons.backends.simulator.memory import LaunchState, Memory
from gemm_lessons.backends.simulator.recorder import Recorder
from gemm_lessons.backends.simulator.scheduler import Scheduler
from gemm_lessons.backends.simulator.threads import Threads
from gemm_lessons.backends.simulator.wave import Wave
from gemm_lessons.errors import require
from gemm_lessons.models.occupancy import REGISTER_GRAIN, occupancy
from gemm_lessons.problems.layout import round_up
from gemm_lessons.runtime.limits import check_launch
from gemm_lessons.runtime.nvrtc import compile_program
from gemm_lessons.runtime.plan import Launch, xyz


def launch(step: Launch, names: Mapping[str, Tensor], recorder: Recorder | None = None) -> None:
    """`names` says what to call the tensors in faults and traces."""
    gpu, binary = simulated_gpu(), compile_program(step.program)
    check_launch(step, binary.resources, gpu)
    code = load_code(binary.ptx, step.program.source)
    context = code.context
    grid, cluster, block = xyz(step.grid), xyz(context.module.cluster), xyz(step.block)
    require(
        all(side % size == 0 for side, size in zip(grid, cluster, strict=True)),
        f"A grid of {grid} blocks is not a whole number of clusters of {cluster}.",
    )
    layout = AddressSpace(step, binary, context.module, names)
    unseen.note(*unseen.among(each.name for each in context.module.instructions))
    if math.prod(grid) > math.prod(cluster) and spins(code):
        unseen.note(unseen.SPINNING)

    shared_bytes = step.shared_bytes + binary.resources.static_shared_bytes
    per_sm = occupancy(math.prod(block), binary.resources.registers, shared_bytes, gpu)
    resident = max(1, gpu.sms * per_sm.blocks // math.prod(cluster))
    clusters = range(math.prod(grid) // math.prod(cluster))
    shared_by_waves = LaunchState(layout, context.granule, context.global_granule, step.dependent)
    registers = round_up(binary.resources.registers, REGISTER_GRAIN)
    for first in clusters[::resident]:
        threads = Threads(grid, cluster, block, clusters[first : first + resident])
        if recorder:
            recorder.begin(threads)
        memory = Memory(shared_by_waves, threads, recorder)
        Scheduler(code, Wave(memory, context.register_counts, registers)).run()
