"""A sample of the mutants. `make mutants` tries them all."""

import pytest

from mutants.catalog import CAUGHT, VOID, harmless, mutants


def sample(count):
    """The same from run to run. CuTe is slow to compile, and a survivor slow to check."""
    quick = (x for x in mutants() if x.host != "cute_ampere" and str(x) not in harmless())
    return sorted(quick, key=lambda each: each.rank)[:count]


@pytest.mark.parametrize("mutant", sample(12), ids=str)
def test_a_mutant_is_caught(mutant):
    fate, _ = mutant.fate()
    if fate == VOID:
        pytest.skip(f"it {VOID}")
    assert fate == CAUGHT


def test_each_harmless_mutant_exists():
    assert harmless().keys() <= set(map(str, mutants()))


def test_a_guard_that_only_aligned_rows_reach_is_tried():
    guard = "if (corner.row + row + pass * DOWN < out.rows) { => if (true) {"
    (mutant,) = (x for x in mutants() if str(x).endswith(guard))
    assert mutant.fate()[0] == CAUGHT
