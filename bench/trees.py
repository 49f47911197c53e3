"""What `pmcsdk record` adds to short children, and a scrape of many workers."""

import shutil
import time

from bench import figures
from bench.stage import Stage, Word, require

CHILDREN = 300
SOURCES = 30
MAKEFILE = "all: $(patsubst %.c,%.o,$(wildcard part*.c))\n%.o: %.c\n\tcc -O2 -c $<\n"
SOURCE = """#include <stdio.h>
#include <stdlib.h>
static int order(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
void part(int *numbers, int count) {
    qsort(numbers, count, sizeof *numbers, order);
    for (int i = 0; i < count; i++) printf("%d\\n", numbers[i] * i);
}
"""


def timed(stage: Stage, command: list[Word]) -> dict[str, list[float]]:
    """Each profiler's time runs until it has written its result, which for perf has no names."""
    fronts: dict[str, list[Word]] = {
        "alone": [],
        "pmcsdk": [stage.tool, "record", "-o", "tree.txt", "--"],
    }
    if shutil.which("perf") is not None:
        fronts["perf"] = [
            "perf",
            "record",
            "-F",
            99,
            "--call-graph",
            "dwarf",
            "-o",
            "tree.perf",
            "--",
        ]
    seconds: dict[str, list[float]] = {name: [] for name in fronts}
    for _ in stage.rounds(20):
        for name, front in fronts.items():
            start = time.monotonic()
            stage.run(*front, *command)
            seconds[name].append(time.monotonic() - start)
    return seconds


def children(stage: Stage) -> None:
    (stage.folder / "Makefile").write_text(MAKEFILE)
    for number in range(SOURCES):
        (stage.folder / f"part{number}.c").write_text(SOURCE)
    make = timed(stage, ["make", "--always-make"])
    require("cc1" in (stage.folder / "tree.txt").read_text(), "the compiler was not profiled")
    loop = timed(stage, ["sh", "-c", f"for i in $(seq {CHILDREN}); do /bin/true; done"])

    figures.heading("pmcsdk record, on short children")
    figures.show(f"a make of {SOURCES} files", figures.median(make["alone"]), " s")
    figures.show("  recorded, over that", figures.ratio(make["pmcsdk"], make["alone"]), most=1.15)
    if "perf" in make:
        figures.show("  by perf", figures.ratio(make["perf"], make["alone"]))
    scale = 1000 / CHILDREN
    figures.show("/bin/true", figures.difference(loop["alone"], [0], scale), " ms")
    added = figures.difference(loop["pmcsdk"], loop["alone"], scale)
    figures.show("  what recording adds", added, " ms", most=1)
    if "perf" in loop:
        figures.show("  by perf", figures.difference(loop["perf"], loop["alone"], scale), " ms")


def scrapes(stage: Stage) -> None:
    program = stage.build(
        "workers", "bench/programs/workers.c", "-Wl,--no-as-needed", "-lpmcsdk_http"
    )
    times = [1000 * seconds for seconds in stage.numbers(program, 64, len(stage.rounds(40)))]
    figures.heading("A server of 64 workers, each with 20 scopes")
    figures.show("a scrape of /metrics", figures.median(times[0::2]), " ms", most=100)
    figures.show("a profile of them all", figures.median(times[1::2]), " ms")
