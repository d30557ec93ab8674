#!/usr/bin/env python3
"""Measures mcring in front of real memcached servers, and prints the tables of docs/performance.md.

The headline is the proxy's own CPU time (user and kernel, all threads) per request. Requests per second and
latency stand beside it, so that a proxy cannot win by making clients wait. Load, proxy and servers share
one saturated core, because in a virtual machine waking another core can cost more than the request itself.
"""

import argparse
import resource
import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import chart
import instructions
import speed
from footprint import FIGURES
from rig import Options

DESCRIPTORS = 11_000


def print_table(rows: Iterable[str]) -> None:
    for index, row in enumerate(rows):
        print(f"| {row} |", flush=True)
        if index == 0:
            print("|---" * (row.count("|") + 1) + "|")
    print()


def main() -> None:
    names = [*speed.WORKLOADS, *speed.UNEVEN, *speed.VARIANTS, *instructions.ROWS, *FIGURES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the folder that make filled")
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="the rows to measure")
    parser.add_argument("--rounds", type=int, default=5, help="each figure is the median of this many")
    parser.add_argument("--seconds", type=float, default=1, help="the length of a round")
    parser.add_argument("--split", action="store_true", help="give the proxy a core of its own")
    parser.add_argument("--beside", type=Path, metavar="BUILD", help="another mcring, in twemproxy's place")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the first table here, as SVG")
    given = parser.parse_args()
    options = Options(given.build, given.rounds, given.seconds, given.split, given.beside)

    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most < DESCRIPTORS:
        sys.exit(f"10,000 clients need more than the {most} descriptors that ulimit -Hn allows")
    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, most))

    if workloads := [name for name in speed.WORKLOADS if name in given.only]:
        advantages: dict[str, float] = {}
        print(f"mcring, with the figures of {given.beside or 'twemproxy'} in brackets:\n")
        print_table(speed.beside_peer(workloads, options, advantages))
        if given.chart:
            standard = [name for name in speed.STANDARD if name in workloads]
            references = {name: speed.without_a_proxy(name, options) for name in standard}
            given.chart.write_text(chart.bars(advantages, references))
    if uneven := [name for name in speed.UNEVEN if name in given.only]:
        print_table(speed.uneven_loads(uneven, options))
    if variants := [name for name in speed.VARIANTS if name in given.only]:
        print("mcring with each of these, as a multiple of mcring without it:\n")
        print_table(speed.beside_itself(variants, options))
    if counted := [name for name in instructions.ROWS if name in given.only]:
        print_table(instructions.instructions_per_key(counted, options))
    if figures := [name for name in FIGURES if name in given.only]:
        print_table(chain(["What | Figure"], (f"{name} | {FIGURES[name](options)}" for name in figures)))


if __name__ == "__main__":
    main()
