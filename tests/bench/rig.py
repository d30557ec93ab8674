"""Starts real servers and a proxy on loopback, puts load on them, and reads what the proxy has used."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

SPARE_CORE, LOAD_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


class Options(NamedTuple):
    build: Path
    rounds: int
    seconds: float
    split: bool


class Trial(NamedTuple):
    """One way to run. The first group of fields goes to load.c by name, and the second shapes the fleet."""

    connections: int = 256
    depth: int = 1  # requests that a connection sends before it waits
    rate: int = 0  # requests a second, in all; 0 for as many as are answered
    keys_per_get: int = 1
    value_bytes: int = 100
    set_percent: int = 10
    miss_percent: int = 0
    keyspace: int = 50_000
    skewed: int = 0  # whether the nth key is asked for in proportion to 1/n
    protocol: str = "text"
    tls: int = 0  # between the clients and the proxy

    proxy: str = "mcring"
    servers: int = 4
    servers_down: int = 0
    threads: int = 1
    both_cores: bool = False
    settings: tuple[str, ...] = ()
    watcher: tuple[str, ...] = ()  # the arguments of a mcringctl that runs meanwhile


class Result(NamedTuple):
    cpu_ns: float
    per_second: float
    p50_us: float
    p99_us: float


def wait_until(condition: Callable[[], object], what: str, seconds: float = 20) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(0.01)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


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
        self.write_config()
        self.proxy = self.start(self.proxy_command(), self.port)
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

    def start(self, command: list[str], port: int) -> "subprocess.Popen[bytes]":
        with self.log.open("a") as log:
            process = self.running.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
        self.running.callback(process.kill)
        wait_until(lambda: is_listening(port) or process.poll() is not None, " ".join(command))
        if process.poll() is not None:
            sys.exit(f"did not start: {' '.join(command)}\n{self.log.read_text()}")
        return process

    def start_watcher(self) -> None:
        control = self.folder / "control"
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
        command = f"memcached -u nobody -l 127.0.0.1 -p {port} -t 1 -m 512"
        return self.start(pinned(LOAD_CORE, *command.split()), port)

    def tls_settings(self) -> list[str]:
        pem = self.folder / "proxy.pem"
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench"
        made = subprocess.run([*command.split(), "-keyout", "-"], check=True, capture_output=True)
        pem.write_bytes(made.stdout)
        return [f"tls_cert_file: {pem}"]

    def write_config(self) -> None:
        lines = [
            f"listen: 127.0.0.1:{self.port}",
            "hash: fnv1a_64",
            "distribution: ketama",
            "timeout: 2000",
            "backlog: 4096",
            "preconnect: true",
            "auto_eject_hosts: true",
            *self.trial.settings,
            *(self.tls_settings() if self.trial.tls else []),
            "servers:",
            *(f"  - 127.0.0.1:{port}:1 {index}-cache" for index, port in enumerate(self.server_ports)),
        ]
        self.config.write_text("bench:\n" + "".join(f"  {line}\n" for line in lines))

    def proxy_command(self) -> list[str]:
        cores: object = SPARE_CORE if self.options.split else LOAD_CORE
        if self.trial.both_cores:
            cores = f"{SPARE_CORE},{LOAD_CORE}"
        if self.trial.proxy == "mcring":
            program = str(self.options.build / "mcring")
            flags = f"--threads {self.trial.threads} --admin 127.0.0.1:{self.admin_port}"
            flags += f" --control-socket {self.folder / 'control'}"
        else:
            program = shutil.which("nutcracker") or "/usr/sbin/nutcracker"
            flags = f"-o /dev/stderr -a 127.0.0.1 -s {self.admin_port}"
        return pinned(cores, program, "-c", self.config, *flags.split())

    def cpu_ns(self) -> int:
        tasks = Path(f"/proc/{self.proxy.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks)

    def resident_bytes(self) -> int:
        rollup = Path(f"/proc/{self.proxy.pid}/smaps_rollup").read_text()
        return int(rollup.split("Rss:")[1].split()[0]) * 1024

    def try_load(self, trial: Trial, seconds: float) -> Result | str:
        """Connecting and disconnecting are left out of the result. A failure is returned as its message."""
        words = [f"{name}={value}" for name, value in trial._asdict().items()]
        program = self.options.build / "tests/bench/load"
        command = pinned(LOAD_CORE, program, f"port={self.port}", f"seconds={seconds}", *words)
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True) as load:
            assert load.stdin and load.stdout
            if (line := load.stdout.readline()) != "connected\n":
                return str(line)
            before = self.cpu_ns()
            print(file=load.stdin, flush=True)
            line = load.stdout.readline()
            used = self.cpu_ns() - before
        if load.returncode != 0:
            return str(line)
        run = json.loads(line)
        return Result(used / run["requests"], run["requests"] / run["seconds"], run["p50_us"], run["p99_us"])

    def load(self, trial: Trial, seconds: float) -> Result:
        result = self.try_load(trial, seconds)
        if isinstance(result, str):
            sys.exit(f"{trial}\n{result}{self.log.read_text()}")
        return result

    def fill(self) -> Result:
        """Stores every key once. With a server down, that first has to get it ejected."""
        trial = self.trial._replace(connections=8, depth=16)
        if trial.servers_down > 0:
            wait_until(lambda: isinstance(self.try_load(trial, 0), Result), "the ejection")
        return self.load(trial, 0)


@contextmanager
def fleet_for(trial: Trial, options: Options) -> Iterator[Fleet]:
    with ExitStack() as running:
        yield Fleet(trial, options, running)
