"""The cost and the accuracy of the heap profile."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

from bench import figures
from bench.figures import Figure
from bench.stage import Stage, Word

PAIRS = 4_000_000
HEAP = {"PMCSDK_EVENTS": "heap"}
JEMALLOC = {"LD_PRELOAD": "libjemalloc.so.2"}
TCMALLOC = {"LD_PRELOAD": "libtcmalloc.so.4"}


@dataclass
class Contender:
    """One way to run the program. A slow one makes fewer pairs."""

    command: list[Word]
    settings: dict[str, str]
    slowness: int = 1

    def pair_ns(self, stage: Stage, threads: int) -> float:
        count = PAIRS // self.slowness // threads
        output = stage.run(*self.command, "pairs", threads, count, settings=self.settings)
        return next(float(line) for line in output.splitlines() if line[:1].isdigit())


def build(stage: Stage, name: str, *flags: Word) -> Path:
    return stage.build(name, "bench/programs/heap.c", "-lsqlite3", *flags)


def build_wrapped(stage: Stage) -> Path:
    return build(stage, "wrapped", "-Wl,@lib/pmcsdk/heap.flags", "-lpmcsdk_heap", "-lpmcsdk")


def pairs(stage: Stage) -> None:
    plain, wrapped = build(stage, "plain"), build_wrapped(stage)
    contenders = {
        "glibc": Contender([plain], {}),
        "glibc off": Contender([wrapped], {}),
        "glibc on": Contender([wrapped], HEAP),
        "jemalloc": Contender([plain], JEMALLOC),
        "jemalloc off": Contender([wrapped], JEMALLOC),
        "jemalloc on": Contender([wrapped], JEMALLOC | HEAP),
        "prof": Contender([plain], JEMALLOC | {"MALLOC_CONF": "prof:true"}),
        "tcmalloc": Contender([plain], TCMALLOC),
        "gperftools": Contender([plain], TCMALLOC | {"HEAPPROFILE": "gperftools"}, 1000),
        "heaptrack": Contender(["heaptrack", "-o", "heaptrack", plain], {}, 200),
    }
    for threads in (1, 8):
        times: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in stage.rounds(20):
            for name in random.sample(list(contenders), len(contenders)):
                times[name].append(contenders[name].pair_ns(stage, threads))
        figures.heading(f"A malloc and a free, on {threads} thread{'s' if threads > 1 else ''}")
        for name in ("glibc", "jemalloc"):
            on, off, alone = times[f"{name} on"], times[f"{name} off"], times[name]
            figures.show(f"{name}, unprofiled", figures.median(alone), " ns")
            figures.show("  with heap, over that", figures.ratio(on, alone), most=1.3)
            figures.show("  linked but off, more", figures.difference(off, alone), " ns", most=1.5)
        for title, name, base in (
            ("jemalloc's prof, over jemalloc", "prof", "jemalloc"),
            ("gperftools' heap profiler, over tcmalloc", "gperftools", "tcmalloc"),
            ("heaptrack, over glibc", "heaptrack", "glibc"),
        ):
            figures.show(title, figures.ratio(times[name], times[base]))


def sizes(stage: Stage) -> None:
    program = build_wrapped(stage)
    errors, within = [], 0
    for _ in stage.rounds(10):
        (truth,) = stage.numbers(program, "sqlite", 500, settings=HEAP)
        live = json.loads((stage.folder / "heap.json").read_text())["events"][0]
        errors.append(100 * abs(live["sampled"] / truth - 1))
        within += abs(live["sampled"] - truth) <= live["error"]
    figures.heading("The live bytes of SQLite at 500 MB, against its own count")
    figures.show("the error", figures.median(errors), "%", most=10)
    figures.show("  at worst", Figure(max(errors)), "%")
    figures.show(f"  runs of {len(errors)} that were within the stated error", Figure(within))

    runs = {
        megabytes: [
            stage.numbers(program, "dump", megabytes, settings=HEAP) for _ in stage.rounds(6)
        ]
        for megabytes in (1000, 10_000)
    }
    small, large = ([seconds for seconds, _ in runs[megabytes]] for megabytes in runs)
    figures.heading("A dump to .txt, .html and .pb.gz, with a label for each block")
    figures.show("10 GB live", figures.median(large), " s")
    figures.show("  over 1 GB", figures.ratio(large, small), most=12)
    most_mib = max(our_bytes for _, our_bytes in runs[10_000]) / 2**20
    figures.show("  our data then", Figure(most_mib), " MiB", most=64)
