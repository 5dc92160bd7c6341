"""The small print under a table or a chart, kept short."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from gemm_lessons.recordings.job import Origin


def condensed(missing: Sequence[str]) -> list[str]:
    """Why measurements are missing, without a sentence for each of many."""
    return (
        list(missing) if len(missing) <= 3 else [missing[0], f"Nor were {len(missing) - 1} more."]
    )


def footnotes(remarks: Iterable[tuple[str, str]]) -> list[str]:
    """Each remark once, with the labels that it is about unless it is about all."""
    labels: dict[str, dict[str, None]] = {}
    for label, remark in remarks:
        labels.setdefault(remark, {})[label] = None
    if len(labels) == 1:
        return list(labels)
    return [f"{', '.join(names)}: {remark}" for remark, names in labels.items()]


def provenance(origins: Iterable[tuple[str, Origin]]) -> list[str]:
    """Footnotes on where figures come from. Those that differ only in date share a range."""
    undated, dates = [], defaultdict(set)
    for label, origin in origins:
        undated.append((label, source := replace(origin, date="")))
        dates[source].add(origin.date)
    spans = {source: " to ".join(sorted({min(days), max(days)})) for source, days in dates.items()}
    return footnotes((label, str(replace(source, date=spans[source]))) for label, source in undated)
