"""What the profiler's threads take from a process that only waits.

It is watched from outside, since the profiler would take its own reading of clocks for work.
"""

import subprocess
import time
from collections import Counter
from pathlib import Path

from bench import figures
from bench.figures import Figure
from bench.stage import Stage, cpu_seconds, require

SETTLING_SECONDS = 16  # past the first seal, which reads every name
TRIGGERS = {"PMCSDK_TRIGGERS": "request>2s,cpu>350%,rss>90%,deadlock,crash"}


def ns_by_name(pid: int) -> Counter[str]:
    """The name "ours" has all but the host's threads, with those that have ended."""
    used: Counter[str] = Counter()
    for task in Path(f"/proc/{pid}/task").iterdir():
        name = (task / "comm").read_text().strip()
        used[name] += int((task / "schedstat").read_text().split()[0])
    used["ours"] = round(1e9 * cpu_seconds(pid)) - used["wall"]
    return used


def percents(
    stage: Stage, threads: int, wakes_hz: int, seconds: int, settings: dict[str, str]
) -> dict[str, Figure]:
    """Of a core, by the threads' names."""
    life = SETTLING_SECONDS + seconds + 10
    command = [str(word) for word in (stage.folder / "wall", threads, wakes_hz, life)]
    with subprocess.Popen(command, cwd=stage.folder, env=stage.environment | settings) as host:
        time.sleep(SETTLING_SECONDS)
        require(host.poll() is None, "the idle process has ended")
        start, before = time.monotonic(), ns_by_name(host.pid)
        time.sleep(seconds)
        elapsed, used = time.monotonic() - start, ns_by_name(host.pid)
        host.kill()
    return {name: Figure((used[name] - before[name]) / 1e7 / elapsed) for name in used}


def wall(stage: Stage) -> None:
    """An idle thread's waits are written every ten seconds, so each figure takes twice that."""
    stage.build("wall", "bench/programs/wall.cc")
    figures.heading("The profiler's threads, in percent of a core")
    for what, events, slow, threads, wakes_hz, most in (
        ("cpu, 1,000 idle threads", "cpu", "", 1000, 0, 0.02),
        ("wall, 10 idle threads", "wall", "", 10, 0, 0.2),
        ("wall, 1,000 idle threads", "cpu,wall", "other>20ms", 1000, 0, 1),
        ("  all inside a scope of PMCSDK_SLOW", "cpu,wall", "wait>20ms", 1000, 0, 2),
        ("wall, 16 threads that each wake at 1 kHz", "wall", "", 16, 1000, None),
    ):
        settings = {"PMCSDK_EVENTS": events, "PMCSDK_SLOW": slow}
        figures.show(what, percents(stage, threads, wakes_hz, 20, settings)["ours"], "%", most=most)


def triggers(stage: Stage) -> None:
    """Its first minute, which includes one look at each thread for a deadlock."""
    stage.build("wall", "bench/programs/wall.cc")
    used = percents(stage, 1000, 0, 60, TRIGGERS)
    require("pmcsdk-trigger" in used, "the triggers' thread was not found")
    figures.heading("The thread that checks all five kinds of trigger")
    figures.show("with 1,000 idle threads, of a core", used["pmcsdk-trigger"], "%", most=0.2)
