"""Profiles Debian's own servers, unmodified, under load over loopback.

No request may fail, and each busy process must leave a profile with at least 99% whole stacks.
The endpoint of a tree of processes must have the CPU time that the kernel gives for all of them.
"""

import glob
import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

BUSY_SAMPLES = 50
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (os.geteuid() == 0)


class Failure(Exception):
    pass


def require(holds, what):
    if not holds:
        raise Failure(what)


def wait_until(condition, what):
    deadline = time.monotonic() + 60
    while not condition():
        require(time.monotonic() < deadline, f"no {what} in a minute")
        time.sleep(0.05)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def tree_seconds(root):
    """With the children that have ended."""
    ticks = 0
    for path in glob.glob("/proc/[0-9]*/stat"):
        with suppress(OSError):
            fields = Path(path).read_text().rsplit(")", 1)[1].split()
            if str(root) in (path.split("/")[2], fields[1]):
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


class Stage:
    """A folder in which one server runs under the tool."""

    def __init__(self, tool, folder):
        self.tool, self.folder, self.port = tool, folder, free_port()
        self.endpoint = free_port()
        folder.mkdir()
        folder.chmod(0o777)

    def run(self, *command):
        done = subprocess.run(
            [str(word) for word in command],
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        require(done.returncode == 0, f"{command} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def recorded(self, *command):
        flags = ["-F", "1000", "-o", "%p.json", "--listen", str(self.endpoint)]
        return [self.tool, "record", *flags, "--", *map(str, command)]

    def scraped_seconds(self):
        with urlopen(f"http://127.0.0.1:{self.endpoint}/metrics", timeout=20) as answer:
            rows = [line.split() for line in answer.read().decode().splitlines()]
        wanted = ("pmcsdk_host_cpu_seconds_total", "pmcsdk_profiler_cpu_seconds_total")
        return sum(float(row[1]) for row in rows if row[0] in wanted)

    @contextmanager
    def comparing_cpu(self, root):
        """A scrape may be a second behind."""
        time.sleep(1.2)
        scraped, true = -self.scraped_seconds(), -tree_seconds(root)
        yield
        time.sleep(1.2)
        scraped, true = scraped + self.scraped_seconds(), true + tree_seconds(root)
        self.comparison = f"the endpoint has {scraped / true:.1%} of the tree's {true:.1f} s; "
        require(abs(scraped / true - 1) <= 0.05, self.comparison)

    @contextmanager
    def serving(self, *command, ending):
        with open(self.folder / "log", "w") as log:
            server = subprocess.Popen(
                self.recorded(*command), cwd=self.folder, stdout=log, stderr=log, process_group=0
            )
        try:
            wait_until(lambda: is_listening(self.port) or server.poll() is not None, "server")
            require(server.poll() is None, (self.folder / "log").read_text())
            yield server
            server.send_signal(ending)
            require(server.wait(60) == 0, f"the server ended with {server.returncode}")
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGKILL)
                server.wait()

    def require_profiles(self, count, function):
        """`count` processes were busy inside `function`, and all busy ones have whole stacks."""
        shares, inside = [], 0
        for path in self.folder.glob("*.json"):
            report = json.loads(path.read_text())
            (cpu,) = report["events"]
            if cpu["samples"] >= BUSY_SAMPLES:
                shares.append(1 - cpu["truncated"] / cpu["samples"])
                inside += any(row["name"] == function for row in report["functions"])
        require(inside >= count, f"{inside} busy profiles hold {function}, not {count}")
        require(min(shares) >= 0.99, f"only {min(shares):.1%} whole stacks")
        return f"{len(shares)} busy processes, at least {min(shares):.1%} whole stacks"


def fetch_for(port, seconds):
    deadline, served = time.monotonic() + seconds, 0
    while time.monotonic() < deadline and served < 100_000:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=20)
        connection.request("GET", "/page.txt", headers={"Accept-Encoding": "gzip"})
        response = connection.getresponse()
        require(response.status == 200 and response.read(), f"status {response.status}")
        connection.close()
        served += 1
    return served


