"""The cost of looking at threads, and the accuracy of `mutex`."""

from bench import figures
from bench.figures import Figure
from bench.stage import Stage

HOLDS = ("hold_asleep", "hold_long", "hold_briefly")
MUTEX = {"PMCSDK_EVENTS": "cpu,mutex"}


def now(stage: Stage) -> None:
    program = stage.build("locks", "bench/programs/locks.cc")
    times = {
        threads: [1000 * seconds for seconds in stage.numbers(program, "now", threads)]
        for threads in (100, 1000, 10_000)
    }
    figures.heading("A look at every thread, half of which wait for one lock")
    figures.show("1,000 threads", figures.median(times[1000]), " ms", most=200)
    figures.show("  over 100", figures.ratio(times[1000], times[100]), most=12)
    figures.show("10,000 threads, over 1,000", figures.ratio(times[10_000], times[1000]), most=12)


def mutex(stage: Stage) -> None:
    program = stage.build("locks", "bench/programs/locks.cc")
    on: list[float] = []
    off: list[float] = []
    for _ in stage.rounds(60):
        on += stage.numbers(program, "uncontended", settings=MUTEX)
        off += stage.numbers(program, "uncontended")
    figures.heading("The event mutex")
    figures.show("an uncontended lock and unlock", figures.median(off), " ns")
    figures.show("  with mutex, over that", figures.ratio(on, off), most=1.05)

    settings = {"PMCSDK_EVENTS": "mutex", "PMCSDK_OUTPUT": "mutex.folded"}
    truths = stage.numbers(program, "holders", max(20, 40 * stage.effort), settings=settings)
    rows = [row.rsplit(" ", 1) for row in (stage.folder / "mutex.folded").read_text().splitlines()]
    total = sum(int(weight) for _, weight in rows)
    for hold, truth in zip(HOLDS, truths, strict=True):
        share = sum(int(weight) for stack, weight in rows if hold in stack.split(";")) / total
        figures.show(
            f"the error in the share of {hold}, of {100 * truth / sum(truths):.0f}%, in points",
            Figure(100 * abs(share - truth / sum(truths))),
            most=5,
        )
    figures.show("all waits, over the program's own sum", Figure(total / 99 / sum(truths)))
