"""The result of `bench`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean, median
from typing import ClassVar

import numpy as np
import pandas as pd
import torch

from gemm_lessons.errors import Unavailable, unknown
from gemm_lessons.measure.remarks import condensed, footnotes, provenance
from gemm_lessons.problems.dtypes import dtype_name
from gemm_lessons.problems.examples import Terms
from gemm_lessons.problems.shape import AnyShape, Shape, ShapeLike, as_kind, axes
from gemm_lessons.recordings.job import Origin

MEAN_OF = 5  # shapes, at the least
AUTOTUNED = "autotuned cuBLASLt"
IN_MODEL = "Each call follows a small kernel of torch's, whose time is included."


def significant(value: float) -> str:
    """To three figures, never in scientific notation, and never hiding a whole digit."""
    magnitude = int(np.floor(np.log10(abs(value)))) if value else 0
    return f"{value:,.{max(0, 2 - magnitude)}f}"


@dataclass(frozen=True)
class Race:
    """A kernel and its baseline, timed in turns. Each has one sample for each round."""

    KEYS: ClassVar = ("seconds", "cublas_seconds", "eager_seconds")  # in a recording

    samples: tuple[float, ...]  # seconds per call
    cublas_samples: tuple[float, ...]  # none if the baseline refuses the problem
    eager_samples: tuple[float, ...] = ()  # of torch's separate kernels, where the baseline is one

    @classmethod
    def of(cls, recorded: Mapping[str, Sequence[float]]) -> "Race":
        return cls(*(tuple(recorded.get(key, ())) for key in cls.KEYS))

    @property
    def seconds(self) -> float:
        return median(self.samples)

    @property
    def cublas_seconds(self) -> float:
        return median(self.cublas_samples or [np.nan])

    @property
    def eager_seconds(self) -> float:
        return median(self.eager_samples or [self.cublas_seconds])

    @property
    def ratio(self) -> float:
        """Our speed over cuBLAS's: above 1, ours is faster."""
        return self.cublas_seconds / self.seconds

    @property
    def spread(self) -> tuple[float, float]:
        """The 10th and 90th percentiles of that ratio, taken round by round."""
        ratios = np.divide(self.cublas_samples or np.nan, self.samples)
        low, high = np.percentile(ratios, [10, 90])
        return float(low), float(high)

    def __str__(self) -> str:
        if not self.cublas_samples:
            return "absent"
        return "{:.3f} ({:.3f}–{:.3f})".format(self.ratio, *self.spread)


@dataclass(frozen=True)
class Timing:
    label: str
    shape: AnyShape
    dtype: torch.dtype
    terms: Terms
    layout: str
    dependent_launch: bool
    burst: Race
    sustained: Race | None
    origin: Origin
    baselines: tuple[str, ...] = ()  # their names, unless they are cuBLAS
    absence: str = ""  # why there are none
    in_model: bool = False  # or else back to back

    @property
    def tflops(self) -> float:
        return self.shape.flops / self.burst.seconds / 1e12

    @property
    def cublas_tflops(self) -> float:
        return self.shape.flops / self.burst.cublas_seconds / 1e12

    @property
    def baseline(self) -> str:
        """What its ratio is to."""
        is_eager = self.terms.names and not self.terms.fused_by_cublas
        return next(iter(self.baselines), "eager torch" if is_eager else "cuBLAS")

    @property
    def setup(self) -> str:
        return f"{self._operands()} {IN_MODEL}" if self.in_model else self._operands()

    def _operands(self) -> str:
        added = f", with {' and '.join(self.terms.names)}" * bool(self.terms.names)
        how = added + ", without programmatic dependent launch" * (not self.dependent_launch)
        if self.absence or self.baselines:
            beside = f" The baseline is absent: {self.absence}." * bool(self.absence)
            layout = f", as {self.layout}" * (self.baseline == AUTOTUNED)
            return f"In {dtype_name(self.dtype)}{layout}{how}.{beside}"
        baseline = "cuBLASLt's fused call" if self.terms.fused_by_cublas else "eager torch"
        beside = f" The ratio is to {baseline}{' for each GEMM' * (len(self.shape.gemms) > 1)}."
        return f"In {dtype_name(self.dtype)}, as {self.layout}{how}.{beside * bool(added)}"

    def named_rivals(self, unit: str) -> dict[str, str]:
        """The columns of a table whose rows do not all have cuBLAS as their baseline."""
        first, *others = self.baselines or ["absent" if self.absence else "cuBLAS"]
        columns = {unit: significant(self.tflops), "baseline": first}
        columns["its µs"] = "" if self.absence else significant(self.burst.cublas_seconds * 1e6)
        return columns | {f"{x}, µs": significant(self.burst.eager_seconds * 1e6) for x in others}

    def rivals(self) -> dict[str, str]:
        """The columns that set it beside cuBLAS."""
        if not self.terms.names:
            ours, cublas = map(significant, (self.tflops, self.cublas_tflops))
            return {"TFLOP/s": ours, "cuBLAS TFLOP/s": cublas}
        fused = {"cuBLASLt µs": significant(self.burst.cublas_seconds * 1e6)}
        eager = {"eager torch µs": significant(self.burst.eager_seconds * 1e6)}
        return fused | eager if self.terms.fused_by_cublas else eager


