"""How often `pmcsdk diff --fail-above 10` fails equal runs, and how often a regression."""

import contextlib
import itertools
import json
import os
import random
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import figures
from bench.stage import Stage

FLAWS = {
    "doubled": "a function with a tenth of the time doubles",
    "tail": "one call in 40 waits 12 ms in place of 3",
    "heap": "the live heap doubles",
}
SEVERAL = 5


@contextlib.contextmanager
def busy_cores() -> Iterator[None]:
    loops = [
        subprocess.Popen(["timeout", "1800", "sh", "-c", "while :; do :; done"])
        for _ in os.sched_getaffinity(0)
    ]
    try:
        yield
    finally:
        for loop in loops:
            loop.terminate()
            loop.wait()


def fails(stage: Stage, old: Sequence[str], new: Sequence[str]) -> bool:
    command = [str(stage.tool), "diff", "--fail-above", "10", "-o", "gate.json", *old, "--vs", *new]
    stage.run("sh", "-c", '"$@"; [ $? -le 1 ]', "sh", *command)
    return not json.loads((stage.folder / "gate.json").read_text())["passed"]


def show_share(what: str, outcomes: list[bool], most: float | None = None) -> None:
    share = figures.Figure(100 * sum(outcomes) / len(outcomes))
    figures.show(f"{what}, of {len(outcomes)}", share, "%", most=most)


def on_machine(stage: Stage, program: Path, machine: str) -> None:
    logs: dict[str, list[str]] = {flaw: [] for flaw in ("same", *FLAWS)}
    for number in range(max(len(stage.rounds(SEVERAL)), SEVERAL)):
        for turn, flaw in enumerate(("same", "doubled", "same", "tail", "same", "heap")):
            logs[flaw].append(log := f"{machine}.{number}.{turn}.pmclog")
            stage.run(
                stage.tool, "record", "-e", "cpu,heap", "-F", 500, "-o", log, "--", program, flaw
            )
    same, chance = logs["same"], random.Random(1)
    draws = [chance.sample(same, 2 * SEVERAL) for _ in range(100)]

    figures.heading(f"The gate on {machine} cores: how many comparisons fail")
    pairs = itertools.permutations(same, 2)
    show_share("equal runs, one on each side", [fails(stage, [a], [b]) for a, b in pairs], 2)
    outcomes = [fails(stage, draw[:SEVERAL], draw[SEVERAL:]) for draw in draws]
    show_share("  five on each side", outcomes, 2)
    for flaw, words in FLAWS.items():
        show_share(words, [fails(stage, [a], [b]) for a in same for b in logs[flaw]])
        outcomes = [fails(stage, draw[:SEVERAL], logs[flaw][:SEVERAL]) for draw in draws[:20]]
        show_share("  five on each side", outcomes)


def gate(stage: Stage) -> None:
    program = stage.build("gated", "bench/programs/gated.c")
    on_machine(stage, program, "idle")
    with busy_cores():
        on_machine(stage, program, "busy")
