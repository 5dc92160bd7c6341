"""The small edits that are made to a line of code."""

import re

SYNCHRONIZES = re.compile(
    r"(?<!void )\b(__syncthreads|__syncwarp|__threadfence|cluster_(sync|arrive\w*|wait)|fence_\w+"
    r"|(wgmma|cp_async|tma_store)_(fence|commit|wait|arrive)|mbarrier_(wait|arrive\w*)"
    r"|wait_for_previous_kernel|(shrink|grow)_registers|release_stage"
    r"|producer_(acquire|tail)|consumer_(wait|release))(<[^;]*>)?\([^;()]*\)(?=;| :)"
)
CONDITION = re.compile(r"\bif \((.*)\) \{$|\bbool \w+ = (.*);$")
COMPARISON = re.compile(r"(?:^|(?<=&& )|(?<=\|\| ))[^&|?]* (?:<|<=|>|>=|==|!=) [^&|?]*?(?= [&|]|$)")

LIKE_NAMES = [
    *(("row", "col"), ("rows", "cols"), ("M", "N"), ("x", "y"), ("full", "empty")),
    *(("lda", "ldb"), ("ldb", "ldo"), ("ldo", "lda"), ("stride", "dilation"), ("down", "across")),
    *(("BLOCK_M", "BLOCK_N"), ("WARP_M", "WARP_N"), ("lane", "warp"), ("first", "last")),
    *(("begin", "end"), ("a", "b")),
]
SWAPS = dict(LIKE_NAMES) | {b: a for a, b in LIKE_NAMES if not b.startswith("ld")}
NAME = re.compile(rf"(?<!\bint )\b({'|'.join(SWAPS)})\b")

OFF_BY_ONE = {
    r" < ": " <= ",
    r" <= ": " < ",
    r" >= ": " > ",
    r" > ": " >= ",
    r" [-+] 1\b(?!\.)": "",
    r" = 0;(?= \w+ <)": " = 1;",
}
PHASES = {r" \^ 1\b": "", r"\.phase\)": ".phase ^ 1)", r"(?<=_wait<)[^>]+": r"\g<0> + 1"}


def edits(line):
    """Each kind of edit, with the line as that leaves it."""
    code = re.split(r"//|\s#\s|^\s*#", line)[0].rstrip()

    def changed(start, end, text):
        return code[:start] + text + code[end:]

    for match in SYNCHRONIZES.finditer(code):
        start = re.search(r"[\w.():]*$", code[: match.start()]).start()  # of the object, if any
        yield "synchronization", changed(start, match.end(), "void()")
    if match := CONDITION.search(code):
        start, condition = match.start(match.lastindex), match[match.lastindex]
        neutral = ["false"] if "||" in condition else ["true"] + ["false"] * ("&&" not in condition)
        for part in COMPARISON.finditer(condition):
            for value in neutral:
                yield "guard", changed(start + part.start(), start + part.end(), value)
    for match in NAME.finditer(code):
        yield "name", changed(*match.span(), SWAPS[match[0]])
    for kind, rules in (("bound", OFF_BY_ONE), ("phase", PHASES)):
        for pattern, text in rules.items():
            for match in re.finditer(pattern, code):
                yield kind, changed(*match.span(), match.expand(text))
