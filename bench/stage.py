"""A folder with an installed tree, in which the benchmarks are built and run."""

import os
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

Word = str | int | float | Path


class Failure(Exception):
    """A benchmark could not measure what it claims."""


def require(holds: object, failure: str) -> None:
    if not holds:
        raise Failure(failure)


def cpu_seconds(pid: int) -> float:
    """With that of the children that have ended, such as the helper that looks up lines."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    clock = ~pid << 3 | 2  # the id that clock_getcpuclockid() gives
    return time.clock_gettime(clock) + (int(fields[13]) + int(fields[14])) / os.sysconf(
        "SC_CLK_TCK"
    )


class Stage:
    def __init__(self, folder: Path, effort: float) -> None:
        self.sources, self.folder, self.effort = Path.cwd(), folder, effort
        self.tool = folder / "bin/pmcsdk"
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("PMCSDK_")
        } | {"CPUPROFILE_FREQUENCY": "1000"}
        self.run("tar", "--extract", "--file", self.sources / "packaging/pmcsdk.tar")

    def rounds(self, usual: int) -> range:
        return range(max(3, round(usual * self.effort)))

    def run(self, *command: Word, settings: Mapping[str, Word] | None = None) -> str:
        done = subprocess.run(
            [str(word) for word in command],
            cwd=self.folder,
            env=self.environment | {name: str(value) for name, value in (settings or {}).items()},
            capture_output=True,
            text=True,
            timeout=300 * max(self.effort, 1),
            check=False,
        )
        require(done.returncode == 0, f"{command[0]} ended with {done.returncode}: {done.stderr}")
        return done.stdout

    def numbers(self, *command: Word, settings: Mapping[str, Word] | None = None) -> list[float]:
        return [float(word) for word in self.run(*command, settings=settings).split()]

    def build(self, name: str, pattern: str, *flags: Word) -> Path:
        """Compiles the sources that match, with the shared library if they use it."""
        sources = sorted(self.sources.glob(pattern))
        compiler = ["c++", "-std=c++17"] if pattern.endswith(".cc") else ["cc", "-D_GNU_SOURCE"]
        library = self.folder / "lib"
        common = ["-O2", "-g", "-pthread", f"-I{self.sources}", "-Iinclude"]
        linking = [f"-L{library}", f"-Wl,-rpath,{library},--as-needed", "-lpmcsdk"]
        self.run(*compiler, *common, "-o", name, *sources, *linking, *flags)
        return self.folder / name
