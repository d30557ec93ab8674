"""What etcd costs: for a healthy request, for a failover, and for one change among many proxies."""

import argparse
import base64
import http.client
import json
import socket
import statistics
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from rig import Fleet, Options, Trial, wait_until

SMALL = Trial(servers=3, both_cores=True)
KEYS = 40  # enough that every server has some


def ask(port: int, method: str, path: str, body: str | None = None) -> str:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    try:
        connection.request(method, path, body)
        return connection.getresponse().read().decode()
    finally:
        connection.close()


def total(metrics: str, *names: str) -> float:
    samples = [line for line in metrics.splitlines() if line.split("{")[0].split(" ")[0] in names]
    assert samples, f"there is no metric {names}"
    return sum(float(line.split()[-1]) for line in samples)


class Usage(NamedTuple):
    """etcd's own counts. The bytes are those of its gRPC messages, without the gateway's JSON."""

    seconds: float
    writes: float
    requests: float
    kilobytes: float


class Client:
    def __init__(self, port: int, running: ExitStack) -> None:
        self.socket = running.enter_context(socket.create_connection(("127.0.0.1", port), timeout=20))
        self.replies = running.enter_context(self.socket.makefile("rb"))

    def send(self, count: int) -> None:
        self.socket.sendall(b"".join(b"set %d-key 0 0 1\r\nx\r\n" % key for key in range(count)))

    def were_stored(self, count: int) -> bool:
        return [self.replies.readline() for _ in range(count)] == [b"STORED\r\n"] * count


class Cluster(Fleet):
    """A fleet with default settings, and with etcd or without. It starts with one proxy."""

    def __init__(self, trial: Trial, options: Options, running: ExitStack, uses_etcd: bool) -> None:
        self.uses_etcd, self.etcd_port = uses_etcd, 0
        self.servers: list[subprocess.Popen[bytes]] = []
        super().__init__(trial, options, running)
        self.clients = [Client(self.port, running)]
        self.await_writes()

    def add_server(self) -> "subprocess.Popen[bytes]":
        self.servers.append(super().add_server())
        return self.servers[-1]

    def write_config(self) -> None:
        self.config = self.folder / f"{self.port}.yml"
        servers = [f"127.0.0.1:{port}:1 {index}-cache" for index, port in enumerate(self.server_ports)]
        pool = {"listen": f"127.0.0.1:{self.port}", "servers": servers}
        self.config.write_text(json.dumps({"bench": pool}))

    def start_etcd(self) -> None:
        self.etcd_port = self.reserve_port()
        url, peer = f"http://127.0.0.1:{self.etcd_port}", f"http://127.0.0.1:{self.reserve_port()}"
        command = (
            f"env ETCD_UNSUPPORTED_ARCH=arm64 etcd --data-dir {self.folder}/etcd --listen-client-urls {url} "
            f"--advertise-client-urls {url} --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} "
            f"--initial-cluster default={peer}"
        )
        self.start(command.split(), self.etcd_port)

    def proxy_command(self) -> list[str]:
        if self.uses_etcd and not self.etcd_port:
            self.start_etcd()
        flags = ["--etcd", f"http://127.0.0.1:{self.etcd_port}"] if self.uses_etcd else []
        return [*super().proxy_command(), *flags]

    def registered(self) -> int:
        ends = {"key": b"/mcring/bench/proxies/", "range_end": b"/mcring/bench/proxies0"}
        query = {name: base64.b64encode(key).decode() for name, key in ends.items()}
        answer = ask(self.etcd_port, "POST", "/v3/kv/range", json.dumps({**query, "count_only": True}))
        return int(json.loads(answer).get("count", 0)) // 2

    def grow(self, size: int) -> None:
        while len(self.clients) < size:
            self.port, self.admin_port = self.reserve_port(), self.reserve_port()
            self.write_config()
            self.start(self.proxy_command(), self.port)
            self.clients.append(Client(self.port, self.running))
        wait_until(lambda: not self.uses_etcd or self.registered() == size, f"{size} proxies")
        self.await_writes()

    def await_writes(self) -> None:
        """Until every proxy has stored keys of every server."""
        waiting = list(self.clients)

        def try_all() -> bool:
            for client in waiting:
                client.send(KEYS)
            waiting[:] = [client for client in waiting if not client.were_stored(KEYS)]
            return not waiting

        wait_until(try_all, "writes through every proxy")

    def usage(self) -> Usage:
        metrics = ask(self.etcd_port, "GET", "/metrics")
        traffic = [f"etcd_network_client_grpc_{way}_bytes_total" for way in ("sent", "received")]
        return Usage(
            time.monotonic(),
            total(metrics, "etcd_server_proposals_committed_total"),
            total(metrics, "grpc_server_started_total"),
            total(metrics, *traffic) / 1000,
        )

    def usage_since(self, before: Usage) -> Usage:
        return Usage(*(new - old for old, new in zip(before, self.usage())))

    def lose_server(self) -> float:
        """Returns the seconds from its death until writes flow through every proxy."""
        server = self.servers.pop()
        began = time.monotonic()
        server.kill()
        server.wait()
        self.await_writes()
        return time.monotonic() - began


