"""`gemm-lessons record`."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gemm_lessons.errors import Unavailable
from gemm_lessons.experiments.catalog import catalog
from gemm_lessons.recordings import fingerprints, store
from gemm_lessons.recordings.job import Job, defect
from gemm_lessons.recordings.store import Recording
from gemm_lessons.runtime.device import NO_GPU, local_gpu


def record(only_check: bool, everything: bool, book: bool) -> bool:
    jobs, complete = catalog(), True
    folders = [store.BOOK] if book else [store.own_folder(), store.BOOK]
    if not only_check:
        unmeasured = [job for job in jobs if not _carry_over(job, folders) or everything]
        complete = make(unmeasured, folders[0])
    defects = list(filter(None, (defect(job, book) for job in jobs)))
    print(*defects, f"{len(jobs) - len(defects)} of {len(jobs)} recordings are current.", sep="\n")
    return complete and not defects


def _carry_over(job: Job, folders: list[Path]) -> bool:
    """Gives its current recordings today's fingerprints, and says whether this GPU has one.

    With no GPU, any GPU's will do. Only those in the first folder learn of a new compiler.
    """
    stored = {path: x for folder in folders for path, x in job.stored_in(folder).items()}
    current = job.current_among([*stored.values()])
    for path, old in stored.items():
        if old in current:
            new = _with_fingerprints(old, job, compiles=path.is_relative_to(folders[0]))
            if new != old:
                _save(path, new, f"carried over {job.name}")
    here = local_gpu()
    return any(here is None or each.gpu.name == here.name for each in current)


def _with_fingerprints(recording: Recording, job: Job, compiles: bool = True) -> Recording:
    sources, machine_code = [job.fingerprint(recording.gpu)], []
    if compiles:
        with suppress(Unavailable):  # a kernel's tool is missing
            machine_code = [fingerprints.of_machine_code(job.plan(recording.gpu))]
    return replace(
        recording,
        sources=list(dict.fromkeys(recording.sources + sources)),
        machine_code=list(filter(None, dict.fromkeys(recording.machine_code + machine_code))),
    )


def make(jobs: list[Job], folder: Path) -> bool:
    """False if any failed. One that this GPU cannot run is only skipped."""
    gpu = local_gpu()
    if gpu is None:
        if jobs:
            raise Unavailable(f"Cannot record: {NO_GPU}. `record --check` works without one.")
        return True
    kinds, complete = defaultdict(list), True
    for job in jobs:
        if obstacle := job.obstacle():
            print(f"skipped {job.name}: {obstacle}")
        else:
            kinds[type(job)].append(job)
    for kind, batch in kinds.items():
        try:
            taken = kind.take(batch)
        except Unavailable as error:
            print(f"skipped {len(batch)} recordings such as {batch[0].name}: {error}")
            complete = False
            continue
        for job, samples in zip(batch, taken, strict=True):
            facts = gpu, store.versions(), store.today(), job.method
            recording = _with_fingerprints(Recording(*facts, [], [], samples), job)
            path = store.path_for(str(job.name), gpu, folder)
            _save(path, recording, f"recorded {job.name}")
    return complete


def _save(path: Path, recording: Recording, report: str) -> None:
    try:
        store.save(path, recording)
    except OSError as error:
        raise Unavailable(
            f"{path} cannot be written ({error.strerror}). Your own recordings go wherever "
            f"{store.VARIABLE} says."
        ) from error
    print(report, flush=True)
