"""The instructions that mcring itself runs for a key, as callgrind counts them. The kernel's are left out."""

import statistics
import subprocess
from collections.abc import Iterator

from rig import Options, Trial, fleet_for
from speed import WORKLOADS

ROWS = {f"{name}-instructions": WORKLOADS[name] for name in ("pipelined", "multiget")}
ROUNDS = 3  # the count depends only on how the requests fall into batches


def count_once(trial: Trial, options: Options) -> float:
    with fleet_for(trial._replace(counted=True), options) as fleet:

        def tell_callgrind(order: str) -> None:
            command = ["callgrind_control", order, str(fleet.proxy.pid)]
            subprocess.run(command, check=True, capture_output=True)

        fleet.fill()
        tell_callgrind("--zero")
        result = fleet.load(trial, options.seconds)
        tell_callgrind("--dump")
        total = int((fleet.folder / "callgrind.1").read_text().split("\ntotals: ")[1].split()[0])
    return total / (result.requests * trial.keys_per_get)


def count(trial: Trial, options: Options) -> float:
    return statistics.median(count_once(trial, options) for _ in range(min(options.rounds, ROUNDS)))


def instructions_per_key(names: list[str], options: Options) -> Iterator[str]:
    yield "Workload | Instructions per key" + (" | The other build's | Ratio" if options.other_build else "")
    for name in names:
        ours = count(ROWS[name], options)
        row = f"{name} | {ours:,.0f}"
        if options.other_build:
            theirs = count(ROWS[name]._replace(proxy="other build"), options)
            row += f" | {theirs:,.0f} | {ours / theirs:.2f}×"
        yield row