def request_cost(options: Options) -> None:
    trial = Trial()
    with ExitStack() as running:
        fleets = [Cluster(trial, options, running, uses_etcd) for uses_etcd in (False, True)]
        for fleet in fleets:
            fleet.fill()
        rounds = [
            [fleet.load(trial, options.seconds).cpu_ns for fleet in fleets] for _ in range(options.rounds)
        ]
    alone, shared = (statistics.median(column) for column in zip(*rounds))
    ratio = statistics.median(second / first for first, second in rounds)
    print(f"CPU per request: {alone:.0f} ns without etcd, {shared:.0f} ns with it: {ratio:.2f}×", flush=True)


def failover_time(options: Options) -> None:
    medians = []
    for size in (1, 3):
        with ExitStack() as running:
            fleet = Cluster(SMALL._replace(servers=5), options, running, size > 1)
            fleet.grow(size)
            medians.append(statistics.median(fleet.lose_server() for _ in range(3)))
    alone, shared = (1000 * median for median in medians)
    print(
        f"From a server's death to writes flowing: {alone:.0f} ms for a lone proxy, "
        f"{shared:.0f} ms for three with etcd: {shared / alone:.1f}×, {shared - alone:+.0f} ms\n",
        flush=True,
    )


def one_change(size: int, options: Options) -> tuple[Usage, Usage]:
    """An idle second, and what an ejection adds to that until etcd takes no more writes."""
    with ExitStack() as running:
        fleet = Cluster(SMALL, options, running, True)
        fleet.grow(size)

        def is_quiet() -> bool:
            before = fleet.usage()
            time.sleep(0.5)
            return fleet.usage_since(before).writes == 0

        wait_until(is_quiet, "etcd to fall quiet")
        before = fleet.usage()
        time.sleep(2)
        spell = fleet.usage_since(before)
        idle = Usage(*(amount / spell.seconds for amount in spell))
        before = fleet.usage()
        seconds = fleet.lose_server()
        wait_until(is_quiet, "etcd to fall quiet")
        spell = fleet.usage_since(before)
        change = Usage(*(amount - rate * spell.seconds for amount, rate in zip(spell, idle)))
    return idle, change._replace(seconds=seconds)


def growth(sizes: list[int], options: Options) -> None:
    print("| Proxies | One ejection | etcd's writes | etcd's traffic | Idle requests a second |")
    print("|--:|--:|--:|--:|--:|")
    first: Usage | None = None
    for size in sizes:
        idle, change = one_change(size, options)
        first = first or change
        print(
            f"| {size} ({size / sizes[0]:.1f}×) "
            f"| {1000 * change.seconds:.0f} ms ({change.seconds / first.seconds:.1f}×) "
            f"| {change.writes:.0f} ({change.writes / first.writes:.1f}×) "
            f"| {change.kilobytes:.0f} kB ({change.kilobytes / first.kilobytes:.1f}×) "
            f"| {idle.requests:.0f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--rounds", type=int, default=7, help="of load, with etcd and without")
    parser.add_argument("--seconds", type=float, default=1, help="of each round's load")
    parser.add_argument("--proxies", type=int, nargs="+", default=[3, 30, 100], help="the clusters' sizes")
    arguments = parser.parse_args()
    options = Options(arguments.build, arguments.rounds, arguments.seconds, split=False)
    request_cost(options)
    failover_time(options)
    growth(arguments.proxies, options)


if __name__ == "__main__":
    main()