@dataclass(frozen=True, repr=False)
class Benchmark:
    timings: tuple[Timing, ...]
    missing: tuple[str, ...]  # why some were neither measured nor replayed

    def timing(self, label: str, shape: ShapeLike | None = None) -> Timing:
        """One kernel's timing: on `shape`, or else on the first shape."""
        wanted = None if shape is None else as_kind(shape, self._kind())
        for timing in self.timings:
            if timing.label == label and wanted in (None, timing.shape):
                return timing
        known = [f"{timing.label} at {timing.shape}" for timing in self.timings]
        raise unknown("timing", f"{label} at {wanted}" if wanted else label, known)

    def mean_ratio(self) -> float:
        """The geometric mean of the burst ratios, in which twice as fast cancels twice as slow."""
        if not (ratios := [timing.burst.ratio for timing in self.timings if not timing.absence]):
            raise Unavailable(" ".join(self.missing) or self.timings[0].absence)
        return geometric_mean(ratios)

    def table(self) -> pd.DataFrame:
        """The figures as numbers."""
        return pd.DataFrame(
            {
                "kernel": timing.label,
                **timing.shape._asdict(),
                "dtype": dtype_name(timing.dtype),
                "seconds": timing.burst.seconds,
                "tflops": timing.tflops,
                "cublas_tflops": timing.cublas_tflops,
                "cublas_seconds": timing.burst.cublas_seconds,
                "eager_seconds": timing.burst.eager_seconds,
                "ratio": timing.burst.ratio,
                "sustained_ratio": timing.sustained.ratio if timing.sustained else np.nan,
                "card": timing.origin.card,
                "replayed": timing.origin.replayed_because is not None,
                "stale": timing.origin.stale,
            }
            for timing in self.timings
        )

    def summary(self) -> pd.DataFrame:
        """The figures as they are shown."""
        rows, named = [], any(timing.baselines or timing.absence for timing in self.timings)
        unit = "TOP/s" if any(timing.dtype == torch.int8 for timing in self.timings) else "TFLOP/s"
        for timing in self.timings:
            row = {
                "kernel": timing.label + " (stale)" * timing.origin.stale,
                axes(self._kind()): str(timing.shape),
                "µs": significant(timing.burst.seconds * 1e6),
                **(timing.named_rivals(unit) if named else timing.rivals()),
                "burst ratio (spread)": str(timing.burst),
            }
            if any(each.sustained for each in self.timings):
                row["sustained ratio (spread)"] = str(timing.sustained or "")
            rows.append(row)
        table = pd.DataFrame(rows).fillna("")
        return table.drop(columns=axes(self._kind())) if self._one_shape() else table

    def _kind(self) -> type[AnyShape]:
        return type(self.timings[0].shape) if self.timings else Shape

    def _one_shape(self) -> bool:
        return len({timing.shape for timing in self.timings}) == 1

    def findings(self) -> list[str]:
        """For each shape and GPU: the fastest, against the runner-up and the first listed."""
        heats = defaultdict(list)
        for timing in self.timings:
            heats[timing.shape, timing.origin.card].append(timing)
        findings, compared = [], sum(not timing.absence for timing in self.timings)
        for (shape, _), timings in heats.items():
            times = _comparable_times(timings)
            best, *others = sorted(timings, key=times.__getitem__)
            rivals = others[:1] + [each for each in others[1:] if each is timings[0]]
            leads = [f"{_lead(times[other] / times[best])} {other.label}" for other in rivals]
            findings += [f"At {shape}, {best.label} is {', and '.join(leads)}."] * bool(leads)
        if (
            len({timing.label for timing in self.timings}) == 1
            and MEAN_OF <= len(heats) == compared
        ):
            findings.append(f"The geometric mean of these {len(heats)} is {self.mean_ratio():.3f}.")
        return findings

    def notes(self) -> list[str]:
        """What was run, where the figures come from, and what is missing."""
        setups = ((timing.label, timing.setup) for timing in self.timings)
        origins = ((timing.label, timing.origin) for timing in self.timings)
        shape = [f"{axes(self._kind())} is {self.timings[0].shape}."] if self._one_shape() else []
        return [*shape, *footnotes(setups), *provenance(origins), *condensed(self.missing)]

    def __repr__(self) -> str:
        table = [self.summary().to_string(index=False)] if self.timings else []
        return "\n".join(table + self.findings() + self.notes())


def _comparable_times(timings: list[Timing]) -> dict[Timing, float]:
    """Recordings may come from different runs, so a baseline that they share sets the scale."""
    setups = {(x.dtype, x.terms, x.layout, x.baselines, x.absence) for x in timings}
    replayed = any(x.origin.replayed_because is not None for x in timings)
    shared = replayed and len(setups) == 1 and not timings[0].absence
    return {x: 1 / x.burst.ratio if shared else x.burst.seconds for x in timings}


def _lead(factor: float) -> str:
    times = f"{factor:.2f}"
    return "level with" if times == "1.00" else f"{times}× as fast as"
