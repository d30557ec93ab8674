"""The figures that are not a request's cost: what idleness, a scrape, a hand-over and a refill take."""

import signal
import socket
import statistics
import struct
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack

from rig import Options, Trial, fleet_for, wait_until

IDLE_CLIENTS = 10_000
IDLE_SECONDS = 10
SCRAPES = 50
HANDED_ITEMS = 1_000_000
REFILL_ROUNDS = 1  # each takes many seconds, so one is steady enough


def bytes_per_idle_client(proxy: str, options: Options) -> float:
    """The growth of resident memory when clients that have each made one request stay connected."""
    with fleet_for(Trial(proxy=proxy), options) as fleet, ExitStack() as clients:

        def connect(count: int) -> None:
            for index in range(count):
                client = clients.enter_context(socket.create_connection(("127.0.0.1", fleet.port), 10))
                # Closing with a reset leaves no sockets in TIME_WAIT to slow what runs next.
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                client.sendall(b"get %d-key\r\n" % index)
                if client.recv(100) != b"END\r\n":
                    sys.exit(f"{proxy} did not serve client {index}")

        connect(50)  # so that connections and per-worker buffers exist beforehand
        before = fleet.resident_bytes()
        connect(IDLE_CLIENTS)
        growth = fleet.resident_bytes() - before
    return growth / IDLE_CLIENTS


def idle_clients(options: Options) -> str:
    ours, theirs = (bytes_per_idle_client(proxy, options) for proxy in ("mcring", "twemproxy"))
    return f"{ours:.0f} bytes each, at {IDLE_CLIENTS:,} (twemproxy: {theirs:.0f})"


def idle_share_and_megabytes(options: Options) -> tuple[float, float]:
    with fleet_for(Trial(servers=100, threads=4), options) as fleet:
        fleet.fill()
        before = fleet.cpu_ns()
        time.sleep(IDLE_SECONDS)
        share = (fleet.cpu_ns() - before) / (IDLE_SECONDS * 1e9)
        return share, fleet.resident_bytes() / 1e6


def idle_process(options: Options) -> str:
    rounds = [idle_share_and_megabytes(options) for _ in range(options.rounds)]
    share, megabytes = map(statistics.median, zip(*rounds))
    return f"{share:.2%} of a core and {megabytes:.1f} MB, with 100 servers and 4 threads"


def scrape(options: Options) -> str:
    with fleet_for(Trial(servers=100), options) as fleet:
        fleet.fill()
        before = fleet.cpu_ns()
        for _ in range(SCRAPES):
            size = len(fleet.metrics())
        milliseconds = (fleet.cpu_ns() - before) / SCRAPES / 1e6
    return f"{milliseconds:.1f} ms of CPU for {size / 1000:.0f} kB of `/metrics`, with 100 servers"


def hand_over_once(options: Options) -> tuple[float, float]:
    """The seconds that storing the items takes, and that handing all of them to new servers does."""
    settings = ("exclusive_servers: true", "warm_up: true", "warm_up_rate: 0")
    trial = Trial(servers=3, keyspace=HANDED_ITEMS, settings=settings)
    with fleet_for(trial._replace(settings=()), options) as fleet:
        storing = HANDED_ITEMS / fleet.fill().per_second
        fleet.trial = trial
        fleet.server_ports.clear()
        for _ in range(trial.servers):
            fleet.add_server()
        fleet.write_config()
        start = time.monotonic()
        fleet.proxy.send_signal(signal.SIGHUP)
        wait_until(lambda: "the warm-up is complete" in fleet.log.read_text(), "the hand-over", 120)
        handing = time.monotonic() - start
        fleet.load(trial._replace(connections=32, depth=32, set_percent=0), options.seconds)  # all must hit
    return storing, handing


def beside_storing(rounds: list[tuple[float, float]]) -> str:
    storing, handing = (statistics.median(column) for column in zip(*rounds))
    ratio = statistics.median(pair[1] / pair[0] for pair in rounds)
    return f"{handing:.2f} s for {HANDED_ITEMS:,} items, {ratio:.1f}× the {storing:.2f} s of storing them"


def hand_over(options: Options) -> str:
    return beside_storing([hand_over_once(options) for _ in range(options.rounds)])


def refill_once(options: Options) -> tuple[float, float]:
    """The seconds that storing the items takes, and that refilling a replica which holds them all does."""
    trial = Trial(servers=3, keyspace=HANDED_ITEMS, settings=("replicas: 3",))
    with fleet_for(trial, options) as fleet:
        storing = HANDED_ITEMS / fleet.fill().per_second
        fleet.restart_server(0)
        wait_until(lambda: "a warm-up has begun" in fleet.log.read_text(), "the refill")
        start = time.monotonic()
        wait_until(lambda: "the warm-up is complete" in fleet.log.read_text(), "the refill's end", 120)
        refilling = time.monotonic() - start
        with socket.create_connection(("127.0.0.1", fleet.server_ports[0]), 10) as server:
            server.sendall(b"stats\r\nquit\r\n")
            items = int(server.makefile().read().split("STAT curr_items ")[1].split()[0])
        if items < HANDED_ITEMS:
            sys.exit(f"the refill left only {items} items")
    return storing, refilling


def refill(options: Options) -> str:
    return beside_storing([refill_once(options) for _ in range(min(options.rounds, REFILL_ROUNDS))])


FIGURES: dict[str, Callable[[Options], str]] = {
    "idle-clients": idle_clients,
    "idle-process": idle_process,
    "scrape": scrape,
    "hand-over": hand_over,
    "refill": refill,
}
