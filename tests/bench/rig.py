"""Starts real servers and a proxy on loopback, puts load on them, and reads what the proxy has used."""

import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

SPARE_CORE, LOAD_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


class Options(NamedTuple):
    build: Path
    rounds: int
    seconds: float
    split: bool
    other_build: Path | None = None


class Trial(NamedTuple):
    """One way to run. The first group of fields goes to load.c by name, and the second shapes the fleet."""

    connections: int = 256
    depth: int = 1  # requests that a connection sends before it waits
    rate: int = 0  # requests a second, in all; 0 for as many as are answered
    keys_per_get: int = 1
    value_bytes: int = 100
    set_percent: int = 10
    miss_percent: int = 0
    first_id: int = 0
    keyspace: int = 50_000
    skewed: int = 0  # whether the nth key is asked for in proportion to 1/n
    protocol: str = "text"
    tls: int = 0  # between the clients and the proxy
    reconnects: int = 0  # whether each batch has a new connection

    proxy: str = "mcring"  # or "twemproxy", "other build", or "none" if one server takes the load itself
    servers: int = 4
    servers_down: int = 0
    threads: int = 1
    both_cores: bool = False
    settings: tuple[str, ...] = ()
    watcher: tuple[str, ...] = ()  # the arguments of a mcringctl that runs meanwhile
    beside: "Trial | None" = None  # a second load, which runs meanwhile and is not measured
    unix_socket: bool = False  # between the clients and the proxy
    io_uring: bool = True
    routed: bool = False  # the listener is another pool's, which has a route to the servers
    marked: bool = False  # a server has joined and left, so every server has a mark in force
    counted: bool = False  # the proxy runs under callgrind


class Result(NamedTuple):
    cpu_ns: float
    per_second: float
    p50_us: float
    p99_us: float
    server_cpu_ns: float
    requests: float


def wait_until(condition: Callable[[], object], what: str, seconds: float = 20) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(0.01)


def is_listening(place: int | Path) -> bool:
    with socket.socket(socket.AF_UNIX if isinstance(place, Path) else socket.AF_INET) as probe:
        return probe.connect_ex(str(place) if isinstance(place, Path) else ("127.0.0.1", place)) == 0


def cpu_ns_of(process: "subprocess.Popen[bytes]") -> int:
    tasks = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks)


def next_line(process: "subprocess.Popen[str]") -> str:
    assert process.stdout
    return str(process.stdout.readline())


def pinned(cores: object, *command: object) -> list[str]:
    return [str(word) for word in ("taskset", "-c", cores, *command)]


