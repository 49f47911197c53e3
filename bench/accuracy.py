"""How far each profiler is from the true shares of a program's functions, at 1 kHz."""

import array
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from bench import figures
from bench.stage import Stage, Word, require

SECONDS = 5

# The period in microseconds, the percent of each part, and the target in points.
WORKLOADS = {
    "a split of 50, 30, 15 and 5": (103_700, (50, 30, 15, 5), 0.6),
    "25 and 75, every 1 ms": (1000, (25, 75), 2.0),
    "25 and 75, every 4 ms": (4000, (25, 75), 2.0),
}

# Each runs the command, and gives the truth that it prints and the weight of each leaf function.
Result = tuple[list[float], Counter[str]]


def by_pmcsdk(stage: Stage, command: list[Word]) -> Result:
    truth = stage.numbers(stage.tool, "record", "-F", 1000, "-o", "out.folded", "--", *command)
    weights: Counter[str] = Counter()
    for line in (stage.folder / "out.folded").read_text().splitlines():
        stack, _, weight = line.rpartition(" ")
        weights[stack.split(";")[-1]] += int(weight)
    return truth, weights


def by_perf(stage: Stage, command: list[Word]) -> Result:
    record = ("perf", "record", "--quiet", "--no-buildid-cache", "-F", 1000, "-o", "perf.data")
    truth = stage.numbers(*record, "--", *command)
    weights: Counter[str] = Counter()
    for line in stage.run("perf", "script", "-i", "perf.data", "-F", "period,ip,sym").splitlines():
        weights[line.split()[-1]] += int(line.split()[0])
    return truth, weights


def by_gperftools(stage: Stage, command: list[Word]) -> Result:
    """After five words, its file has records of a count, a depth and that many addresses."""
    settings = {"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": "gperftools.out"}
    truth = stage.numbers(*command, settings=settings)
    symbols = [line.split() for line in stage.run("nm", "--print-size", command[0]).splitlines()]
    words = array.array("L")
    data = (stage.folder / "gperftools.out").read_bytes()
    words.frombytes(data[: len(data) // words.itemsize * words.itemsize])
    weights: Counter[str] = Counter()
    at = 5
    while words[at] != 0:
        for start, size, _, name in (symbol for symbol in symbols if len(symbol) == 4):
            weights[name] += words[at] * (0 <= words[at + 2] - int(start, 16) < int(size, 16))
        at += 2 + words[at + 1]
    return truth, weights


PROFILERS: dict[str, Callable[[Stage, list[Word]], Result]] = {
    "pmcsdk": by_pmcsdk,
    "perf": by_perf,
    "gperftools": by_gperftools,
}


def worst_error_points(truth: list[float], weights: Counter[str]) -> float:
    found = [weights[f"part_{number}"] for number in range(len(truth))]
    require(sum(found), "a profiler saw none of the parts")
    return max(
        100 * abs(a / sum(found) - b / sum(truth)) for a, b in zip(found, truth, strict=True)
    )


def accuracy(stage: Stage) -> None:
    program: Path = stage.build("shares", "bench/programs/shares.c", "-no-pie")
    figures.heading(f"Error of the worst share, in points, over {SECONDS} s at 1 kHz")
    for workload, (period_us, percents, target) in WORKLOADS.items():
        errors: dict[str, list[float]] = {name: [] for name in PROFILERS}
        for _ in stage.rounds(5):
            for name, profile in PROFILERS.items():
                result = profile(stage, [program, SECONDS, period_us, *percents])
                errors[name].append(worst_error_points(*result))
        for name, points in errors.items():
            most = target if name == "pmcsdk" else None
            figures.show(f"{workload}: {name}", figures.median(points), most=most)
