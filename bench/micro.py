"""Single calls, timed by Google Benchmark in random turns."""

import json
import os
import statistics
from collections import defaultdict
from pathlib import Path

from bench import figures
from bench.stage import Stage, Word

BATCH = 10


class Times:
    """The nanoseconds of each benchmark of one program, as means of batches of repetitions.

    A virtual CPU has two speeds, as its sibling works or rests, and the median of single
    repetitions would leap from one to the other.
    """

    def __init__(self, stage: Stage, *command: Word) -> None:
        self.ns: dict[str, list[float]] = defaultdict(list)
        self.skipped: dict[str, str] = {}
        stage.run(
            *command,
            f"--benchmark_repetitions={BATCH * len(stage.rounds(15))}",
            "--benchmark_min_time=0.01",
            "--benchmark_enable_random_interleaving=true",
            "--benchmark_out=times.json",
        )
        for run in json.loads((stage.folder / "times.json").read_text())["benchmarks"]:
            name = "/".join(
                part for part in run["name"].split("/") if ":" not in part and "_time" not in part
            )
            if run.get("error_occurred"):
                self.skipped[name] = run["error_message"]
            elif run["run_type"] == "iteration":
                # Threads that outnumber the cores also wait for one.
                self.ns[name].append(run["cpu_time" if run["threads"] > 1 else "real_time"])
        for name, ns in self.ns.items():
            self.ns[name] = [statistics.mean(ns[i : i + BATCH]) for i in range(0, len(ns), BATCH)]

    def ran(self, what: str, *names: str) -> bool:
        reasons = [self.skipped[name] for name in names if name in self.skipped]
        if reasons:
            figures.skip(what, reasons[0])
        return not reasons

    def time(self, what: str, name: str) -> None:
        if self.ran(what, name):
            figures.show(what, figures.median(self.ns[name]), " ns")

    def ratio(self, what: str, above: str, below: str, most: float | None = None) -> None:
        if self.ran(f"  over {what}", above, below):
            figures.show(f"  over {what}", figures.ratio(self.ns[above], self.ns[below]), most=most)

    def per_switch(self, what: str, name: str) -> None:
        if self.ran(what, name):
            plain = self.ns["RoundTripWhileStopped"]
            figures.show(what, figures.difference(self.ns[name], plain, 1 / 2), " ns")


def scopes(stage: Stage) -> None:
    tracy = Path(os.environ["TRACY_PREFIX"])
    program = stage.build(
        "scopes",
        "bench/scopes/*.cc",
        *("-isystem", tracy / "include/tracy", tracy / "lib/libTracyClient.so"),
        *(f"-Wl,-rpath,{tracy}/lib,--allow-shlib-undefined", "-lpapi"),
        *("-lbenchmark_main", "-lbenchmark"),
    )
    times = Times(
        stage,
        *("unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "-"),
        *("env", "TRACY_NO_SYS_TRACE=1", "TRACY_NO_INVARIANT_CHECK=1", program),
    )
    floor = "two reads of the cycle counter"
    figures.heading("Scopes")
    times.time("a scope", "Scope/running")
    times.ratio(floor, "Scope/running", "TwoClockReads", most=1.2)
    times.ratio("a Tracy zone", "Scope/running", "TracyZone")
    times.ratio("a PAPI region", "Scope/running", "PapiRegion", most=1)
    times.time("a Tracy zone", "TracyZone")
    times.ratio(floor, "TracyZone", "TwoClockReads")
    times.time("a scope on each of 64 threads", "ScopeOnManyThreads")
    times.ratio(floor, "ScopeOnManyThreads", "TwoClockReads", most=1.2)
    times.ratio("one thread's", "ScopeOnManyThreads", "Scope/running")
    times.time("a scope among 1,000 siblings", "ScopeAmongSiblings")
    times.ratio(floor, "ScopeAmongSiblings", "TwoClockReads", most=2)
    times.time("the same, each in a function of its own", "ScopeAmongCallSites")
    times.ratio(floor, "ScopeAmongCallSites", "TwoClockReads", most=2)
    times.time("a scope while stopped", "ScopeWhileStopped")
    times.ratio(floor, "ScopeWhileStopped", "TwoClockReads", most=0.1)
    times.time("a scope with two software counters", "Scope/counting")
    times.ratio("two PAPI_read", "Scope/counting", "TwoPapiReads", most=1)
    times.time("a scope that PMCSDK_SLOW names", "Scope/named_as_slow")
    times.ratio(floor, "Scope/named_as_slow", "TwoClockReads", most=2)
    times.time("a label", "Label")
    times.ratio(floor, "Label", "TwoClockReads", most=1)
    times.time("suspending and resuming a task", "TaskSwitch")


def calls(stage: Stage) -> None:
    times = Times(stage, stage.sources / "bench/calls")
    figures.heading("Samples, threads and counters")
    times.time("a counter's sample, 32 calls deep", "SampleByCounter")
    times.ratio("a handler that only re-arms", "SampleByCounter", "BareOverflow", most=1.15)
    times.time("a timer's sample, with the tick that brings it", "SampleByTimer")
    times.ratio("gperftools' sample", "SampleByTimer", "SampleByGperftools", most=1)
    times.time("unwinding 32 distinct functions and their callers, warm", "WarmUnwinder")
    times.ratio("frame pointers", "WarmUnwinder", "FramePointers", most=3)
    times.ratio("unw_backtrace", "WarmUnwinder", "UnwBacktrace", most=1)
    times.ratio("glibc's backtrace", "WarmUnwinder", "GlibcBacktrace", most=1)
    times.time("the same, when the last stack had another depth", "WarmUnwinderUnlikeLast")
    times.ratio("frame pointers", "WarmUnwinderUnlikeLast", "FramePointers", most=4)
    times.ratio("unw_backtrace", "WarmUnwinderUnlikeLast", "UnwBacktrace", most=1)
    times.time("creating and joining a thread", "ThreadWhileRunning")
    times.ratio("unprofiled", "ThreadWhileRunning", "ThreadWhileStopped", most=1.5)
    times.time("a round trip between two threads on one CPU", "RoundTripWhileRunning")
    times.ratio("unprofiled", "RoundTripWhileRunning", "RoundTripWhileStopped")
    for kind in ("software", "hardware"):
        times.per_switch(f"what a {kind} counter adds to a switch", f"RoundTripCounting/{kind}")
        times.time(f"reading a {kind} counter", f"Read/{kind}")
        times.time(f"reading a group of three {kind} counters", f"GroupRead/{kind}")
