"""Two copies of a server, of which one is profiled and the other is the yardstick.

A virtual CPU's speed varies by more than a profiler costs, and from one tenth of a second to the
next. So both copies serve the same load on the same CPU at the same time.
"""

import os
import random
import shlex
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.stage import Stage, Word, cpu_seconds, require

TURNS = 15  # of a visit
SETTLING_SECONDS = 3.5  # a start is paid once, and the profiler is more watchful just after it
SERVER_CPU, CLIENT_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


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
        """switchboard.cc has the names. Returns the samples that the last one has taken."""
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
class Visit:
    used_seconds: float
    twin_seconds: float
    samples: int = 0

    def ratio(self) -> float:
        return self.used_seconds / self.twin_seconds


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

    def take_turn(self) -> None:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(self.load, random.sample([self.server, self.twin], 2)))

    def run_for(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.take_turn()
        while time.monotonic() < end:
            self.take_turn()

    def take_turns(self) -> None:
        for _ in range(TURNS):
            self.take_turn()

    def measure(self, work: Callable[[], None], *others: int) -> Visit:
        """The processes of `others` count as the server's."""
        pids, twin = [self.server.process.pid, *others], self.twin.process.pid
        before = sum(map(cpu_seconds, pids)), cpu_seconds(twin)
        work()
        return Visit(sum(map(cpu_seconds, pids)) - before[0], cpu_seconds(twin) - before[1])

    def swapped(self) -> "Trial":
        return Trial(self.stage, self.twin, self.server, self.client)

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
                self.take_turn()
                ours.sendall(b"enable\n")
                require(ours.recv(32), "perf cannot record here")
                visit = self.measure(self.take_turns, perf.pid)
            finally:
                perf.send_signal(signal.SIGINT)
        counts = self.stage.run("perf", "report", "--stats", "-i", "perf.data")
        (folder / "perf.data").unlink()
        visit.samples = int(counts.partition("SAMPLE events:")[2].split()[0])
        return visit

    def visit(self, profiler: str) -> Visit:
        if profiler == "perf":
            return self.visit_of_perf()
        self.server.switch(profiler)
        self.run_for(SETTLING_SECONDS if profiler.startswith("pmcsdk") else 0)
        before = self.server.switch("count")
        visit = self.measure(self.take_turns)
        visit.samples = self.server.switch("off") - before
        return visit
