"""Measures pmcsdk beside its peers. Run it on a machine that has nothing else to do."""

import argparse
import sys
import tempfile
from pathlib import Path

from bench import accuracy, footprint, gate, heap, idle, incidents, micro, servers, trees
from bench.stage import Failure, Stage

PARTS = {
    "scopes": micro.scopes,
    "calls": micro.calls,
    "redis": servers.redis,
    "bookshop": servers.bookshop,
    "everything": servers.bookshop_with_everything,
    "accuracy": accuracy.accuracy,
    "memory": footprint.memory,
    "dumps": footprint.dumps,
    "start": footprint.start,
    "logs": footprint.logs,
    "wall": idle.wall,
    "collector": footprint.collector,
    "malloc": heap.pairs,
    "heap": heap.sizes,
    "redis-heap": servers.redis_with_heap,
    "now": incidents.now,
    "triggers": idle.triggers,
    "mutex": incidents.mutex,
    "children": trees.children,
    "scrapes": trees.scrapes,
    "gate": gate.gate,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of: {', '.join(PARTS)}")
    parser.add_argument("--effort", type=float, default=1, help="multiplies the number of rounds")
    asked = parser.parse_args()
    for part in asked.parts:
        if part not in PARTS:
            parser.error(f"there is no part '{part}'; choose from {', '.join(PARTS)}")
    if not 0 < asked.effort <= 100:
        parser.error("--effort must be above 0, and at most 100")

    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        stage = Stage(Path(folder), asked.effort)
        for part in asked.parts or PARTS:
            try:
                PARTS[part](stage)
            except Failure as failure:
                print(f"\n{part} could not be measured: {failure}", file=sys.stderr)
                failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
