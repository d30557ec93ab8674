"""What a request costs: beside twemproxy, and with each of mcring's options beside itself without it."""

import statistics
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rig import Options, Result, Trial, fleet_for

WEB = Trial()
PIPELINED = Trial(connections=32, depth=32)

WORKLOADS = {
    "single": Trial(connections=1),
    "web": WEB,
    "pipelined": PIPELINED,
    "multiget": Trial(connections=32, keys_per_get=50, set_percent=0),
    "large": Trial(connections=16, value_bytes=100_000, keyspace=1_000),
    "misses": Trial(miss_percent=90),
    "skewed": Trial(skewed=1),
    "writes": Trial(set_percent=90),
    "100-servers": Trial(servers=100),
    "10k-clients": Trial(connections=10_000),
    "outage": Trial(servers_down=1),
    "short-connections": Trial(connections=32, reconnects=1),
    "20k-a-second": Trial(rate=20_000),
    "50k-a-second": Trial(rate=50_000),
}

STANDARD = list(WORKLOADS)[:5]

BATCHES_OF_1_MB = Trial(
    connections=1, keys_per_get=16, value_bytes=1_000_000, set_percent=0, first_id=100_000, keyspace=200
)
SMALL_BESIDE_LARGE = Trial(connections=32, rate=2_000, set_percent=0, beside=BATCHES_OF_1_MB)
HOT_KEY = Trial(connections=64, value_bytes=200_000, set_percent=0, keyspace=1)

# Each has a figure of its own: what it is, the trial, the field of the result, and the field's units in one.
UNEVEN = {
    "small-beside-large": ("p99 of the small gets, ms", SMALL_BESIDE_LARGE, "p99_us", 1000),
    "hot-key": ("The servers' CPU per request, µs", HOT_KEY, "server_cpu_ns", 1000),
}


def variants_of(base: Trial) -> dict[str, tuple[Trial, Trial]]:
    """Each is a trial without something, and the same trial with it."""
    reads, free = base._replace(set_percent=0), base._replace(both_cores=True)
    return {
        "meta": (base, base._replace(protocol="meta")),
        "binary": (base, base._replace(protocol="binary")),
        "tls": (base, base._replace(tls=1)),
        "unix-socket": (base, base._replace(unix_socket=True)),
        "no-io-uring": (base, base._replace(io_uring=False)),
        "two-threads": (free, free._replace(threads=2)),
        "protection": (base._replace(settings=("stale_protection: false",)), base),
        "server-down": (base, base._replace(servers_down=1)),
        "marks": (base, base._replace(marked=True)),
        "replica-reads": (reads, reads._replace(settings=("replicas: 3",))),
        "replicas": (base, base._replace(settings=("replicas: 3",))),
        "route": (base, base._replace(routed=True)),
        "key-groups": (base, base._replace(settings=('key_groups: {delimiter: ":"}',))),
        "tail": (base, base._replace(watcher=("tail",))),
    }


VARIANTS = list(variants_of(WEB))


class Comparison(NamedTuple):
    """The medians of two trials, and the medians of each round's ratios of the second to the first."""

    first: Result
    second: Result
    ratio: Result


def measure(trial: Trial, options: Options) -> Result:
    with fleet_for(trial, options) as fleet:
        fleet.fill()
        result = fleet.load(trial, options.seconds)
        if trial.marked and fleet.marked_servers() != trial.servers:
            sys.exit("the marks did not stay in force")
        return result


def median(results: Iterable[Result]) -> Result:
    return Result(*(statistics.median(column) for column in zip(*results)))


def compare(first: Trial, second: Trial, options: Options) -> Comparison:
    rounds = [(measure(first, options), measure(second, options)) for _ in range(options.rounds)]
    ratios = [Result(*(b / a for a, b in zip(*pair))) for pair in rounds]
    firsts, seconds = zip(*rounds)
    return Comparison(median(firsts), median(seconds), median(ratios))


def peer(options: Options) -> str:
    return "other build" if options.other_build else "twemproxy"


def beside_peer(names: list[str], options: Options, advantages: dict[str, float]) -> Iterator[str]:
    yield "Workload | Advantage | CPU per request, µs | Thousand requests a second | Median, ms | p99, ms"
    for name in names:
        ours, theirs, ratio = compare(WORKLOADS[name], WORKLOADS[name]._replace(proxy=peer(options)), options)
        advantages[name] = ratio.cpu_ns
        yield (
            f"{name} | **{ratio.cpu_ns:.2f}×** | {ours.cpu_ns / 1000:.2f} ({theirs.cpu_ns / 1000:.2f})"
            f" | {ours.per_second / 1000:,.1f} ({theirs.per_second / 1000:,.1f})"
            f" | {ours.p50_us / 1000:.3f} ({theirs.p50_us / 1000:.3f})"
            f" | {ours.p99_us / 1000:.3f} ({theirs.p99_us / 1000:.3f})"
        )


def without_a_proxy(name: str, options: Options) -> float:
    """The advantage over the peer of one memcached that takes the load itself."""
    trial = WORKLOADS[name]
    direct = trial._replace(proxy="none", servers=1)
    return compare(direct, trial._replace(proxy=peer(options)), options).ratio.cpu_ns


def uneven_loads(names: list[str], options: Options) -> Iterator[str]:
    yield f"Workload | Figure | mcring | {peer(options)} | Ratio"
    for name in names:
        what, trial, field, unit = UNEVEN[name]
        theirs, ours, ratio = compare(trial._replace(proxy=peer(options)), trial, options)
        figures = " | ".join(f"{getattr(result, field) / unit:.2f}" for result in (ours, theirs))
        yield f"{name} | {what} | {figures} | {getattr(ratio, field):.2f}×"


def beside_itself(names: list[str], options: Options) -> Iterator[str]:
    yield "Variant | CPU, web | Throughput, web | CPU, pipelined | Throughput, pipelined"
    for name in names:
        ratios = [compare(*variants_of(base)[name], options).ratio for base in (WEB, PIPELINED)]
        yield " | ".join([name, *(f"{ratio.cpu_ns:.2f}× | {ratio.per_second:.2f}×" for ratio in ratios)])
