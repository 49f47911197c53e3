"""What each profiler adds to a server's CPU time per request."""

import math
import random
import shlex
import statistics
import urllib.request
from collections.abc import Iterable
from pathlib import Path

from bench import figures
from bench.stage import Stage, Word, require
from bench.twins import SETTLING_SECONDS, Trial, Visit, free_port, serving

DEFAULT, OURS = "pmcsdk", "pmcsdk HZ=1000"
NAMES = {
    "off": "nothing, which is the noise",
    DEFAULT: "pmcsdk, by default",
    OURS: "pmcsdk at 1 kHz",
    "floor 1000": "a handler that does nothing, at 1 kHz",
    "gperftools": "gperftools at 1 kHz",
    "perf": "perf record --call-graph dwarf at 1 kHz",
}
PEERS = {"floor 1000": 1.25, "gperftools": 1, "perf": 1}  # with the most that our sample may cost

# Each has what the one before it has.
STEPS_TO_DEFAULT = {
    "pmcsdk BACKEND=timer HZ=1": "scopes, labels and our thread's rounds: timers at 1 Hz",
    "pmcsdk BACKEND=timer": "and 99 samples a second, by timers",
    DEFAULT: "and counters where they are needed: the default",
}
STEPS_TO_EVERYTHING = {
    "": "the default, with the wrappers of malloc",
    "SLOW=request>20ms TRIGGERS=deadlock,crash,request>2s": "and slow calls and triggers",
    "EVENTS=cpu,heap": "and heap",
    "EVENTS=cpu,wall,heap,mutex": "and wall and mutex",
    "OUTPUT=everything.pmclog LISTEN=127.0.0.1:PORT": "and a log and scrapes: everything",
}
SCRAPE_SECONDS = 15

REDIS: list[Word] = ["redis-server", "--bind", "127.0.0.1", "--save", "", "--port"]
REDIS_LOADS = {
    "Redis, saturated": "redis-benchmark -q -p PORT -t set -r 10000 -c 50 -P 16 -n 150000",
    "Redis, one connection": "redis-benchmark -q -p PORT -t set -r 10000 -c 1 -n 4000",
}


class Cost:
    """Of one profiler, from its visits to each of the two copies, which differ by themselves.

    It takes means, since a median would leave out work that comes in bursts.
    """

    def __init__(self) -> None:
        self.ratios: tuple[list[float], list[float]] = ([], [])
        self.samples, self.seconds = 0, 0.0

    def add(self, side: int, visit: Visit) -> None:
        self.ratios[side].append(visit.ratio())
        self.seconds += visit.used_seconds
        self.samples += visit.samples

    def rate(self) -> float:
        require(self.samples, "a profiler took no samples")
        return self.samples / self.seconds

    def percent(self) -> figures.Figure:
        return figures.estimate(
            lambda means: 100 * (factor(means) - 1), *self.ratios, centre=statistics.fmean
        )

    def us_from(self, means: list[float]) -> float:
        return 1e6 * (1 - 1 / factor(means)) / self.rate()

    def each_us(self) -> figures.Figure:
        return figures.estimate(self.us_from, *self.ratios, centre=statistics.fmean)

    def over(self, other: "Cost") -> figures.Figure:
        return figures.estimate(
            lambda means: self.us_from(means[:2]) / max(other.us_from(means[2:]), 1),
            *self.ratios,
            *other.ratios,
            centre=statistics.fmean,
        )


def factor(means: list[float]) -> float:
    return math.sqrt(means[0] * means[1])


def costs_of(profilers: Iterable[str], trial: Trial) -> dict[str, Cost]:
    costs = {profiler: Cost() for profiler in profilers}
    trial.run_for(SETTLING_SECONDS)
    for _ in trial.stage.rounds(8):
        for profiler in random.sample(list(costs), len(costs)):
            for side, each in enumerate((trial, trial.swapped())):
                costs[profiler].add(side, each.visit(profiler))
    return costs