class Fleet:
    """Fresh servers and a proxy, which last as long as `running`."""

    def __init__(self, trial: Trial, options: Options, running: ExitStack) -> None:
        self.trial, self.options, self.running = trial, options, running
        self.folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        self.config, self.log = self.folder / "proxy.yml", self.folder / "log"
        self.server_ports: list[int] = []
        self.servers = [self.add_server() for _ in range(trial.servers)]
        self.port, self.admin_port = self.reserve_port(), self.reserve_port()
        self.socket_path = self.folder / "socket" if trial.unix_socket else None
        if trial.proxy == "none":
            self.proxy, self.port = self.servers[0], self.server_ports[0]
            return
        self.write_config()
        self.proxy = self.start(self.proxy_command(), self.socket_path or self.port)
        if trial.watcher:
            self.start_watcher()
        for server in self.servers[: trial.servers_down]:
            server.kill()
            server.wait()

    def reserve_port(self) -> int:
        """The socket stays bound and never listens, so only a program that is told the port can take it."""
        holder = self.running.enter_context(socket.socket())
        holder.bind(("127.0.0.1", 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return int(holder.getsockname()[1])

    def start(self, command: list[str], place: int | Path) -> "subprocess.Popen[bytes]":
        with self.log.open("a") as log:
            process = self.running.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
        self.running.callback(process.kill)
        wait_until(lambda: is_listening(place) or process.poll() is not None, " ".join(command))
        if process.poll() is not None:
            sys.exit(f"did not start: {' '.join(command)}\n{self.log.read_text()}")
        return process

    def start_watcher(self) -> None:
        control = self.folder / f"control-{self.port}"
        wait_until(control.exists, "the control socket")
        command = pinned(SPARE_CORE, self.options.build / "mcringctl", *self.trial.watcher)
        command.append(f"--control-socket={control}")
        quiet = subprocess.DEVNULL
        watcher = self.running.enter_context(subprocess.Popen(command, stdout=quiet, stderr=quiet))
        self.running.callback(self.stop_watcher, watcher)

    @staticmethod
    def stop_watcher(watcher: "subprocess.Popen[bytes]") -> None:
        if watcher.poll() is not None:
            sys.exit("mcringctl ended before the trial did")
        watcher.kill()

    def add_server(self) -> "subprocess.Popen[bytes]":
        port = self.reserve_port()
        self.server_ports.append(port)
        return self.start_server(port)

    def restart_server(self, index: int) -> None:
        self.servers[index].kill()
        self.servers[index].wait()
        self.servers[index] = self.start_server(self.server_ports[index])

    def start_server(self, port: int) -> "subprocess.Popen[bytes]":
        command = f"memcached -u nobody -l 127.0.0.1 -p {port} -t 1 -m 512 -c 10500 -b 4096"
        return self.start(pinned(LOAD_CORE, *command.split()), port)

    def tls_settings(self) -> list[str]:
        pem = self.folder / "proxy.pem"
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench"
        made = subprocess.run([*command.split(), "-keyout", "-"], check=True, capture_output=True)
        pem.write_bytes(made.stdout)
        return [f"tls_cert_file: {pem}"]

    def write_config(self) -> None:
        listener = [f"listen: {self.socket_path or f'127.0.0.1:{self.port}'}", "backlog: 4096"]
        lines = [
            *([] if self.trial.routed else listener),
            "hash: fnv1a_64",
            "distribution: ketama",
            "timeout: 2000",
            "preconnect: true",
            "auto_eject_hosts: true",
            *self.trial.settings,
            *(self.tls_settings() if self.trial.tls else []),
            "servers:",
            *(f"  - 127.0.0.1:{port}:1 {index}-cache" for index, port in enumerate(self.server_ports)),
        ]
        pools = {"bench": lines}
        if self.trial.routed:
            pools["front"] = [*listener, 'routes: [{prefix: "user:", pool: bench}]']
        entries = ["\n  ".join([f"{name}:", *pool]) for name, pool in pools.items()]
        self.config.write_text("\n".join(entries) + "\n")

    def proxy_command(self) -> list[str]:
        cores: object = SPARE_CORE if self.options.split else LOAD_CORE
        if self.trial.both_cores:
            cores = f"{SPARE_CORE},{LOAD_CORE}"
        if self.trial.proxy == "twemproxy":
            program = shutil.which("nutcracker") or "/usr/sbin/nutcracker"
            flags = f"-o /dev/stderr -a 127.0.0.1 -s {self.admin_port}"
        else:
            build = self.options.build if self.trial.proxy == "mcring" else self.options.other_build
            program = f"{build}/mcring"
            flags = f"--threads {self.trial.threads} --admin 127.0.0.1:{self.admin_port}"
            flags += f" --control-socket {self.folder}/control-{self.port}"
        wrapper = [] if self.trial.io_uring else [f"{self.options.build}/tests/bench/without_io_uring"]
        if self.trial.counted:
            wrapper += ["valgrind", "--tool=callgrind", f"--callgrind-out-file={self.folder}/callgrind"]
        return pinned(cores, *wrapper, program, "-c", self.config, *flags.split())

    def cpu_ns(self) -> int:
        return cpu_ns_of(self.proxy)

    def server_cpu_ns(self) -> int:
        return sum(map(cpu_ns_of, self.servers))

    def metrics(self) -> str:
        with closing(http.client.HTTPConnection("127.0.0.1", self.admin_port, timeout=10)) as connection:
            connection.request("GET", "/metrics")
            return connection.getresponse().read().decode()

    def resident_bytes(self) -> int:
        rollup = Path(f"/proc/{self.proxy.pid}/smaps_rollup").read_text()
        return int(rollup.split("Rss:")[1].split()[0]) * 1024

    def start_load(self, trial: Trial, seconds: float, core: int) -> "subprocess.Popen[str]":
        words = [f"{name}={value}" for name, value in trial._asdict().items()]
        words += [f"port={self.port}", f"socket_path={self.socket_path or ''}", f"seconds={seconds}"]
        command = pinned(core, self.options.build / "tests/bench/load", *words)
        pipe = subprocess.PIPE
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True)

    def try_load(self, trial: Trial, seconds: float) -> Result | str:
        """The first connecting and the last closing are left out. A failure is returned as its message."""
        with ExitStack() as running:
            loads = [running.enter_context(self.start_load(trial, seconds, LOAD_CORE))]
            if trial.beside:
                loads.append(running.enter_context(self.start_load(trial.beside, seconds, SPARE_CORE)))
            if failures := [line for line in map(next_line, loads) if line != "connected\n"]:
                return failures[0]
            before = self.cpu_ns(), self.server_cpu_ns()
            for load in loads:
                print(file=load.stdin, flush=True)
            lines = list(map(next_line, loads))
            used, servers_used = self.cpu_ns() - before[0], self.server_cpu_ns() - before[1]
        if any(load.returncode != 0 for load in loads):
            return "".join(lines)
        run = json.loads(lines[0])
        count = run["requests"]
        rate = count / run["seconds"]
        return Result(used / count, rate, run["p50_us"], run["p99_us"], servers_used / count, count)

    def load(self, trial: Trial, seconds: float) -> Result:
        result = self.try_load(trial, seconds)
        if isinstance(result, str):
            sys.exit(f"{trial}\n{result}{self.log.read_text()}")
        return result

    def marked_servers(self) -> int:
        return len(re.findall(r"^mcring_server_marked\{.*\} 1$", self.metrics(), re.MULTILINE))

    def reload(self) -> None:
        self.write_config()
        self.proxy.send_signal(signal.SIGHUP)
        shown = len(self.server_ports)
        wait_until(lambda: self.metrics().count("\nmcring_server_marked{") == shown, "the reload")

    def add_and_remove_a_server(self, trial: Trial) -> None:
        """Keys that the load never writes go there and back, so their old items keep the marks in force."""
        self.load(trial._replace(first_id=2 * trial.keyspace), 0)
        self.add_server()
        self.reload()
        self.load(trial._replace(first_id=2 * trial.keyspace), 0)
        self.server_ports.pop()
        self.reload()

    def fill(self) -> Result:
        """Stores every key once. With a server down, that first has to get it ejected."""
        trial = self.trial._replace(connections=8, depth=16, reconnects=0, beside=None)
        if trial.servers_down > 0:
            wait_until(lambda: isinstance(self.try_load(trial, 0), Result), "the ejection")
        if trial.marked:
            self.add_and_remove_a_server(trial)
        if self.trial.beside:
            self.load(self.trial.beside._replace(connections=1, depth=1), 0)
        return self.load(trial, 0)


@contextmanager
def fleet_for(trial: Trial, options: Options) -> Iterator[Fleet]:
    with ExitStack() as running:
        yield Fleet(trial, options, running)
