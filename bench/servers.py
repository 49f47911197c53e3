"""What each profiler adds to a server's CPU time per request.

The profilers take turns inside one process, in a new order in each round. A virtual CPU's speed
varies by more than they cost, and from one tenth of a second to the next. So a twin of the server,
never profiled, serves the same load on the same CPU at the same time, and is the yardstick.
"""

import os
import random
import shlex
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import figures
from bench.stage import Stage, Word, require

NAMES = {
    "off again": "unprofiled again, which is the noise",
    "99": "pmcsdk, by default",
    "1000": "pmcsdk at 1 kHz",
    "gperftools": "gperftools at 1 kHz",
    "perf": "perf record --call-graph dwarf at 1 kHz",
}
TARGET_PERCENT = {"99": 1, "1000": 3}
REDIS: list[Word] = ["redis-server", "--bind", "127.0.0.1", "--save", "", "--port"]
REDIS_LOADS = {
    "Redis, saturated": "redis-benchmark -q -p PORT -t set -r 10000 -c 50 -P 16 -n 150000",
    "Redis, one connection": "redis-benchmark -q -p PORT -t set -r 10000 -c 1 -n 4000",
}
SERVER_CPU, CLIENT_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


def cpu_seconds(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # the id that clock_getcpuclockid() gives


class Server:
    """One with the switchboard in it. The command gets the port as its last word."""

    def __init__(self, stage: Stage, preloads: str, command: list[Word]) -> None:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.control, theirs = socket.socketpair()
        with theirs:
            preload = f"LD_PRELOAD={stage.folder}/lib/libpmcsdk.so {preloads}"
            self.process = subprocess.Popen(
                list(map(str, ["taskset", "-c", SERVER_CPU, "env", preload, *command, self.port])),
                cwd=stage.folder,
                env=stage.environment | {"SWITCHBOARD": str(theirs.fileno())},
                pass_fds=[theirs.fileno()],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )

    def await_port(self) -> None:
        for _ in range(200):
            require(self.process.poll() is None, "a server has ended")
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.05)
        require(False, "a server does not listen")

    def switch(self, profiler: str) -> int:
        """Returns the samples that the last one has taken."""
        self.control.sendall(f"{profiler}\n".encode())
        return int(self.control.recv(32))


@contextmanager
def serving(stage: Stage, command: list[Word], *preloads: Path) -> Iterator[Server]:
    server = Server(stage, " ".join(map(str, preloads)), command)
    try:
        server.await_port()
        server.switch("off")
        yield server
    finally:
        server.process.kill()
        server.process.wait()


@dataclass
class Turn:
    used_seconds: float
    twin_seconds: float
    seconds: float
    samples: int = 0


@dataclass
class Trial:
    """The client's command has PORT where the port belongs."""

    stage: Stage
    server: Server
    twin: Server
    client: str

    def load(self, server: Server) -> None:
        client = self.client.replace("PORT", str(server.port))
        self.stage.run("taskset", "-c", CLIENT_CPU, *shlex.split(client))

    def measure(self, *others: int) -> Turn:
        pids, twin = [self.server.process.pid, *others], self.twin.process.pid
        before = sum(map(cpu_seconds, pids)), cpu_seconds(twin), time.monotonic()
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(self.load, random.sample([self.server, self.twin], 2)))
        after = sum(map(cpu_seconds, pids)), cpu_seconds(twin), time.monotonic()
        return Turn(after[0] - before[0], after[1] - before[1], after[2] - before[2])

    def turn_of_perf(self) -> Turn:
        """Its own process counts, but not its start or its end."""
        ours, theirs = socket.socketpair()
        command = (
            f"perf record --quiet --call-graph dwarf -F 1000 -p {self.server.process.pid} "
            f"--control=fd:{theirs.fileno()},{theirs.fileno()} --delay=-1 -o perf.data "
            "--no-buildid --no-bpf-event --synth=no"
        )
        folder = self.stage.folder
        with (
            ours,
            subprocess.Popen(command.split(), cwd=folder, pass_fds=[theirs.fileno()]) as perf,
        ):
            theirs.close()
            try:
                self.measure()
                ours.sendall(b"enable\n")
                require(ours.recv(32), "perf cannot record here")
                turn = self.measure(perf.pid)
            finally:
                perf.send_signal(signal.SIGINT)
        counts = self.stage.run("perf", "report", "--stats", "-i", "perf.data")
        turn.samples = int(counts.partition("SAMPLE events:")[2].split()[0])
        (folder / "perf.data").unlink()
        return turn

    def turn(self, profiler: str) -> Turn:
        if profiler == "perf":
            return self.turn_of_perf()
        self.server.switch(profiler.split()[0])
        self.measure()  # a start is paid once, and here it would be paid for a fifth of a second
        before = self.server.switch("count")
        turn = self.measure()
        turn.samples = self.server.switch("off") - before
        return turn


