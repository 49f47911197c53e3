"""What each profiler adds to a server's CPU time per request.

A virtual CPU's speed varies by more than a profiler costs, and from one tenth of a second to the
next. So two copies of the server serve the same load on the same CPU at the same time. One is
profiled and the other is the yardstick. Then they swap, since two processes differ by themselves.
"""

import math
import os
import random
import shlex
import signal
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import figures
from bench.stage import Stage, Word, require

NAMES = {
    "off": "nothing, which is the noise",
    "99": "pmcsdk, by default",
    "1000": "pmcsdk at 1 kHz",
    "floor": "a handler that does nothing, at 1 kHz",
    "gperftools": "gperftools at 1 kHz",
    "perf": "perf record --call-graph dwarf at 1 kHz",
}
PEERS = {"floor": 1.25, "gperftools": 1, "perf": 1}  # with the most that our sample may cost
TURNS, TURNS_IN_A_SUM = 12, 3  # of a visit
SETTLING_SECONDS = 3.5  # a start is paid once, and the profiler is more watchful just after it
EVERYTHING = (
    "EVENTS=cpu,wall,heap,mutex",
    "SLOW=request>20ms",
    "TRIGGERS=deadlock,crash,request>2s",
    "OUTPUT=everything.pmclog",
)
REDIS: list[Word] = ["redis-server", "--bind", "127.0.0.1", "--save", "", "--port"]
REDIS_LOADS = {
    "Redis, saturated": "redis-benchmark -q -p PORT -t set -r 10000 -c 50 -P 16 -n 150000",
    "Redis, one connection": "redis-benchmark -q -p PORT -t set -r 10000 -c 1 -n 4000",
}
SERVER_CPU, CLIENT_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


def cpu_seconds(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # the id that clock_getcpuclockid() gives


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Server:
    """One with the switchboard in it. The command gets the port as its last word."""

    def __init__(self, stage: Stage, preloads: str, command: list[Word]) -> None:
        self.port = free_port()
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


@dataclass
class Visit:
    turns: list[Turn]
    samples: int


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
        before = sum(map(cpu_seconds, pids)), cpu_seconds(twin)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(self.load, random.sample([self.server, self.twin], 2)))
        after = sum(map(cpu_seconds, pids)), cpu_seconds(twin)
        return Turn(after[0] - before[0], after[1] - before[1])

    def swapped(self) -> "Trial":
        return Trial(self.stage, self.twin, self.server, self.client)

    def settle(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while self.measure() and time.monotonic() < end:
            pass

    def visit_of_perf(self) -> Visit:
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
                self.settle(0)
                ours.sendall(b"enable\n")
                require(ours.recv(32), "perf cannot record here")
                turns = [self.measure(perf.pid) for _ in range(TURNS)]
            finally:
                perf.send_signal(signal.SIGINT)
        counts = self.stage.run("perf", "report", "--stats", "-i", "perf.data")
        (folder / "perf.data").unlink()
        return Visit(turns, int(counts.partition("SAMPLE events:")[2].split()[0]))

    def visit(self, profiler: str) -> Visit:
        if profiler == "perf":
            return self.visit_of_perf()
        self.server.switch(profiler)
        self.settle(SETTLING_SECONDS if profiler.isdigit() else 0)
        before = self.server.switch("count")
        turns = [self.measure() for _ in range(TURNS)]
        return Visit(turns, self.server.switch("off") - before)


class Cost:
    """Of one profiler, from its visits to each of the two copies."""

    def __init__(self) -> None:
        self.ratios: tuple[list[float], list[float]] = ([], [])
        self.samples, self.seconds = 0, 0.0

    def add(self, side: int, visit: Visit) -> None:
        """Work that comes in bursts is in few turns, so a median is taken only of sums of them."""
        for at in range(0, len(visit.turns), TURNS_IN_A_SUM):
            turns = visit.turns[at : at + TURNS_IN_A_SUM]
            used = sum(turn.used_seconds for turn in turns)
            self.ratios[side].append(used / sum(turn.twin_seconds for turn in turns))
            self.seconds += used
        self.samples += visit.samples

    def rate(self) -> float:
        require(self.samples, "a profiler took no samples")
        return self.samples / self.seconds

    def percent(self) -> figures.Figure:
        return figures.estimate(lambda medians: 100 * (factor(medians) - 1), *self.ratios)

    def each_us(self, medians: list[float]) -> float:
        return 1e6 * (1 - 1 / factor(medians)) / self.rate()

    def over(self, other: "Cost") -> figures.Figure:
        return figures.estimate(
            lambda medians: self.each_us(medians[:2]) / max(other.each_us(medians[2:]), 1),
            *self.ratios,
            *other.ratios,
        )


def factor(medians: list[float]) -> float:
    return math.sqrt(medians[0] * medians[1])


def compare(title: str, trial: Trial) -> None:
    costs = {profiler: Cost() for profiler in NAMES}
    trial.settle(SETTLING_SECONDS)
    for _ in trial.stage.rounds(6):
        for profiler in random.sample(list(costs), len(costs)):
            for side, each in enumerate((trial, trial.swapped())):
                costs[profiler].add(side, each.visit(profiler))

    figures.heading(f"{title}: CPU added")
    for profiler, cost in costs.items():
        figures.show(NAMES[profiler], cost.percent(), "%", most=1 if profiler == "99" else None)
        if profiler not in ("off", "99"):
            each_us = figures.estimate(cost.each_us, *cost.ratios)
            figures.show(f"  per sample, of {cost.rate():.0f} a second", each_us, " us")
        if profiler in PEERS:
            figures.show("  ours over that", costs["1000"].over(cost), most=PEERS[profiler])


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


def build_bookshop(stage: Stage) -> tuple[Path, str]:
    """With the command of its client, which lacks the number of connections."""
    flags = ("-lmicrohttpd", "-lsqlite3", "-DARCHIVE_DELAY_MS=0")
    client = f"{shlex.quote(str(stage.sources))}/samples/bookshop_load PORT 0.000001 480"
    return stage.build("bookshop", "samples/bookshop/[acs]*.c", *flags), client


def bookshop(stage: Stage) -> None:
    program, client = build_bookshop(stage)
    compare_loads(
        stage,
        [program],
        {"The bookshop, saturated": f"{client} 8", "The bookshop, one connection": f"{client} 1"},
    )


def bookshop_with_everything(stage: Stage) -> None:
    """Each round has a new pair, as for the heap, and lasts from one scrape to the next."""
    (program, client), board = build_bookshop(stage), build_switchboard(stage)
    wrappers, percents = stage.folder / "lib/libpmcsdk_heap.so.1", []
    for _ in stage.rounds(8):
        port = free_port()
        settings = [f"PMCSDK_{setting}" for setting in (*EVERYTHING, f"LISTEN=127.0.0.1:{port}")]
        with (
            serving(stage, [*settings, program], wrappers, board) as server,
            serving(stage, [program], board) as twin,
        ):
            trial = Trial(stage, server, twin, f"{client} 8")
            server.switch("environment")
            trial.settle(2 * SETTLING_SECONDS)
            end, turns = time.monotonic() + 15, []
            before = cpu_seconds(server.process.pid)
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
                require(b"pmcsdk_" in answer.read(), "the scrape is empty")
            while time.monotonic() < end:
                turns.append(trial.measure())
            used = cpu_seconds(server.process.pid) - before
            percents.append(100 * (used / sum(turn.twin_seconds for turn in turns) - 1))
    figures.heading("The bookshop, saturated: CPU added")
    figures.show("with everything on", figures.median(percents), "%", most=3)