def compare(title: str, trial: Trial, has_account: bool) -> None:
    account = STEPS_TO_DEFAULT | {"floor 99": "a handler that does nothing, at 99 Hz"}
    costs = costs_of(NAMES | account if has_account else NAMES, trial)

    figures.heading(f"{title}: CPU added")
    for profiler, name in NAMES.items():
        cost = costs[profiler]
        figures.show(name, cost.percent(), "%", most=1 if profiler == DEFAULT else None)
        if profiler not in ("off", DEFAULT):
            figures.show(f"  per sample, of {cost.rate():.0f} a second", cost.each_us(), " us")
        if profiler in PEERS:
            figures.show("  ours over that", costs[OURS].over(cost), most=PEERS[profiler])
    if has_account:
        figures.heading(f"{title}: the default, step by step")
        for profiler, name in account.items():
            figures.show(name, costs[profiler].percent(), "%")


def build_switchboard(stage: Stage) -> Path:
    return stage.build("switchboard.so", "bench/programs/switchboard.cc", "-shared", "-fPIC")


def compare_loads(stage: Stage, command: list[Word], clients: dict[str, str]) -> None:
    """The first load also gets an account of the default's cost."""
    board = build_switchboard(stage)
    with serving(stage, command, board) as server, serving(stage, command, board) as twin:
        for place, (title, client) in enumerate(clients.items()):
            compare(title, Trial(stage, server, twin, client), has_account=place == 0)


def redis(stage: Stage) -> None:
    compare_loads(stage, REDIS, REDIS_LOADS)


def show_added(what: str, visits: list[Visit], most: float | None) -> None:
    percents = [100 * (visit.ratio() - 1) for visit in visits]
    figure = figures.estimate(lambda means: means[0], percents, centre=statistics.fmean)
    figures.show(what, figure, "%", most=most)


def redis_with_heap(stage: Stage) -> None:
    """The wrappers cannot be switched off, so the twin has none. Two processes may differ by
    themselves, so each round has a new pair."""
    board, wrappers = build_switchboard(stage), stage.folder / "lib/libpmcsdk_heap.so.1"
    visits: dict[str, list[Visit]] = {title: [] for title in REDIS_LOADS}
    for _ in stage.rounds(12):
        with serving(stage, REDIS, wrappers, board) as server, serving(stage, REDIS, board) as twin:
            for title, client in REDIS_LOADS.items():
                trial = Trial(stage, server, twin, client)
                visits[title].append(trial.visit("pmcsdk EVENTS=cpu,heap"))
    figures.heading("CPU added by cpu,heap")
    for title, each in visits.items():
        show_added(title, each, most=1.5)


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


def visit_with_scrape(trial: Trial, profiler: str) -> Visit:
    """It lasts from one scrape to the next."""
    port = free_port()

    def serve() -> None:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
            require(b"pmcsdk_" in answer.read(), "the scrape is empty")
        trial.run_for(SCRAPE_SECONDS)

    trial.server.switch(profiler.replace("PORT", str(port)))
    trial.run_for(2 * SETTLING_SECONDS)
    return trial.measure(serve)


def bookshop_with_everything(stage: Stage) -> None:
    """Each round has a new pair, as for the heap."""
    (program, client), board = build_bookshop(stage), build_switchboard(stage)
    wrappers = stage.folder / "lib/libpmcsdk_heap.so.1"
    visits: dict[str, list[Visit]] = {name: [] for name in STEPS_TO_EVERYTHING.values()}
    for _ in stage.rounds(8):
        with (
            serving(stage, [program], wrappers, board) as server,
            serving(stage, [program], board) as twin,
        ):
            trial, profiler = Trial(stage, server, twin, f"{client} 8"), DEFAULT
            for settings, name in STEPS_TO_EVERYTHING.items():
                profiler += f" {settings}"
                is_scraped = "LISTEN" in profiler
                visits[name].append(
                    visit_with_scrape(trial, profiler) if is_scraped else trial.visit(profiler)
                )
    figures.heading("The bookshop, saturated: CPU added, step by step")
    for name, each in visits.items():
        show_added(name, each, most=3 if name.endswith("everything") else None)
