#!/usr/bin/python3
"""A memcached client for the deployment checks. It speaks to a port on loopback.

client.py store PORT        Stores a key and reads it back.
client.py load PORT FILE    Does so from many connections for as long as the file exists.
"""
import itertools
import os
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

PATIENCE = 60
LONGEST_LOAD = 300


def connect(port: int) -> socket.socket:
    return socket.create_connection(("127.0.0.1", port), timeout=PATIENCE)


def exchange(connection: socket.socket, key: str) -> bool:
    """Returns False if the proxy closed the connection between requests. Half an answer is an error."""
    expected = f"STORED\r\nVALUE {key} 0 {len(key)}\r\n{key}\r\nEND\r\n".encode()
    received = b""
    try:
        connection.sendall(f"set {key} 0 0 {len(key)}\r\n{key}\r\nget {key}\r\n".encode())
        while not received.endswith(b"END\r\n") and expected.startswith(received):
            piece = connection.recv(4096)
            if not piece:
                break
            received += piece
    except (BrokenPipeError, ConnectionResetError):
        pass
    if received not in (b"", expected):
        raise SystemExit(f"{key}: the answer was {received!r}")
    return received == expected


def converse(port: int, key: str, most: int) -> int:
    """A connection's first request must be answered. Returns how many were."""
    with connect(port) as connection:
        answered = sum(itertools.takewhile(bool, (exchange(connection, f"{key}-{i}") for i in range(most))))
    if answered == 0:
        raise SystemExit(f"{key}: a new connection was closed without an answer")
    return answered


def keep_conversing(port: int, flag: str, name: int, most: int) -> list[int]:
    give_up = time.monotonic() + LONGEST_LOAD
    counts: list[int] = []
    while os.path.exists(flag) and time.monotonic() < give_up:
        counts.append(converse(port, f"load-{name}", most))
        time.sleep(0.002)  # or the closed connections would use up the ports
    return counts


def load(port: int, flag: str) -> None:
    with ThreadPoolExecutor(4) as threads:
        jobs = [threads.submit(keep_conversing, port, flag, *job) for job in enumerate((1, 1, 20, 500))]
        print("started", flush=True)
        counts = [count for job in jobs for count in job.result()]
    if not counts:
        raise SystemExit("the load made no connection")
    print(f"{len(counts)} connections, none refused; {2 * sum(counts)} requests answered")


if __name__ == "__main__":
    if sys.argv[1] == "store":
        converse(int(sys.argv[2]), "greeting", 1)
    else:
        load(int(sys.argv[2]), sys.argv[3])
