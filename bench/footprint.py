"""Memory; the time of a start, of a dump and of reading a log; and the collector's cost."""

import json
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench import figures
from bench.figures import Figure
from bench.stage import Stage, Word, require

LOG_BYTES = 10**9
LOG_HEADER_BYTES, SAMPLE_RECORD = 12, 10

LONG_COMPILATION = """
#include <regex>
#include <future>
#include <fstream>
bool matches(std::string a, std::wstring b)
{
    return std::regex_match(a, std::regex(a)) && std::regex_search(b, std::wregex(b));
}
"""


def build_footprint(stage: Stage) -> Path:
    return stage.build("footprint", "bench/programs/footprint.cc", "-fno-optimize-sibling-calls")


def memory(stage: Stage) -> None:
    program = build_footprint(stage)
    figures.heading("Resident memory")
    (ours,), (plain,) = (
        stage.numbers(program, f"{kind}-threads", 300) for kind in ("idle", "plain")
    )
    figures.show("added to an idle thread that has been sampled", Figure(ours - plain), " KiB", 48)
    early, late = stage.numbers(program, "scopes", 10**9)
    figures.show("after 10^9 scopes, over after 10^8", Figure(late / early))
    figures.show("  which is", Figure(late - early), " KiB")


def dumps(stage: Stage) -> None:
    program = build_footprint(stage)
    seconds: dict[int, list[float]] = {10_000: [], 100_000: []}
    waits = 0.0
    for _ in stage.rounds(5):
        for stacks, times in seconds.items():
            took, sleeps = stage.numbers(program, "dump", stacks)
            found = len((stage.folder / "dump.folded").read_text().splitlines())
            require(found >= 0.99 * stacks, f"only {found} of {stacks} stacks were kept")
            times.append(took)
            waits += sleeps
    figures.heading("A dump to .txt, .html and .pb.gz together")
    figures.show("100,000 distinct stacks", figures.median(seconds[100_000]), " s", most=1)
    figures.show("  over 10,000", figures.ratio(seconds[100_000], seconds[10_000]), most=12)
    figures.show("times that a host thread had to wait meanwhile", Figure(waits), most=0)


def start(stage: Stage) -> None:
    starter = stage.build("starter.so", "bench/programs/starter.c", "-shared", "-fPIC")
    preload: dict[str, Word] = {"LD_PRELOAD": f"{stage.folder}/lib/libpmcsdk.so {starter}"}
    times_ms: tuple[list[float], list[float]] = [], []
    for _ in stage.rounds(100):
        for is_profiled, times in zip((True, False), times_ms, strict=True):
            begin = time.monotonic()
            stage.run("clang++", "--version", settings=preload if is_profiled else None)
            times.append(1000 * (time.monotonic() - begin))
    figures.heading("Debian's clang")
    added = figures.difference(times_ms[0], times_ms[1])
    figures.show("added to its start and exit, with loading the library", added, " ms", most=10)

    (stage.folder / "long.cc").write_text(LONG_COMPILATION)
    for hz in (99, 1000):
        outputs = "first.json,first.html,first.pb.gz"
        settings: dict[str, Word] = {**preload, "PMCSDK_HZ": hz, "FIRST_DUMP": outputs}
        seconds, samples, truncated = [], 0, 0
        for _ in stage.rounds(5):
            seconds += stage.numbers("clang++", "-O2", "-g", "-c", "long.cc", settings=settings)
            (cpu,) = json.loads((stage.folder / "first.json").read_text())["events"]
            samples, truncated = samples + cpu["samples"], truncated + cpu["truncated"]
        require(len(seconds) == len(stage.rounds(5)), "clang ended before the first dump")
        whole = Figure(100 * (1 - truncated / samples))
        figures.show(f"whole stacks in its first second, at {hz} Hz", whole, "%", least=99)
        figures.show("  the first dump", figures.median(seconds), " s")


def records_of(log: bytes) -> Iterator[tuple[int, bytes]]:
    """The type and the bytes of each, as docs/pmclog.md frames them."""
    at = LOG_HEADER_BYTES
    while at < len(log):
        body, length = at, 0
        while body == at or log[body - 1] & 0x80:
            length |= (log[body] & 0x7F) << 7 * (body - at)
            body += 1
        yield log[body], log[at : body + length + 4]
        at = body + length + 4


def logs(stage: Stage) -> None:
    """A real log, with its samples repeated."""
    (stage.folder / "long.cc").write_text(LONG_COMPILATION)
    stage.run(stage.tool, "record", "-F", 1000, "-o", "real.pmclog", "clang++", "-c", "long.cc")
    real = (stage.folder / "real.pmclog").read_bytes()
    records = [record for _, record in records_of(real)]
    samples = [record for kind, record in records_of(real) if kind == SAMPLE_RECORD]
    block, path = b"".join(samples), stage.folder / "long.pmclog"
    with path.open("wb") as log:
        log.write(real[:LOG_HEADER_BYTES] + b"".join(records[:-1]))
        while log.tell() < LOG_BYTES:
            log.write(block)
        log.write(records[-1])

    begin = time.monotonic()
    reader = subprocess.Popen([stage.tool, "report", path], stdout=subprocess.DEVNULL)
    peak_kib = 0
    while reader.poll() is None:  # the peak in its rusage would be ours, from before the exec
        peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{reader.pid}/status").read_text())
        peak_kib = int(peak[1]) if peak else peak_kib
        time.sleep(0.01)
    speed = Figure(LOG_BYTES / 1e6 / (time.monotonic() - begin))
    path.unlink()
    require(reader.returncode == 0, "the long log cannot be read")
    figures.heading("A log of 1 GB")
    figures.show("pmcsdk report reads it at", speed, " MB/s", least=100)
    figures.show("  in", Figure(peak_kib / 1024), " MiB")
    figures.show("a sample takes", Figure(len(block) / len(samples)), " bytes")


def collector(stage: Stage) -> None:
    program = stage.sources / "bench/collector"
    many, few = ([stage.numbers(program, n, 5) for _ in stage.rounds(5)] for n in (256, 26))
    shares = [100 * run[0] for run in many]
    figures.heading("The collector, fed the samples of 256 busy threads at 1 kHz")
    figures.show("its share of a core", figures.median(shares), "%", most=50)
    figures.show(
        "  over that for 26", figures.ratio(shares, [100 * run[0] for run in few]), most=12
    )
    figures.show(
        "dropped, in the worst run", Figure(100 * max(run[1] for run in many)), "%", most=0
    )