def show_cost(profiler: str, turns: list[Turn], plain: list[float]) -> None:
    ratios = [turn.used_seconds / turn.twin_seconds for turn in turns]
    percent = figures.estimate(lambda medians: 100 * (medians[0] / medians[1] - 1), ratios, plain)
    figures.show(NAMES[profiler], percent, "%", most=TARGET_PERCENT.get(profiler))
    if profiler in ("1000", "gperftools", "perf"):
        rate = sum(turn.samples for turn in turns) / sum(turn.used_seconds for turn in turns)
        require(rate, f"{NAMES[profiler]} took no samples")
        each_us = figures.estimate(
            lambda medians: 1e6 * (1 - medians[1] / medians[0]) / rate, ratios, plain
        )
        figures.show(f"  per sample, of {rate:.0f} a second", each_us, " us")


def compare(title: str, trial: Trial) -> None:
    turns: dict[str, list[Turn]] = {profiler: [] for profiler in ("off", *NAMES)}
    for profiler in turns:  # warms the caches of the servers and of each profiler
        trial.turn(profiler)
    for _ in trial.stage.rounds(30):
        for profiler in random.sample(list(turns), len(turns)):
            turns[profiler].append(trial.turn(profiler))

    plain = turns["off"]
    busy = figures.median(
        [(turn.used_seconds + turn.twin_seconds) / turn.seconds for turn in plain]
    )
    figures.heading(f"{title}: CPU added (its CPU is {busy.value:.0%} busy)")
    for profiler in NAMES:
        show_cost(profiler, turns[profiler], [t.used_seconds / t.twin_seconds for t in plain])


def build_switchboard(stage: Stage) -> Path:
    return stage.build("switchboard.so", "bench/programs/switchboard.cc", "-shared", "-fPIC")


def compare_loads(stage: Stage, command: list[Word], clients: dict[str, str]) -> None:
    board = build_switchboard(stage)
    with serving(stage, command, board) as server, serving(stage, command, board) as twin:
        for title, client in clients.items():
            compare(title, Trial(stage, server, twin, client))


def redis(stage: Stage) -> None:
    compare_loads(stage, REDIS, REDIS_LOADS)


def redis_with_heap(stage: Stage) -> None:
    """The wrappers cannot be switched off, so the twin has none. Two processes may differ by
    themselves, so each round has a new pair."""
    board, wrappers = build_switchboard(stage), stage.folder / "lib/libpmcsdk_heap.so.1"
    percents: dict[str, list[float]] = {title: [] for title in REDIS_LOADS}
    for _ in stage.rounds(16):
        with serving(stage, REDIS, wrappers, board) as server, serving(stage, REDIS, board) as twin:
            server.switch("heap")
            for title, client in REDIS_LOADS.items():
                turns = [Trial(stage, server, twin, client).measure() for _ in range(6)][1:]
                used = sum(turn.used_seconds for turn in turns)
                percents[title].append(100 * (used / sum(turn.twin_seconds for turn in turns) - 1))
    figures.heading("CPU added by cpu,heap")
    for title, added in percents.items():
        figures.show(title, figures.median(added), "%", most=1.5)


def bookshop(stage: Stage) -> None:
    flags = ("-lmicrohttpd", "-lsqlite3", "-DARCHIVE_DELAY_MS=0")
    client = f"{shlex.quote(str(stage.sources))}/samples/bookshop_load PORT 0.000001 480"
    compare_loads(
        stage,
        [stage.build("bookshop", "samples/bookshop/[acs]*.c", *flags)],
        {"The bookshop, saturated": f"{client} 8", "The bookshop, one connection": f"{client} 1"},
    )
