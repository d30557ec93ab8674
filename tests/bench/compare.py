#!/usr/bin/env python3
"""Compares mcring with twemproxy: the same four memcached servers, the same checked load, rounds interleaved.

The headline is the proxy's own CPU time (user and kernel, all threads) per request, and "advantage" is
twemproxy's figure divided by it. Requests per second and latency stand beside it, so that a proxy cannot
win by making clients wait. Load, proxy and servers share one saturated core, because in a virtual machine
waking another core can cost more than the request itself.
"""

import argparse
import json
import os
import resource
import shutil
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

SERVERS = 4
IDLE_CLIENTS = 10_000
SPARE_CORE, LOAD_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


class Workload(NamedTuple):
    """The arguments of load.c, in its order."""

    connections: int
    depth: int
    keys_per_get: int
    value_bytes: int
    set_percent: int
    keyspace: int


WORKLOADS = {
    "single": Workload(1, 1, 1, 100, 10, 50_000),
    "web": Workload(256, 1, 1, 100, 10, 50_000),
    "pipelined": Workload(32, 32, 1, 100, 10, 50_000),
    "multiget": Workload(32, 1, 50, 100, 0, 50_000),
    "large": Workload(16, 1, 1, 100_000, 10, 1_000),
}
PROXIES = ("twemproxy", "mcring")


class Result(NamedTuple):
    cpu_ns: float
    per_second: float
    p50_us: float
    p99_us: float


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return int(holder.getsockname()[1])


def pinned(core: int, *command: object) -> list[str]:
    return [str(word) for word in ("taskset", "-c", core, *command)]


@contextmanager
def serving(command: list[str], port: int) -> Iterator[int]:
    """Yields the process's id once it accepts connections."""
    with tempfile.TemporaryFile("w+") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            for _ in range(250):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.02)
            else:
                log.seek(0)
                sys.exit(f"did not start: {' '.join(command)}\n{log.read()}")
            time.sleep(0.1)
            yield process.pid
        finally:
            process.kill()


@contextmanager
def fleet(proxy: str, options: argparse.Namespace) -> Iterator[tuple[int, int]]:
    """Starts fresh servers and a proxy, and yields the proxy's process id and port."""
    with ExitStack() as running:
        servers = ""
        for index in range(SERVERS):
            port = free_port()
            command = pinned(LOAD_CORE, *f"memcached -u nobody -l 127.0.0.1 -p {port} -t 1 -m 512".split())
            running.enter_context(serving(command, port))
            servers += f"    - 127.0.0.1:{port}:1 cache{index}\n"

        port = free_port()
        config = Path(running.enter_context(tempfile.TemporaryDirectory())) / "proxy.yml"
        config.write_text(
            f"bench:\n  listen: 127.0.0.1:{port}\n  hash: fnv1a_64\n  distribution: ketama\n  timeout: 2000\n"
            f"  backlog: 1024\n  preconnect: true\n  auto_eject_hosts: true\n  servers:\n{servers}"
        )
        core = SPARE_CORE if options.split else LOAD_CORE
        if proxy == "mcring":
            command = pinned(core, options.build / "mcring", "-c", config, "--threads", 1)
        else:
            nutcracker = shutil.which("nutcracker") or "/usr/sbin/nutcracker"
            stats = ("-a", "127.0.0.1", "-s", free_port())
            command = pinned(core, nutcracker, "-c", config, "-o", "/dev/stderr", *stats)
        yield running.enter_context(serving(command, port)), port


def cpu_ns(pid: int) -> int:
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Rss:")[1].split()[0]) * 1024


def measure(proxy: str, work: Workload, options: argparse.Namespace) -> Result:
    with fleet(proxy, options) as (pid, port):
        load = pinned(LOAD_CORE, options.build / "tests/bench/load", port)
        fill = work._replace(connections=8, depth=16, keys_per_get=1)
        subprocess.check_output([*load, *map(str, fill), "0"])
        before = cpu_ns(pid)
        run = json.loads(subprocess.check_output([*load, *map(str, work), str(options.seconds)]))
        requests = run["requests"]
        used = cpu_ns(pid) - before
        return Result(used / requests, requests / run["seconds"], run["p50_us"], run["p99_us"])


def bytes_per_idle_client(proxy: str, options: argparse.Namespace) -> float:
    """The growth of resident memory when clients that have each made one request stay connected."""
    with fleet(proxy, options) as (pid, port), ExitStack() as clients:

        def connect(count: int) -> None:
            for index in range(count):
                client = clients.enter_context(socket.create_connection(("127.0.0.1", port), timeout=10))
                # Closing with a reset leaves no sockets in TIME_WAIT to slow what runs next.
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                client.sendall(b"get %d-key\r\n" % index)
                if client.recv(100) != b"END\r\n":
                    sys.exit(f"{proxy} did not serve client {index}")

        connect(50)  # so that links and per-worker buffers exist beforehand
        before = resident_bytes(pid)
        connect(IDLE_CLIENTS)
        growth = resident_bytes(pid) - before
    return growth / IDLE_CLIENTS


def compare_speed(name: str, options: argparse.Namespace) -> None:
    rounds = [{p: measure(p, WORKLOADS[name], options) for p in PROXIES} for _ in range(options.rounds)]
    for proxy in PROXIES:
        row = Result(*(statistics.median(column) for column in zip(*(r[proxy] for r in rounds))))
        advantage = statistics.median(r["twemproxy"].cpu_ns / r[proxy].cpu_ns for r in rounds)
        print(
            f"{name:10} {proxy:10} {row.cpu_ns:10.0f} {advantage:8.2f}x "
            f"{row.per_second:9.0f} {row.p50_us:7.0f} {row.p99_us:7.0f}",
            flush=True,
        )


def compare_memory(options: argparse.Namespace) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most < IDLE_CLIENTS + 200:
        sys.exit(f"{IDLE_CLIENTS} idle clients need more than the {most} descriptors that ulimit -Hn allows")
    resource.setrlimit(resource.RLIMIT_NOFILE, (IDLE_CLIENTS + 200, most))
    for proxy in PROXIES:
        cost = bytes_per_idle_client(proxy, options)
        print(f"{'idle':10} {proxy:10} {cost:10.0f} bytes per client at {IDLE_CLIENTS:,} clients", flush=True)


def main() -> None:
    names = [*WORKLOADS, "idle"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the folder that make filled")
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="the workloads to run")
    parser.add_argument("--rounds", type=int, default=5, help="each figure is the median of this many")
    parser.add_argument("--seconds", type=float, default=2, help="the length of a round")
    parser.add_argument("--split", action="store_true", help="give the proxy a core of its own")
    options = parser.parse_args()

    print("workload   proxy      CPU ns/req advantage     req/s  p50 us  p99 us")
    for name in options.only:
        if name == "idle":
            compare_memory(options)
        else:
            compare_speed(name, options)


if __name__ == "__main__":
    main()
