"""`make mutants`: tries every one, and fails if any survives that is not known to be harmless."""

import sys
from collections import Counter
from multiprocessing import get_context

from tqdm import tqdm

from mutants.catalog import CAUGHT, SURVIVED, VOID, Mutant, harmless, mutants

if __name__ == "__main__":
    with get_context("spawn").Pool(*map(int, sys.argv[1:])) as pool:
        verdicts = tqdm(pool.imap(Mutant.fate, mutants()), total=len(mutants()), disable=None)
        fates = {each: fate for each, (fate, _) in zip(mutants(), verdicts, strict=True)}
    counts = Counter((each.kind, fate) for each, fate in fates.items())
    print("| Edit | Caught | Harmless |\n|---|---|---|")
    for kind in sorted({kind for kind, _ in counts}):
        print(f"| {kind} | {counts[kind, CAUGHT]} | {counts[kind, SURVIVED]} |")
    print(f"{Counter(fates.values())[VOID]} more do not compile, or change no instruction.")

    survivors = {str(each) for each, fate in fates.items() if fate == SURVIVED}
    problems = [f"survived: {x}" for x in sorted(survivors - harmless().keys())]
    problems += [f"listed, but did not survive: {x}" for x in sorted(harmless().keys() - survivors)]
    sys.exit("\n".join(problems) or None)