def nginx(stage):
    (stage.folder / "page.txt").write_text(" ".join(str(n * n) for n in range(20_000)))
    temporary = "".join(
        f"{kind}_temp_path temp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (stage.folder / "nginx.conf").write_text(
        f"""worker_processes 2; pid nginx.pid; error_log errors warn;
        {"user nobody nogroup;" if os.geteuid() == 0 else ""}
        events {{}}
        http {{ access_log off; gzip on; gzip_types text/plain; {temporary}
                server {{ listen 127.0.0.1:{stage.port}; root {stage.folder}; }} }}"""
    )
    command = ["/usr/sbin/nginx", "-p", stage.folder, "-c", "nginx.conf", "-e", "errors"]
    with open(stage.folder / "log", "w") as log:
        subprocess.run(
            stage.recorded(*command), cwd=stage.folder, stdout=log, stderr=log, check=True
        )
    pid_file = stage.folder / "nginx.pid"
    wait_until(lambda: pid_file.exists() and pid_file.read_text().endswith("\n"), "daemon")
    master = int(pid_file.read_text())
    try:
        wait_until(lambda: is_listening(stage.endpoint), "endpoint")
        with stage.comparing_cpu(master), ThreadPoolExecutor() as pool:
            clients = [pool.submit(fetch_for, stage.port, 6) for _ in range(4)]
            time.sleep(3)
            os.kill(master, signal.SIGHUP)
            served = sum(client.result() for client in clients)
    finally:
        os.kill(master, signal.SIGQUIT)
    wait_until(lambda: not is_listening(stage.endpoint), "end")
    errors = [line for line in (stage.folder / "errors").read_text().splitlines() if "[" in line]
    require(not errors, f"nginx logged {errors}")
    profiles = stage.require_profiles(4, "deflate")
    return f"{served} requests through a reload; {stage.comparison}{profiles}"


def redis(stage):
    client = ["redis-cli", "-h", "127.0.0.1", "-p", stage.port]
    load = ["redis-benchmark", "-h", "127.0.0.1", "-p", stage.port, "-q", "-P", 32, "-r", 10**8]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", stage.port, "--save", ""]
    with stage.serving(*command, ending=signal.SIGTERM):
        stage.run(*load, "-n", 1_000_000, "-t", "set")
        require("started" in stage.run(*client, "bgsave"), "BGSAVE did not start")
        stage.run(*load, "-n", 300_000, "-t", "set,get")
        wait_until(lambda: "rdb_bgsave_in_progress:0" in stage.run(*client, "info"), "saved file")
        info = stage.run(*client, "info")
        require("rdb_last_bgsave_status:ok" in info and "total_error_replies:0" in info, info)
    stage.require_profiles(1, "rdbSaveRio")
    return "1600000 requests through a BGSAVE; " + stage.require_profiles(2, "aeMain")


def postgres(stage):
    programs = Path(max(glob.glob("/usr/lib/postgresql/*/bin")))
    bench = [programs / "pgbench", "-h", "127.0.0.1", "-p", stage.port, "-U", "bench"]
    ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(stage.port)]
    stage.run(*AS_NOBODY, programs / "initdb", "-D", "data", "-U", "bench", "-A", "trust", "-N")
    command = [*AS_NOBODY, programs / "postgres", "-D", "data", "-p", stage.port, "-k", "", "-F"]
    with stage.serving(*command, "-h", "127.0.0.1", ending=signal.SIGINT) as server:
        wait_until(lambda: subprocess.run(ready, check=False).returncode == 0, "database")
        stage.run(*bench, "-i", "-q", "-s", 4, "postgres")
        (postmaster,) = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
        with stage.comparing_cpu(postmaster):
            result = stage.run(*bench, "-c", 4, "-t", 2500, "postgres")
    require("processed: 10000/10000" in result, result)
    return f"10000 transactions; {stage.comparison}" + stage.require_profiles(4, "PostgresMain")


PYTHON_JOB = """
import hashlib, multiprocessing, subprocess, sys, threading

def compute():
    hashlib.pbkdf2_hmac("sha256", b"a", b"b", 300_000)
    return sum(n * n for n in range(4_000_000))

threads = [threading.Thread(target=compute) for _ in range(3)]
for thread in threads:
    thread.start()
for _ in range(20):
    subprocess.run(["true"], check=True)
subprocess.run([sys.executable, "-c", "sum(n * n for n in range(9_000_000))"], check=True)
for thread in threads:
    thread.join()
forked = multiprocessing.get_context("fork").Process(target=compute)
forked.start()
forked.join()
sys.exit(forked.exitcode)
"""


def python(stage):
    stage.run(*stage.recorded("/usr/bin/python3", "-c", PYTHON_JOB))
    return "threads, subprocess and fork; " + stage.require_profiles(3, "_PyEval_EvalFrameDefault")


def main(archive, *names):
    hosts = {host.__name__: host for host in (nginx, redis, postgres, python)}
    names, failed = names or list(hosts), 0
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.chmod(scratch, 0o755)
        subprocess.run(["tar", "xf", archive, "-C", scratch], check=True, umask=0o022)
        for name in names:
            try:
                stage = Stage(f"{scratch}/bin/pmcsdk", Path(scratch, name))
                print(f"ok      {name}: {hosts[name](stage)}", flush=True)
            except (Failure, OSError, http.client.HTTPException, subprocess.SubprocessError) as why:
                print(f"FAILED  {name}: {why}", flush=True)
                failed += 1
    print(f"hosts: {len(names) - failed} passed, {failed} failed")
    return int(failed != 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
